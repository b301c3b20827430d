import argparse

from callwright.cli import options
from callwright.cli.console import print_json, say, say_counts, say_rejects, shown
from callwright.cli.next_step import say_next
from callwright.counts import in_a_line

EXAMPLE = "callwright convert xlam.json.gz --to openai -o train.jsonl"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_output(parser, "OUT", "the file or folder to write, or - for stdout")
    parser.add_argument(
        "--to",
        default="records",
        metavar="FORMAT",
        help="the format to write (default: the record file); `callwright formats` lists them",
    )
    parser.add_argument(
        "--min-reward",
        type=float,
        metavar="R",
        help="write only the agent traces whose reward is at least this",
    )
    parser.add_argument("--keep-failed", action="store_true", help="keep agent runs that failed")
    parser.add_argument(
        "--keep-secrets",
        action="store_true",
        help="keep credentials and personal data, in place of made-up values",
    )
    parser.add_argument(
        "--per-turn",
        action="store_true",
        help="write a row for each trained turn, for a trainer that learns only a row's last turn",
    )
    parser.add_argument(
        "--template",
        metavar="NAME",
        help="for sharegpt, a LLaMA-Factory template with markup of its own, such as gemma4",
    )
    options.add_rejects(parser)
    options.add_workers(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from callwright.dataset.selection import NOT_SELECTED
    from callwright.dataset.split_names import TRAIN
    from callwright.export.convert import convert
    from callwright.export.losses import LOSSES

    result = convert(
        args.inputs,
        args.output,
        to=args.to,
        min_reward=args.min_reward,
        keep_failed=args.keep_failed,
        keep_secrets=args.keep_secrets,
        per_turn=args.per_turn,
        template=args.template,
        rejects=args.rejects,
        workers=args.workers,
        **options.reading(args),
    )
    status = (
        1 if result.rejected.keys() - NOT_SELECTED or (result.read and not result.written) else 0
    )
    if args.json:
        print_json(result)
        return status
    say(f"Read {result.read:,} rows and wrote {result.written:,} to {shown(args.output)}")
    if result.splits.keys() - {TRAIN}:
        where = "" if result.to == "hub" else ". Held-out splits are in files beside it"
        say(f"By split: {in_a_line(result.splits)}{where}")
    say_rejects(result.rejected, result.rejects_file)
    if result.lost:
        say(f"Rows that lost something which {result.to} cannot hold:")
        say_counts(result.lost, LOSSES)
    if result.changes_file:
        say(f"Changes by row: {result.changes_file}")
    for note in result.notes:
        say(f"note: {note}")
    if result.to == "hub":
        say(f"Read its card, README.md. `callwright push {args.output} OWNER/NAME` uploads it.")
    if result.written and result.to != "harbor":  # the one target that is not read back
        say_next("audit" if result.to == "records" else "show", args.output)
    return status
