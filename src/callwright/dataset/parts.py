"""Shards of records kept on disk between the steps of a job.

A step that needs the whole set (dedup, split) makes two passes. The first turns each part into
compact keys, the step decides on the keys alone, and the second applies that decision to each part.
Only ``Part`` objects and keys travel between processes.
"""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from callwright import progress
from callwright.dataset.ids import id_hash, renamed
from callwright.dataset.reading import read_shard
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.repeats import locate, repeats
from callwright.dataset.sources import Shard, Source, shards
from callwright.engine import Engine
from callwright.record import Record, decode, decode_sealed, encode

K = TypeVar("K")

_BUFFER_BYTES = 256 << 10

Screen = Callable[[Entry], Entry | Reject]
"""Passes a row on, changed or not, or rejects it."""


class Counted(Protocol):
    """A step's outcome on one shard, as the accounts see it."""

    @property
    def kept(self) -> Counter[tuple[str, str]]: ...
    @property
    def rejected(self) -> Counter[tuple[str, str, str]]: ...


@dataclass(frozen=True, slots=True)
class Part:
    """The records of one shard, and the rows that the step which wrote it rejected."""

    path: Path
    """A record file, which never changes once it is written."""
    file: str
    """The input that the rows came from."""
    lines: NDArray[np.int64]
    """Each record's line in that input."""
    sizes: NDArray[np.int64]
    """Each record's bytes in ``path``, with its newline."""
    id_hashes: NDArray[np.uint64]
    kept: Counter[tuple[str, str]]
    """Records by source and kind."""
    rejected: Counter[tuple[str, str, str]]
    """Rejects by stage, source and reason."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def rejects_path(self) -> Path:
        return self.path.with_suffix(".rejects")

    @property
    def offsets(self) -> NDArray[np.int64]:
        """Where each record starts in ``path``, and last where the file ends."""
        return np.append(0, np.cumsum(self.sizes))

    def encoded(self, rows: Iterable[int] | None = None) -> list[bytes]:
        """The undecoded line of each record, or of those at the given indexes."""
        if rows is None:
            with self.path.open("rb", _BUFFER_BYTES) as file:
                return file.readlines()
        offsets, lines = self.offsets.tolist(), []
        with self.path.open("rb", buffering=0) as raw:
            for row in rows:
                raw.seek(offsets[row])
                lines.append(raw.read(offsets[row + 1] - offsets[row]))
        return lines

    def records(self, *, sealed: bool = False) -> list[Record]:
        return list(map(decode_sealed if sealed else decode, self.encoded()))

    def entries(self) -> list[Entry]:
        pairs = zip(self.records(), self.lines.tolist(), strict=True)
        return [Entry(record, self.file, line) for record, line in pairs]


@dataclass(frozen=True, slots=True)
class Staged(Generic[K]):
    parts: list[Part]
    keys: list[K]
    """What the ``keys`` function made of each part."""


def write_part(path: Path, file: str, items: Iterable[Entry | Reject]) -> Part:
    """Store one shard's outcome."""
    lines, sizes, ids, kinds = [], [], [], []
    rejected: Counter[tuple[str, str, str]] = Counter()
    with path.open("wb", _BUFFER_BYTES) as out, path.with_suffix(".rejects").open("wb") as rejects:
        for item in items:
            if isinstance(item, Reject):
                rejects.write(item.to_line())
                rejected[item.stage, item.source, item.reason] += 1
                continue
            record, _, line = item
            sizes.append(out.write(encode(record)))
            lines.append(line)
            ids.append(id_hash(record.id))
            kinds.append((record.origin.source, record.kind))
    columns = np.array(lines, np.int64), np.array(sizes, np.int64), np.array(ids, np.uint64)
    return Part(path, file, *columns, Counter(kinds), rejected)


def write_lines(
    path: Path,
    file: str,
    lines: Sequence[bytes],
    numbers: ArrayLike,
    id_hashes: ArrayLike,
    kept: Counter[tuple[str, str]],
) -> Part:
    """Store records that are encoded already. ``numbers`` are their lines in ``file``."""
    with path.open("wb", _BUFFER_BYTES) as out:
        sizes = np.fromiter(map(out.write, lines), np.int64, len(lines))
    columns = np.asarray(numbers, np.int64), sizes, np.asarray(id_hashes, np.uint64)
    part = Part(path, file, *columns, kept, Counter())
    part.rejects_path.write_bytes(b"")
    return part


def rewritten(part: Part, records: Mapping[int, Record], path: Path) -> Part:
    """A copy of the part at ``path``, with other records of the same source and kind in places."""
    lines, hashes = part.encoded(), part.id_hashes.copy()
    for index, record in records.items():
        lines[index], hashes[index] = encode(record), id_hash(record.id)
    copy = write_lines(path, part.file, lines, part.lines, hashes, part.kept)
    shutil.copyfile(part.rejects_path, copy.rejects_path)
    return replace(copy, rejected=part.rejected)


def no_keys(_: Sequence[Record]) -> None:
    return None


def stage(
    sources: Sequence[Source],
    folder: Path,
    engine: Engine,
    keys: Callable[[Sequence[Record]], K],
    screen: Screen | None = None,
) -> Staged[K]:
    """Read the sources into parts under ``folder``, with unique ids.

    ``screen`` and then ``keys`` run in the same pass, on sealed tools, before repeated ids are
    renamed.
    """
    staged: Staged[K] = Staged([], [])
    rows = 0
    for part, part_keys in engine.map(partial(_stage, folder, keys, screen), shards(sources)):
        staged.parts.append(part)
        staged.keys.append(part_keys)
        rows += len(part) + part.rejected.total()
        progress.announce("reading", rows)
    _make_ids_unique(staged.parts, folder, engine)
    return staged


def count_rejects(parts: Iterable[Counted]) -> dict[str, int]:
    """Rejects by reason, the commonest first."""
    counts: Counter[str] = Counter()
    for part in parts:
        for (_, _, reason), count in part.rejected.items():
            counts[reason] += count
    return dict(counts.most_common())


def _stage(
    folder: Path, keys: Callable[[Sequence[Record]], K], screen: Screen | None, shard: Shard
) -> tuple[Part, K]:
    read = read_shard(shard, sealed=True)
    items = [screen(item) if screen and isinstance(item, Entry) else item for item in read]
    part = write_part(folder / f"read-{shard.index:06}.jsonl", shard.source.label, items)
    return part, keys([item.record for item in items if isinstance(item, Entry)])


def _make_ids_unique(parts: list[Part], folder: Path, engine: Engine) -> None:
    rounds = 0
    # A new id can itself be taken, by a row that an earlier job renamed; hence the loop.
    while len((found := repeats([part.id_hashes for part in parts], engine)).rows):
        counts = np.arange(len(found.keys)) - np.searchsorted(found.keys, found.keys) + 1
        numbers, indexes = locate(found.rows[counts > 1], [len(part) for part in parts])
        wanted: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for number, index, count in np.column_stack(
            [numbers, indexes, counts[counts > 1]]
        ).tolist():
            wanted[number][index] = count
        rounds += 1
        tasks = [(parts[n], wanted[n], folder / f"renamed{rounds}-{n:06}.jsonl") for n in wanted]
        for number, part in zip(wanted, engine.map(_rename, tasks), strict=True):
            parts[number] = part


def _rename(task: tuple[Part, dict[int, int], Path]) -> Part:
    part, counts, path = task
    rows = zip(counts.items(), part.encoded(counts), strict=True)
    return rewritten(part, {i: renamed(decode(line), count) for (i, count), line in rows}, path)
