"""The exclusion step: keeps a bench's requests and held-out tools out of a training set."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from callwright import progress
from callwright.curate.fingerprints import BenchList, fingerprints
from callwright.curate.held_out import HeldOut, identity
from callwright.dataset.parts import Part, write_part
from callwright.dataset.reading import read_shard
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.shards import Shard, shards
from callwright.dataset.sources import Source
from callwright.engine import Engine
from callwright.record import Record, Tool, replace
from callwright.record.structure import needed_tools

STAGE = "exclude"
STRIP_STEP = "strip_bench_tools"


class Leak(NamedTuple):
    reason: str
    message: str
    matched: str
    """The bench's row or tool."""


@dataclass(frozen=True, slots=True)
class Problem:
    """A row that is not as it should be, and where it is."""

    reason: str
    id: str | None
    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.message}"


@dataclass(frozen=True, slots=True)
class Exclusion:
    """What one or more benches keep from training."""

    requests: dict[str, str]
    """A bench row's id for each fingerprint."""
    names: dict[int, str]
    """A held-out tool's name for each key of ``identity``."""
    tools: HeldOut

    @classmethod
    def of(cls, lists: Sequence[BenchList]) -> Self:
        held = [listed.tool() for each in lists for listed in each.held_out_tools]
        names = {key: tool.name for tool in held for key in identity(tool)}
        requests = {row.fingerprint: row.id for each in lists for row in each.rows}
        return cls(requests, names, HeldOut(keys=frozenset(names)))

    def leaked_request(self, record: Record) -> Leak | None:
        for fingerprint in fingerprints(record):
            if (id := self.requests.get(fingerprint)) is not None:
                return Leak("bench_fingerprint", f"the request is that of the bench's {id}", id)
        return None

    def leak(self, record: Record) -> Leak | None:
        """What the row gives away of a bench, if anything."""
        if leak := self.leaked_request(record):
            return leak
        for tool in _mentioned(record) if self.names else ():
            if tool in self.tools:
                name = next(self.names[key] for key in identity(tool) if key in self.names)
                alias = "" if name == tool.name else f" as {name}"
                return Leak("bench_tool", f"the bench holds {tool.name} out{alias}", name)
        return None

    def stripped(self, record: Record) -> Record:
        """The row without held-out distractors, if its labels stay right without them."""
        tools = tuple([tool for tool in record.tools if tool not in self.tools])
        if len(tools) in (0, len(record.tools)):
            return record
        if any(tool in self.tools for tool, _ in needed_tools(record)):
            return record
        origin = replace(record.origin, steps=(*record.origin.steps, STRIP_STEP))
        return replace(record, tools=tools, origin=origin)


class Excluded(NamedTuple):
    part: Part
    stripped: int
    """Rows that lost a distractor and stayed."""
    lost: Counter[tuple[str, str, str]]
    """Rows removed, by kind, mistake (empty if the row is no pair) and reason."""


def exclude(
    parts: Sequence[Part], folder: Path, engine: Engine, exclusion: Exclusion, *, strip: bool
) -> list[Excluded]:
    """A new part for each, with no leak. Without ``strip``, a distractor costs the row too."""
    tasks = ((part, folder / f"{STAGE}-{i:06}.jsonl") for i, part in enumerate(parts))
    results = engine.map(partial(_exclude, exclusion, strip), tasks)
    return list(progress.track("excluding", results, len(parts)))


def find_leaks(
    sources: Sequence[Source], engine: Engine, exclusion: Exclusion
) -> tuple[int, list[Problem]]:
    """The number of rows, and those that leak or, being unreadable, may."""
    rows, problems = 0, []
    for count, some in progress.track(
        "looking for leaks", engine.map(partial(_leaks_in, exclusion), shards(sources))
    ):
        rows += count
        problems += some
    return rows, problems


def _mentioned(record: Record) -> Iterator[Tool]:
    """The tools on offer, and those that are called or said to be lacking without being so."""
    yield from record.tools
    for message in record.messages + (record.mistake.messages if record.mistake else ()):
        lacking = message.missing if message.no_call == "refuse" else ()
        for name in (*(call.name for call in message.tool_calls), *lacking):
            if record.tool(name) is None:
                yield Tool(name)


def _exclude(exclusion: Exclusion, strip: bool, task: tuple[Part, Path]) -> Excluded:
    part, path = task
    items: list[Entry | Reject] = []
    stripped, lost = 0, Counter[tuple[str, str, str]]()
    for entry in part.entries():
        record = exclusion.stripped(entry.record) if strip else entry.record
        if leak := exclusion.leak(record):
            items.append(entry.reject(STAGE, leak.reason, leak.message, matched=leak.matched))
            lost[record.kind, record.mistake.kind if record.mistake else "", leak.reason] += 1
        else:
            items.append(entry._replace(record=record))
            stripped += record is not entry.record
    return Excluded(write_part(path, part.file, items), stripped, lost)


def _leaks_in(exclusion: Exclusion, shard: Shard) -> tuple[int, list[Problem]]:
    rows, problems = 0, []
    for item in read_shard(shard):
        rows += 1
        if isinstance(item, Reject):
            message = f"the row could not be read, so it was not checked: {item.message}"
            problems.append(Problem("unreadable", item.id, item.file, item.line, message))
        elif leak := exclusion.leak(item.record):
            problems.append(
                Problem(leak.reason, item.record.id, item.file, item.line, leak.message)
            )
    return rows, problems
