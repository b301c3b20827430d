import argparse
from typing import TYPE_CHECKING

from callwright.cli import options
from callwright.cli.console import print_json, say, table
from callwright.cli.next_step import inside, say_next
from callwright.cli.placement import add_placement, placement
from callwright.counts import in_a_line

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
    add_run_options(parser)
    add_placement(parser)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser, "DIR", "the folder to write; an earlier build there is replaced")
    options.add_seed(parser, default=None)
    options.add_workers(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from callwright.pipeline.build import build

    result = build(
        args.inputs,
        args.output,
        against=args.against,
        exclude=args.exclude,
        seed=args.seed,
        workers=args.workers,
        **placement(args),
        **options.reading(args),
    )
    return summarise(result, args)


def summarise(result: "BuildResult", args: argparse.Namespace) -> int:
    stats = result.stats
    if args.json:
        print_json(stats)
        return 0
    rows, splits = stats["rows"], stats["splits"]
    say(f"Read {rows['read']:,} rows: kept {rows['kept']:,}, rejected {rows['rejected']:,}")
    for step in stats["funnel"]:
        if reasons := in_a_line(step["rejected"]):
            say(f"  {step['stage']}: {reasons}")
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
    say(f"Wrote {rows['written']:,} rows and {rows['pairs']:,} preference pairs to {result.folder}")
    say(f"The report is {inside(result.folder, 'report.html')}")
    say_next("show", inside(args.output, "train.jsonl"))
    return 0
