import argparse
from typing import TYPE_CHECKING

from callwright.cli import options
from callwright.cli.console import print_json, say, say_rejects, shown
from callwright.cli.endpoint import add_endpoint, endpoint_options
from callwright.cli.next_step import say_next, unused

if TYPE_CHECKING:
    from callwright.synthesis.graph import GraphResult

EXAMPLE = "callwright graph openapi.yaml -o graph.json"

_SETTINGS = (
    *("random_share", "embedder", "embedder_url", "complete", "confirm"),
    *("prompts", "dry_run", "rejects", "workers", "seed"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", metavar="IN", help="datasets, lists of tools, MCP replies or OpenAPI")
    options.add_reading(parser)
    options.add_output(parser, "OUT.json", "the graph to write, or - for stdout")
    add(
        "--random-share",
        type=options.fraction,
        default=0.1,
        metavar="SHARE",
        help="of edges, drawn by chance for variety (default: 0.1)",
    )
    options.add_embedder(parser)
    options.add_rejects(parser)
    options.add_seed(parser)
    options.add_workers(parser)
    options.add_json(parser)
    options.add_prompting(parser)
    options.add_live_server(parser)
    add = parser.add_argument_group("work for a model").add_argument
    add("--complete", action="store_true", help="write missing descriptions, types and outputs")
    add("--confirm", action="store_true", help="keep only the edges that the model confirms")
    add_endpoint(parser, required=False)


def run(args: argparse.Namespace) -> int:
    from callwright.synthesis.graph import graph

    result = graph(
        args.inputs,
        args.output,
        **options.live_server(args),
        **{name: getattr(args, name) for name in _SETTINGS},
        **options.reading(args),
        **endpoint_options(args),
    )
    if args.json:
        print_json(result)
    else:
        _summarize(result, args)
    return 1 if result.rejected.keys() - {"not_confirmed"} else 0


def _summarize(result: "GraphResult", args: argparse.Namespace) -> None:
    edges, usage = result.edges, result.usage
    say(f"Found {result.found:,} tools, {result.tools:,} of them distinct")
    say(
        f"{sum(edges.values()):,} edges: {edges['schema']:,} from output schemas, "
        f"{edges['assumed']:,} from tools that declare no output, {edges['random']:,} at random"
    )
    if result.unlinked:
        say(f"{result.unlinked:,} tools resemble no other")
    if args.dry_run:
        say(f"Dry run: {usage.requests:,} requests, of about {usage.prompt_tokens:,} prompt tokens")
        return
    if args.model:
        say(
            f"The model completed {result.completed:,} tools and confirmed {result.confirmed:,} "
            f"edges, in {usage.requests:,} requests and {usage.cached:,} stored replies"
        )
    say_rejects(result.rejected, result.rejects_file)
    say(f"Wrote {shown(args.output)}")
    say_next("report", args.output, "-o", unused("graph.html"))
