import argparse
from typing import TYPE_CHECKING

from callwright.cli import options
from callwright.cli.console import print_json, say, say_causes, spending, table
from callwright.cli.endpoint import add_endpoint, endpoint_options
from callwright.cli.next_step import inside, say_next
from callwright.counts import counted

if TYPE_CHECKING:
    from callwright.pipeline.build import BuildResult

EXAMPLE = "callwright build toolace.json xlam.json -o out"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="IN", help="files, folders or globs; or one RECIPE.toml"
    )
    options.add_reading(parser)
    options.add_against(parser, "whose rows are kept out")
    parser.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="BENCH",
        help="keep out the requests and held-out tools of a `callwright bench`; may repeat",
    )
    parser.add_argument(
        "--keep-failed",
        action="store_true",
        help="keep agent runs that ended in an error or with a reward under one half",
    )
    options.add_keep_secrets(parser)
    parser.add_argument(
        "--trust-recipe",
        action="store_true",
        help="let the recipe run Python code, read keys and send data to other machines",
    )
    add_endpoint(parser, required=False, flag="--teacher")
    add_run_options(parser)
    options.add_placement(parser)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    options.add_output(
        parser,
        "DIR",
        "the folder to write; an earlier build there is replaced unless it was edited",
    )
    options.add_seed(parser, default=None)
    options.add_workers(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from callwright.pipeline.build import build

    asking = endpoint_options(args, "teacher")
    result = build(
        args.inputs,
        args.output,
        against=args.against,
        exclude=args.exclude,
        teacher=asking.pop("teacher"),
        keep_failed=args.keep_failed,
        keep_secrets=args.keep_secrets,
        trust_recipe=args.trust_recipe,
        seed=args.seed,
        workers=args.workers,
        **asking,
        **options.placement(args),
        **options.reading(args),
    )
    return summarise(result, args)


def summarise(result: "BuildResult", args: argparse.Namespace) -> int:
    from callwright.reporting.card import privacy_sentences

    stats = result.stats
    status = 1 if stats["errors"] else 0
    if args.json:
        print_json(stats)
        return status
    rows, splits = stats["rows"], stats["splits"]
    why = " (rejects.jsonl explains each)" if rows["rejected"] else ""
    say(f"Read {rows['read']:,} rows: kept {rows['kept']:,}, rejected {rows['rejected']:,}{why}")
    for step in stats["funnel"]:
        say_causes(step["rejected"], f"{step['stage']}: ")
    for sentence in privacy_sentences(stats):
        say(sentence)
    if excluded := stats["excluded"]:
        say(
            f"Took held-out distractors from {excluded['rows_stripped']:,} rows; none of the "
            f"{excluded['rechecked']:,} rows and pairs written leaks an excluded bench"
        )
    lines = [
        [kind, *(s["kinds"].get(kind, 0) for s in splits.values()), f"{row['share']:.1%}"]
        for kind, row in stats["kinds"].items()
        if row["rows"]
    ]
    totals = ["all", *(split["rows"] for split in splits.values()), ""]
    say(f"\n{table(['kind', *splits, 'share'], [*lines, totals])}\n")
    if catalogue := stats["catalogue"]:
        tools = counted(len(catalogue["tools"]), "tool")
        say(f"The rows share a fixed catalogue of {tools}, so no tool is held out")
    if (least := splits["test"]["detectable_difference"] or 0) >= 1:
        say("The test split is too small to tell two models apart")
    elif least:
        say(f"The test split can tell two models apart if they differ by {100 * least:.0f} points")
    if result.usage:
        say(spending(result.usage))
    say(f"Wrote {rows['written']:,} rows and {rows['pairs']:,} preference pairs to {result.folder}")
    say(f"The report is {inside(result.folder, 'report.html')}")
    if status:
        say("The set is not the one that you asked for. " + " ".join(stats["errors"]))
    else:
        say_next("show", inside(args.output, "train.jsonl"))
    return status
