"""The options and the summary that ``eval``, ``score`` and ``compare`` share."""

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from callwright.cli import options
from callwright.cli.console import say, table
from callwright.counts import counted

if TYPE_CHECKING:
    from callwright.evaluation.benchmarks.base import Table
    from callwright.evaluation.grading import Scores, Summary

_MISTAKES_SHOWN = 8
_PASSES_SHOWN = 5


def add_bench_options(parser: argparse.ArgumentParser) -> None:
    options.add_reading(parser)
    parser.add_argument(
        "--category",
        action="append",
        default=[],
        metavar="NAME",
        help="only these categories or kinds; may repeat, or hold commas",
    )
    parser.add_argument(
        "--strict", action="store_true", help="BFCL, NESTFUL: fix the official quirks"
    )
    parser.add_argument(
        "--functions", metavar="DIR", help="NESTFUL: run its coding functions from this folder"
    )
    parser.add_argument(
        "--judge",
        metavar="NAME@URL",
        help="a model that settles doubtful values, and checks answers against tool results",
    )
    add_floor(parser, "the")
    options.add_workers(parser)
    options.add_json(parser)


def add_floor(parser: argparse.ArgumentParser, whose: str) -> None:
    parser.add_argument(
        "--fail-under",
        type=options.fraction,
        metavar="SHARE",
        help=f"exit 1 if {whose} accuracy is under this, from 0 to 1",
    )
    parser.add_argument(
        "--gate-on",
        choices=("exact", "lenient", "judged"),
        default="exact",
        help="the score that gates use (default: exact)",
    )


def bench_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that ``add_bench_options`` stands for."""
    chosen = {"categories": args.category, "strict": args.strict, "functions": args.functions}
    same = {name: getattr(args, name) for name in ("workers", "fail_under", "gate_on", "judge")}
    return options.reading(args) | chosen | same


def as_json(scores: "Scores", args: argparse.Namespace) -> dict[str, Any]:
    from dataclasses import asdict

    gates = {} if args.fail_under is None else {"failed_gates": scores.failed_gates}
    return asdict(scores.summary) | gates


def status_of(scores: "Scores") -> int:
    return 0 if scores.summary.complete and not scores.failed_gates else 1


def say_gates(failed: Iterable[str]) -> None:
    for gate in failed:
        say(f"Failed: {gate}.")


def say_scores(scores: "Scores") -> None:
    from callwright.evaluation.benchmarks.base import Table
    from callwright.evaluation.statistics import percent
    from callwright.runs.verdicts import STATUS_WORDS

    summary = scores.summary
    own = scores.tables
    shown_already = any(part.header[0] == "category" for part in own)
    if len(summary.by_category) > 1 and summary.accuracy.n and not shown_already:
        _say_table(Table(("category", "accuracy"), list(summary.by_category.items())))
    for part in own:
        _say_table(part)
    _say_table(Table(("mistake", "rows"), list(summary.mistakes.items())[:_MISTAKES_SHOWN]))
    accuracy = summary.accuracy
    if accuracy.n:
        say(f"Accuracy {percent(accuracy)}: {summary.correct:,} of {accuracy.n:,} are correct.")
    else:
        say("There is no accuracy: no reply could be graded.")
    if 0 < summary.graded_accuracy.n != accuracy.n:
        graded = summary.graded_accuracy
        say(f"Of the {graded.n:,} that could be graded: {percent(graded)}.")
    _say_other_scores(summary)
    texts = summary.metrics.get("text_turns", {})
    if loose := texts.get("any_text"):
        say(
            f"Of {counted(sum(texts.values()), 'text turn')}, {loose:,} accepted any text, as the "
            "gold has no label and neither asks nor reports a result."
        )
    if inferred := texts.get("inferred"):
        say(f"On {counted(inferred, 'text turn')} the decision was inferred from the gold's text.")
    for status, count in summary.not_graded.items():
        say(f"Not graded: {count:,} {STATUS_WORDS[status]}, such as {summary.examples[status][0]}")
    if "cut_off" in summary.not_graded:
        say("A reply that is cut off counts as wrong. Try a new run with a higher --max-tokens.")
    if summary.missing:
        ids = ", ".join(summary.examples["missing"][:3])
        say(f"Missing: {summary.missing:,} rows have no prediction and are in no rate: {ids}")
    if summary.filtered:
        say(f"Passed over {summary.filtered:,} predictions for other categories or dropped rows.")
    if summary.left_out:
        lost, first = (
            counted(sum(summary.left_out.values()), "row"),
            summary.examples["left_out"][0],
        )
        say(f"Left out of the benchmark: {lost} that cannot be graded, such as {first}")
    for note, count in summary.notes.items():
        say(f"Note on {count:,} rows: {note}")


def _say_other_scores(summary: "Summary") -> None:
    from callwright.evaluation.statistics import percent
    from callwright.scoring.values import shown

    if (lenient := summary.lenient_accuracy) and lenient.n:
        passes = summary.lenient_passes
        how = "which also passes these values:" if passes else "the same as the exact score."
        say(f"Lenient accuracy {percent(lenient)}, {how}")
        for each in passes[:_PASSES_SHOWN]:
            values = f"{shown(each['given'])} for {shown(each['gold'])}"
            say(f"  {each['id']}: {each['argument']} is {values} (rule: {each['rule']})")
        if len(passes) > _PASSES_SHOWN:
            say(f"  and {len(passes) - _PASSES_SHOWN:,} more, which --json lists")
    if summary.judged_accuracy and summary.judged_accuracy.n:
        passed, failed, lost = summary.judge.values()
        judged = percent(summary.judged_accuracy)
        say(f"Judged accuracy {judged}: the judge passed {passed:,} turns and failed {failed:,}.")
        if lost:
            say(f"It gave no verdict on {lost:,}, such as {summary.examples['no_verdict'][0]}")


def _say_table(part: "Table") -> None:
    """A rate in the last column gets a column for its count."""
    from callwright.evaluation.statistics import Rate, percent

    if not part.rows:
        return
    are_rates = all(isinstance(row[-1], Rate) for row in part.rows)
    rows = [
        [
            percent(cell) if isinstance(cell, Rate) else _plain(cell)
            for cell in (*row, *([row[-1].n] if are_rates and isinstance(row[-1], Rate) else []))
        ]
        for row in part.rows
    ]
    say(table((*part.header, *(["n"] if are_rates else [])), rows) + "\n")


def _plain(cell: object) -> object:
    return "-" if cell is None else f"{cell:.1%}" if isinstance(cell, float) else cell
