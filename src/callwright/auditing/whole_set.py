"""All the rows of an audit, as the whole-set rules see them.

Of each row, a few hashes are kept in memory, and its request on disk.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from io import FileIO
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from callwright.curate.duplicates import Candidate, Match, blocking_key, match_copies, wording_key
from callwright.curate.shortcuts import Sample, sample
from callwright.dataset.ids import id_hash, repeats
from callwright.engine import Engine
from callwright.record import Message, Record, canonical, digest, replace
from callwright.text import words

SLOTS = 16
"""Places in a list of tools that are watched. The highest bit of ``slots`` is the last place."""

ROW = np.dtype(
    [
        ("line", "i8"),
        ("start", "i8"),  # where the id and the request lie in the shard's spill
        ("end", "i8"),
        ("id", "u8"),
        ("group", "u8"),
        ("frame", "u8"),
        ("wording", "u8"),
        ("request", "u8"),  # 0 unless leaks are sought and the request says something
        ("answer", "u8"),
        ("offered", "u4"),
        ("called", "u4"),
        ("slots", "u4"),
    ]
)
TURN = np.dtype([("row", "i8"), ("turn", "i4"), ("input", "u8"), ("calls", "u8")])

Request = tuple[str, tuple[str, ...]]
"""A row's id, and what the user says in each turn."""

_GREETING_WORDS = 3
_SPARSE_GROUPS = np.uint64(2**64 // 32)
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Request).decode


@dataclass(frozen=True, slots=True)
class Keys:
    """The keys of one shard."""

    files: list[str]
    """Each row's."""
    spill: Path
    rows: NDArray[np.void]
    turns: NDArray[np.void]
    """For each trained turn: what the model is given, and the calls that it should make."""
    labels: dict[str, int]
    """The first row with each of the shortcut test's labels."""


class KeyMaker:
    """Takes a shard's rows one by one, while each is still in the processor's cache."""

    def __init__(self, *, leaks: bool) -> None:
        """``leaks`` says that the run spans splits."""
        self._leaks = leaks
        self._samples: list[Sample | None] = []
        self._files: list[str] = []
        self._rows: list[tuple[int, ...]] = []
        self._turns: list[tuple[int, int, int, int]] = []
        self._requests = bytearray()

    def add(self, record: Record, file: str, line: int) -> None:
        self._files.append(file)
        start = len(self._requests)
        said = [m.content or "" for m in record.messages if m.role == "user"]
        self._requests += _pack((record.id, said))
        own, frame = id_hash(record.id), blocking_key(record)
        group = own if record.group == record.id else id_hash(record.group)
        asked, answer = _leak_keys(record) if self._leaks else (0, 0)
        if world := _world(record):
            frame ^= digest(world)
        hashes = own, group, frame, wording_key(record), asked, answer
        self._rows.append((line, start, len(self._requests), *hashes, *_places(record)))
        if record.outcome is None:  # trials of one task are expected to differ
            self._turns += _turns(record, len(self._samples), world)
        self._samples.append(sample(record))

    def finish(self, spill: Path, *, early: bool) -> Keys:
        """``early`` says that the run has only just begun."""
        spill.write_bytes(self._requests)
        table, answers = np.array(self._rows, ROW), np.array(self._turns, TURN)
        # A long run of nothing but calls gives far more samples than the test uses.
        sparse = not early and answers["calls"].all()
        sampled = np.flatnonzero(table["group"] < _SPARSE_GROUPS) if sparse else range(len(table))
        samples = {int(row): each for row in sampled if (each := self._samples[row])}
        spill.with_suffix(".samples").write_bytes(_pack(list(samples.values())))
        labels = {each.label: row for row, each in reversed(samples.items())}
        return Keys(self._files, spill, table, answers, labels)


def read_samples(spill: Path) -> list[Sample]:
    return msgspec.msgpack.decode(spill.with_suffix(".samples").read_bytes(), type=list[Sample])


def read_requests(path: str, spans: Sequence[tuple[int, int]]) -> list[Request]:
    """The id and the request that lie at each span."""
    found = []
    with FileIO(path) as file:
        for start, end in spans:
            file.seek(start)
            found.append(_unpack(file.read(end - start)))
    return found


def _turns(record: Record, row: int, world: object) -> list[tuple[int, int, int, int]]:
    hidden = [name for message in record.messages for name in message.reveals]
    tools = sum([tool.digest for tool in record.tools]) % 2**64  # whatever their order
    so_far: list[object] = [tools, hidden, record.tool_style, world and digest(world)]
    found = []
    for turn, message in enumerate(record.messages):
        calls = _calls(message) if message.tool_calls else 0
        if message.role == "assistant" and message.weight:
            so_far = [given := xxh3_64_intdigest(_pack(so_far))]
            found.append((row, turn, given, calls))
        so_far += message.role, message.content, calls
    return found


def _world(record: Record) -> object:
    """A benchmark's category can change what its world returns, and so the calls to make."""
    return record.environment and (record.environment, record.bench and record.bench.category)


def _calls(message: Message) -> int:
    calls = [canonical((call.name, call.arguments)) for call in message.tool_calls]
    return xxh3_64_intdigest(b"".join(calls if message.ordered else sorted(calls)))


def _leak_keys(record: Record) -> tuple[int, int]:
    said = words(record.request)
    calls = [_calls(m) for _, m in record.trained_turns() if m.tool_calls]
    if not said or (len(said) <= _GREETING_WORDS and not calls):
        return 0, 0
    # After a bare "Go", the task is elsewhere, and only the answer tells the rows apart.
    asked = digest((said, calls if len(said) <= _GREETING_WORDS else None))
    return asked, digest(calls or [m.content for _, m in record.trained_turns()])


def _places(record: Record) -> tuple[int, int, int]:
    """How many tools are offered and called, and a bit for each place that holds a called one."""
    names, turns, offered = set(), 0, len(record.tools)
    for message in record.messages:
        if message.tool_calls and message.weight:
            turns += 1
            for call in message.tool_calls:
                names.add(call.name)
    if turns > 1 and len(names) > 1:  # a long task uses tools from all over the list
        return offered, 0, 0
    called = slots = 0
    for place, tool in enumerate(record.tools):
        if tool.name in names:
            called += 1
            slots |= (1 << place if place < SLOTS else 0) | (place + 1 == offered) << SLOTS
    return offered, called, slots


_ROWS_PER_TASK = 1024

Indexes = NDArray[np.int64]
_Place = tuple[str, int, int]


class Meaning(Struct, frozen=True, gc=False):
    """A tool, and where it was first seen."""

    row: int
    place: int
    name: str
    description: str
    parameters: tuple[str, ...]


@dataclass(slots=True)
class Names:
    """The first meaning of each tool name, and the first later one that is unlike it."""

    first: dict[str, Meaning] = field(default_factory=dict)
    clashes: dict[str, Meaning] = field(default_factory=dict)

    def meet(self, meanings: Iterable[Meaning], start: int) -> None:
        """``start`` is the index of their shard's first row."""
        for meaning in meanings:
            meaning = replace(meaning, row=start + meaning.row)
            first = self.first.setdefault(name := meaning.name, meaning)
            if first.row != meaning.row and name not in self.clashes and _unlike(first, meaning):
                self.clashes[name] = meaning


class WholeSet:
    """Rows are known by their index in the run."""

    def __init__(self, shards: Sequence[Keys], names: Names, engine: Engine, seed: int) -> None:
        self.names, self.seed = names, seed
        self._engine, self._spills = engine, [str(keys.spill) for keys in shards]
        sizes = [len(keys.rows) for keys in shards]
        starts = np.cumsum([0, *sizes])[:-1]
        self.notes: list[str] = []
        """What a rule could not judge."""
        self.first_with_label: dict[str, int] = {}
        for start, keys in zip(starts.tolist(), shards, strict=True):
            for label, row in keys.labels.items():
                self.first_with_label.setdefault(label, start + row)
        self.rows = np.concatenate([keys.rows for keys in shards])
        self.turns = np.concatenate([keys.turns for keys in shards])
        self.turns["row"] += np.repeat(starts, [len(k.turns) for k in shards])
        every = [file for keys in shards for file in keys.files]
        self.files = list(dict.fromkeys(every))
        numbers = {file: number for number, file in enumerate(self.files)}
        self.file_of = np.fromiter(map(numbers.__getitem__, every), np.int64, len(every))
        self._shard_of = np.repeat(np.arange(len(shards)), sizes)

    def locate(self, row: int) -> tuple[str, int]:
        return self.files[self.file_of[row]], int(self.rows["line"][row])

    def place(self, row: int, seen_from: int) -> str:
        """Where a row is, for a message about another."""
        file, line = self.locate(row)
        if row != seen_from and (file, line) == self.locate(seen_from):  # an array on one line
            return self.ids([row])[0]
        return f"line {line}" if self.file_of[row] == self.file_of[seen_from] else f"{file}:{line}"

    def ids(self, rows: Sequence[int]) -> list[str]:
        return [id for id, _ in _load(self._places(np.array(rows, np.int64)))]

    def samples(self) -> Iterator[Sample]:
        return (each for path in self._spills for each in read_samples(Path(path)))

    def related(self, one: int, other: int) -> bool:
        """Whether two rows were put in one group. A row with no group has its id for one."""
        groups, ids = self.rows["group"], self.rows["id"]
        return bool(groups[one] == groups[other] and ids[one] != ids[other])

    def sharing(self, keys: NDArray[np.uint64]) -> Iterator[Indexes]:
        """For each key but 0 that occurs more than once, the indexes that have it, in order."""
        found = repeats([keys[keys != 0]], self._engine)
        rows, edges = np.flatnonzero(keys)[found.rows], found.edges()
        for run in np.argsort(rows[edges[:-1]]).tolist():
            yield rows[edges[run] : edges[run + 1]]

    def copies(self, frames: NDArray[np.uint64]) -> Iterator[tuple[int, Match]]:
        """Each row that ``dedup`` would call a copy if these were its frames, and of which row."""
        tasks = (
            (
                rows.tolist(),
                frames[rows].tolist(),
                self.rows["wording"][rows].tolist(),
                self._places(rows),
            )
            for rows in _batches(self.sharing(frames))
        )
        for found in self._engine.map(_copies, tasks):
            yield from found

    def _places(self, rows: Indexes) -> list[_Place]:
        columns = self._shard_of[rows], self.rows["start"][rows], self.rows["end"][rows]
        spans = zip(*(column.tolist() for column in columns), strict=True)
        return [(self._spills[shard], start, end) for shard, start, end in spans]


def _batches(runs: Iterator[Indexes]) -> Iterator[Indexes]:
    batch, size = [], 0
    for run in runs:
        batch.append(run)
        if (size := size + len(run)) >= _ROWS_PER_TASK:
            yield np.concatenate(batch)
            batch, size = [], 0
    if batch:
        yield np.concatenate(batch)


def _copies(task: tuple[list[int], list[int], list[int], list[_Place]]) -> list[tuple[int, Match]]:
    rows, frames, wordings, places = task
    suspects = [
        Candidate(frame, id, wording, "\n".join(filter(None, turns)), turns)
        for frame, wording, (id, turns) in zip(frames, wordings, _load(places), strict=True)
    ]
    matches = match_copies(suspects)
    return [(rows[index], match._replace(row=rows[match.row])) for index, match in matches.items()]


def _load(places: Sequence[_Place]) -> list[Request]:
    found: dict[int, Request] = {}
    order = sorted(range(len(places)), key=lambda index: places[index][0])
    for path, same in groupby(order, lambda index: places[index][0]):
        indexes = list(same)
        found.update(
            zip(indexes, read_requests(path, [places[i][1:] for i in indexes]), strict=True)
        )
    return [found[index] for index in range(len(places))]


def _unlike(one: Meaning, other: Meaning) -> bool:
    """Whether two tools share no parameter and little of their description, or none of it."""
    if (one.description, one.parameters) == (other.description, other.parameters):
        return False
    name, said = _stems(one.name), [_stems(one.description), _stems(other.description)]
    disjoint = one.parameters != other.parameters and not {*one.parameters} & {*other.parameters}
    if disjoint or len(name) == 1:  # every "search" says that it searches
        said = [stems - name or stems for stems in said]
    # An empty description and a translation share no words either.
    if not all(said) or one.description.isascii() != other.description.isascii():
        return disjoint
    shared = len(said[0] & said[1]) / min(map(len, said))
    return shared < 0.5 if disjoint else shared == 0


def _stems(text: str) -> set[str]:
    return {word[:5] for word in words(text) if len(word) > 3 or not word.isascii()}
