"""Briefs for the tools and the kinds of turn that an evaluation failed.

No text of a test row is ever shown to a model: a failure gives only a tool's name and a kind.
"""

import glob
import random
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from callwright.dataset.reading import read_sources
from callwright.dataset.rejects import Entry
from callwright.dataset.sources import find_sources
from callwright.errors import CallwrightError, InputWarning
from callwright.export.runs import VERDICTS, Run, read_run
from callwright.files.paths import PathLike, stem
from callwright.record import Json, Record, Tool
from callwright.scoring.decisions import decision_of
from callwright.seeding import rng
from callwright.synthesis.briefs import Brief, Kind, covering, parallel
from callwright.synthesis.links import Graph

AIMED_SHARE = 0.8

_UNSEEN = "test_novel"
_BFCL_FILES = "BFCL_v4_*.json"
_WALK = 4


class Weakness(NamedTuple):
    kind: Kind
    tool: str | None
    """``None`` where the row does not say which tool was lacking."""


@dataclass(frozen=True, slots=True)
class Failures:
    weaknesses: list[Weakness]
    """One for each tool of each failed turn."""
    tests: list[Record]
    """Every row of the benchmark, those that failed first."""


class _Verdict(Struct):
    id: str
    correct: bool
    status: str = "graded"
    details: Json = {}


def read_failures(run: PathLike) -> Failures:
    """The model's own mistakes in a folder that ``eval`` wrote."""
    folder = Path(run)
    try:
        settings = read_run(folder)
        lines = (folder / VERDICTS).read_bytes()
        verdicts = msgspec.json.Decoder(_Verdict).decode_lines(lines)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        raise CallwrightError(
            f"{run} is not a finished run. Name a folder that eval wrote."
        ) from None
    tests = _test_rows(settings)
    by_id = {e.record.id.rpartition(":")[2]: e for e in tests} | {e.record.id: e for e in tests}
    wrong = [v for v in verdicts if not v.correct and v.status in ("graded", "unparsed_markup")]
    failed = [(by_id[verdict.id], verdict) for verdict in wrong if verdict.id in by_id]
    if not wrong and (ungraded := sum(not verdict.correct for verdict in verdicts)):
        raise CallwrightError(
            f"{run} has no wrong answer to aim at: its {ungraded:,} failures are replies that were "
            "cut off, or requests that failed. Run the eval again with a higher --max-tokens, or "
            "once the server answers."
        )
    if not wrong:
        raise CallwrightError(f"{run} has no wrong answer to aim at. Leave out --from-run.")
    if not failed:
        raise CallwrightError(
            f"{settings.bench} no longer has the rows that {run} failed. "
            "Restore it, or run the eval again."
        )
    if lost := len(wrong) - len(failed):
        _warn(f"{lost:,} failed rows are not in {settings.bench}, so nothing is aimed at them.")
    if unseen := sum(_is_held_out(entry) for entry, _ in failed):
        _warn(
            f"{unseen:,} failed rows test tools that were held out of training. Once you train on "
            "rows for those tools, their score no longer measures unseen tools."
        )
    weaknesses = [w for entry, verdict in failed for w in _weaknesses(entry.record, verdict)]
    ids = {entry.record.id for entry, _ in failed}
    records = sorted((entry.record for entry in tests), key=lambda record: record.id not in ids)
    return Failures(weaknesses, records)


def aimed(failures: Failures, graph: Graph, seed: int) -> Iterator[Brief]:
    """Endless briefs, in proportion to the failures."""
    places = {tool.name: at for at, tool in reversed(list(enumerate(graph.tools)))}
    onward: dict[int, list[int]] = {}
    for edge in graph.edges:
        onward.setdefault(edge.source, []).append(edge.target)
    for round in count():
        draw = rng(seed, "aimed", round)
        for kind, name in draw.sample(failures.weaknesses, len(failures.weaknesses)):
            walk = [places[name] if name in places else draw.randrange(len(graph.tools))]
            while kind == "dialogue" and len(walk) < _WALK:
                names = {graph.tools[at].name for at in walk}
                free = [at for at in onward.get(walk[-1], ()) if graph.tools[at].name not in names]
                if not free:
                    break
                walk.append(draw.choice(free))
            yield _brief(kind, tuple(graph.tools[at] for at in walk), graph.tools, draw)


def within(failures: Failures, tools: Sequence[Tool]) -> Failures:
    """Only the failures that these tools can address."""
    names = {tool.name for tool in tools}
    kept = [w for w in failures.weaknesses if w.tool in names or w.kind == "refuse"]
    if not kept:
        raise CallwrightError(
            "None of the tools that failed is among these. Name no tools to use the benchmark's."
        )
    if lost := len(failures.weaknesses) - len(kept):
        _warn(f"{lost:,} failures are of tools that are not among these, and are not aimed at.")
    return Failures(kept, failures.tests)


def _brief(kind: Kind, walk: tuple[Tool, ...], tools: Sequence[Tool], draw: random.Random) -> Brief:
    tool = walk[0]
    if kind in ("dialogue", "refuse"):
        return Brief(kind, walk)
    if kind == "clarify" and tool.required:
        return Brief(kind, walk, (draw.choice(tool.required),))
    return parallel(tool, tools, draw) if kind == "parallel" else draw.choice(covering(tool, draw))


def _weaknesses(record: Record, verdict: _Verdict) -> Iterator[Weakness]:
    turns = dict(record.trained_turns())
    parts = verdict.details.get("turns")
    told = [p for p in parts if isinstance(p, dict)] if isinstance(parts, list) else []
    right = {part.get("at") for part in told if part.get("correct")}
    for at in [at for at in turns if at not in right]:
        turn = turns[at]
        earlier = [call.name for message in record.messages[:at] for call in message.tool_calls]
        decision = turn.no_call or (decision_of(turn.content) if turn.content else "refuse")
        if turn.tool_calls:
            kind: Kind = "parallel" if len(turn.tool_calls) > 1 else "single"
            chained = earlier or turn.ordered or any(call.label for call in turn.tool_calls)
            for name in dict.fromkeys(call.name for call in turn.tool_calls):
                yield Weakness("dialogue" if chained else kind, name)
        elif decision == "refuse":
            yield Weakness("refuse", next(iter(turn.missing), None))
        elif decision == "clarify":
            about = [t for t in record.tools if {t.name, *t.required} & set(turn.missing)]
            yield from (Weakness("clarify", t.name) for t in (about or record.tools)[:1])
        elif earlier:
            yield Weakness("dialogue", earlier[-1])


def _test_rows(run: Run) -> list[Entry]:
    bench = Path(run.bench)
    if run.bench == "bfcl":
        from callwright.scoring.bfcl import wheel

        bench = wheel.data_folder()
    paths = [bench]
    if any(bench.glob(_BFCL_FILES)):
        paths = [Path(glob.escape(str(bench))) / _BFCL_FILES]
    elif (bench / "train.jsonl").is_file():
        splits = (bench / f"{split}.jsonl" for split in ("test", _UNSEEN))
        paths = [path for path in splits if path.is_file() and path.stat().st_size] or paths
    given = [run.bench] if "://" in run.bench else [str(path) for path in paths]
    sources = find_sources(given, run.options.format, run.options.tools)
    return [row for row in read_sources(sources) if isinstance(row, Entry)]


def _is_held_out(entry: Entry) -> bool:
    bench = entry.record.bench
    return bool(bench and bench.held_out) or stem(Path(entry.file)) == _UNSEEN


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)
