import argparse

from callwright.cli import options, scores
from callwright.cli.console import print_json
from callwright.cli.next_step import say_next, unused

EXAMPLE = "callwright score out/test.jsonl predictions.jsonl -o verdicts.jsonl"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "bench", metavar="BENCH", help="a dataset, a benchmark, a run to regrade, or agent traces"
    )
    parser.add_argument(
        "predictions",
        nargs="?",
        metavar="PREDICTIONS",
        help='rows of {"id"} with "calls", "text" or "turns"; a run or result folder; or traces',
    )
    options.add_output(parser, "OUT", "the verdicts to write, or - for stdout", required=False)
    scores.add_bench_options(parser)


def run(args: argparse.Namespace) -> int:
    from callwright.evaluation.score import score

    result = score(args.bench, args.predictions, args.output, **scores.bench_options(args))
    if args.json:
        print_json(scores.as_json(result, args))
    else:
        scores.say_scores(result)
        scores.say_gates(result.failed_gates)
        if args.output and result.summary.accuracy.n:
            say_next("report", args.output, "-o", unused("scores.html"))
    return scores.status_of(result)
