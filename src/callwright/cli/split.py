import argparse

from callwright.cli import options
from callwright.cli.console import print_json, say, say_rejects, shown, table
from callwright.cli.next_step import inside, say_next

EXAMPLE = "callwright split records.jsonl -o splits --test 0.1"

_SHARES = {"val": 0.07, "test": 0.07, "test_novel": 0.06}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_output(parser, "DIR", "the folder to write")
    for name, share in _SHARES.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=options.fraction,
            default=share,
            metavar="SHARE",
            help=f"the share of rows for {name} (default: {share})",
        )
    options.add_seed(parser)
    options.add_workers(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from callwright.curate.split import split

    result = split(
        args.inputs,
        args.output,
        val=args.val,
        test=args.test,
        test_novel=args.test_novel,
        seed=args.seed,
        workers=args.workers,
        **options.reading(args),
    )
    if args.json:
        print_json(result)
        return 1 if result.rejected else 0
    say(f"Read {result.read:,} rows and wrote {result.groups:,} groups to {shown(args.output)}")
    rows = [(kind, *counts.values()) for kind, counts in result.kinds.items()]
    if len(rows) != 1:
        rows.append(("all", *result.splits.values()))
    say(table(("kind", *result.splits), rows))
    if result.held_out:
        say(
            f"Held out {len(result.held_out):,} tools, and took them from "
            f"{result.stripped_rows:,} rows that offered one as a distractor"
        )
    for note in result.notes:
        say(f"note: {note}")
    say_rejects(result.rejected, result.rejects_file)
    if result.splits["train"]:
        say_next("stats", inside(args.output, "train.jsonl"))
    return 1 if result.rejected else 0
