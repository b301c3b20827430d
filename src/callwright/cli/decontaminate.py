import argparse

from callwright.cli import options
from callwright.cli.dedup import add_shared, arguments, report

EXAMPLE = "callwright decontaminate train.jsonl --against bfcl -o clean.jsonl"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_against(parser, "whose rows are kept out", required=True)
    options.add_output(parser, "OUT", "the file to write, or - for stdout")
    parser.add_argument(
        "--threshold",
        type=options.fraction,
        metavar="X",
        help="the least share of a request's word 4-grams that match (default: 0.5)",
    )
    parser.add_argument(
        "--no-semantic", dest="semantic", action="store_false", help="do not compare embeddings"
    )
    add_shared(parser)


def run(args: argparse.Namespace) -> int:
    from callwright.curate.decontaminate import decontaminate

    result = decontaminate(args.inputs, args.output, against=args.against, **arguments(args))
    return report(result, args)
