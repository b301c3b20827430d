"""What the whole-set rules keep of each row: a few hashes in memory, and its request on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from callwright.curate.sameness import frame_key, wording_key
from callwright.curate.shortcuts import Sample, sample
from callwright.dataset.ids import id_hash
from callwright.record import Message, Record, canonical, digest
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

    file: str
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
        self._records: list[Record] = []
        self._rows: list[tuple[int, ...]] = []
        self._turns: list[tuple[int, int, int, int]] = []
        self._requests = bytearray()

    def add(self, record: Record, line: int) -> None:
        start = len(self._requests)
        said = [m.content or "" for m in record.messages if m.role == "user"]
        self._requests += _pack((record.id, said))
        own, frame = id_hash(record.id), frame_key(record)
        group = own if record.group == record.id else id_hash(record.group)
        asked, answer = _leak_keys(record) if self._leaks else (0, 0)
        if world := _world(record):
            frame ^= digest(world)
        hashes = own, group, frame, wording_key(record), asked, answer
        self._rows.append((line, start, len(self._requests), *hashes, *_places(record)))
        if record.outcome is None:  # trials of one task are expected to differ
            self._turns += _turns(record, len(self._records), world)
        self._records.append(record)

    def finish(self, file: str, spill: Path, *, early: bool) -> Keys:
        """``early`` says that the run has only just begun."""
        spill.write_bytes(self._requests)
        table, answers = np.array(self._rows, ROW), np.array(self._turns, TURN)
        # Samples are costly, and a long run of nothing but calls gives far more than the test uses.
        sparse = not early and answers["calls"].all()
        sampled = np.flatnonzero(table["group"] < _SPARSE_GROUPS) if sparse else range(len(table))
        samples = {int(row): each for row in sampled if (each := sample(self._records[row]))}
        spill.with_suffix(".samples").write_bytes(_pack(list(samples.values())))
        labels = {each.label: row for row, each in reversed(samples.items())}
        return Keys(file, spill, table, answers, labels)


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
