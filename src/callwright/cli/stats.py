import argparse
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from callwright.cli import options
from callwright.cli.console import clear_progress, print_json, printable, say, say_causes, table
from callwright.cli.next_step import same_inputs, say_next, unused
from callwright.cli.templating import add_templating, templating

if TYPE_CHECKING:
    from callwright.reporting.stats import Spread, StatsResult, TokenCounts

EXAMPLE = "callwright stats out/train.jsonl"

_LISTED = 25
_DEAREST = 10


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_inputs(parser)
    add_templating(parser, "also count its tokens, for each sample and each tool")
    options.add_workers(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from callwright.reporting.stats import stats

    result = stats(
        args.inputs,
        workers=args.workers,
        model=args.model,
        **templating(args),
        **options.reading(args),
    )
    if args.json:
        print_json(result)
    else:
        clear_progress()
        print(printable("\n\n".join(_sections(result))), flush=True)
        if result.rejected:
            say(f"Could not read {sum(result.rejected.values()):,}:")
            say_causes(result.rejected)
            say("For example:")
            say("\n".join(f"  {example}" for example in result.rejected_examples))
        if result.rows:
            say_next("report", *same_inputs(args), "-o", unused("report.html"))
    return 1 if result.rejected else 0


def _sections(result: "StatsResult") -> Iterator[str]:
    tools, turns = result.tools, result.turns
    yield (
        f"Rows: {result.rows:,}, in {result.groups:,} groups; {result.pairs:,} are pairs\n"
        f"Tools: {tools.definitions:,}, under {tools.names:,} names; {tools.called:,} are called\n"
        f"Assistant turns: {turns['parallel']:,} make several calls, {turns['reasoning']:,} have "
        f"reasoning, {turns['weight_0']:,} have weight 0"
    )
    if not result.rows:
        return
    for title, unit, counts, total in (
        ("kind", "rows", result.kinds, result.rows),
        ("decision", "turns", result.decisions, result.per_row["trained_turns"].total),
        ("source", "rows", result.sources, result.rows),
        ("format", "rows", result.formats, result.rows),
        ("licence", "rows", result.licenses, result.rows),
        ("most called", "calls", tools.most_called, result.per_row["calls"].total),
    ):
        if counts:
            yield _shares(title, unit, counts, total)
    yield _spreads("per row", result.per_row)
    yield _spreads("characters", result.characters)
    if result.tokens:
        yield from _tokens(result.tokens)


def _tokens(tokens: "TokenCounts") -> Iterator[str]:
    yield _spreads("tokens", tokens.lengths)
    if dearest := tokens.tools[:_DEAREST]:
        yield table(
            ("dearest tools", "tokens", "rows"), ((t.name, t.tokens, t.rows) for t in dearest)
        )
    if tokens.max_length:
        yield f"Rows over {tokens.max_length:,} tokens: {tokens.too_long:,}"
    if tokens.refused:
        yield table(("tokenize would refuse", "rows"), tokens.refused.items())


def _spreads(title: str, spreads: Mapping[str, "Spread"]) -> str:
    return table(
        (title, "min", "median", "mean", "p95", "max", "total"),
        (
            (name.replace("_", " "), s.min, s.median, f"{s.mean:,.1f}", s.p95, s.max, s.total)
            for name, s in spreads.items()
        ),
    )


def _shares(title: str, unit: str, counts: Mapping[str, int], total: int) -> str:
    rows = list(counts.items())
    if len(rows) > _LISTED:
        rest = rows[_LISTED - 1 :]
        rows[_LISTED - 1 :] = [(f"{len(rest):,} others", sum(count for _, count in rest))]
    return table((title, unit, "share"), ((name, n, f"{n / total:.1%}") for name, n in rows))
