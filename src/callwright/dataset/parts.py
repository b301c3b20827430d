"""Shards of records kept on disk between the steps of a job.

A step that needs the whole set (dedup, split) makes two passes. The first turns each part into
compact keys, the step decides on the keys alone, and the second applies that decision to each part.
Only ``Part`` objects and keys travel between processes.
"""

import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from callwright import progress
from callwright.dataset.ids import id_hash, locate, renamed, repeats
from callwright.dataset.reading import read_shard
from callwright.dataset.rejects import Entry, Reject
from callwright.dataset.shards import Shard, shards
from callwright.dataset.sources import Source
from callwright.engine import Engine
from callwright.errors import CallwrightError
from callwright.files import remote
from callwright.files.offsets import read_spans
from callwright.files.paths import PathLike
from callwright.files.scratch import copying_into, scratch
from callwright.record import Record, decode, decode_sealed, encode
from callwright.seeding import shuffle_keys

K = TypeVar("K")

_BUFFER_BYTES = 256 << 10

Screen = Callable[[Entry], Entry | Reject]
"""Passes a row on, changed or not, or rejects it."""


@dataclass(frozen=True, slots=True)
class Part:
    """The records of one shard, and the rows that the step which wrote it rejected."""

    path: Path
    """A record file, which never changes once it is written. It may hold other rows too."""
    rejects_path: Path
    file: str
    """The input that the rows came from."""
    lines: NDArray[np.int64]
    """Each record's line in that input."""
    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]
    """Where each record lies in ``path``, with its newline."""
    id_hashes: NDArray[np.uint64]
    kept: Counter[tuple[str, str]]
    """Records by source and kind."""
    rejected: Counter[tuple[str, str, str]]
    """Rejects by stage, source and reason."""
    files: NDArray[np.object_] | None = None
    """Each record's input, in a part of many small ones. ``file`` is then the first of them."""

    def __len__(self) -> int:
        return len(self.lines)

    def only(self, rows: NDArray[np.int64] | slice) -> Self:
        """The same file, read for fewer rows. The counts are the caller's to correct."""
        columns = ("lines", "starts", "sizes", "id_hashes")
        kept = {name: getattr(self, name)[rows] for name in columns}
        return replace(self, files=None if self.files is None else self.files[rows], **kept)

    def file_of(self, row: int) -> str:
        return self.file if self.files is None else str(self.files[row])

    def encoded(self, rows: Iterable[int] | None = None) -> list[bytes]:
        """The undecoded line of each record, or of those at the given indexes."""
        chosen = slice(None) if rows is None else np.fromiter(rows, np.int64)
        return read_spans(self.path, self.starts[chosen], self.sizes[chosen])

    def copy_to(self, out: IO[bytes]) -> None:
        data, ends = memoryview(self.path.read_bytes()), self.starts + self.sizes
        firsts = np.flatnonzero(self.starts != np.append(-1, ends[:-1])).tolist()
        for first, after in pairwise([*firsts, len(self)]):
            out.write(data[self.starts[first] : ends[after - 1]])

    def records(self, *, sealed: bool = False) -> list[Record]:
        return list(map(decode_sealed if sealed else decode, self.encoded()))

    def entries(self) -> list[Entry]:
        pairs = enumerate(zip(self.records(), self.lines.tolist(), strict=True))
        return [Entry(record, self.file_of(row), line) for row, (record, line) in pairs]


@dataclass(frozen=True, slots=True)
class Staged(Generic[K]):
    parts: list[Part]
    keys: list[K]
    """What the ``keys`` function made of each part."""


def write_part(path: Path, file: str, items: Iterable[Entry | Reject]) -> Part:
    """Store one shard's outcome."""
    files, lines, sizes, ids, kinds = [], [], [], [], []
    rejected: Counter[tuple[str, str, str]] = Counter()
    with path.open("wb", _BUFFER_BYTES) as out, path.with_suffix(".rejects").open("wb") as rejects:
        for item in items:
            if isinstance(item, Reject):
                rejects.write(item.to_line())
                rejected[item.stage, item.source, item.reason] += 1
                continue
            record, label, line = item
            files.append(label)
            sizes.append(out.write(encode(record)))
            lines.append(line)
            ids.append(id_hash(record.id))
            kinds.append((record.origin.source, record.kind))
    part = whole_part(path, file, lines, sizes, ids, Counter(kinds), rejected)
    return part if set(files) <= {file} else replace(part, files=np.array(files, object))


def write_lines(
    path: Path,
    file: str,
    lines: Sequence[bytes],
    numbers: ArrayLike,
    id_hashes: ArrayLike,
    kept: Counter[tuple[str, str]],
    seed: int | None = None,
) -> Part:
    """Store records that are encoded already. ``numbers`` are their lines in ``file``.

    With a ``seed`` they lie in the file in their ``shuffled`` order, though the part lists them as
    given. To shuffle many such parts into one file is then to read each from start to end.
    """
    part = whole_part(path, file, numbers, list(map(len, lines)), id_hashes, kept, Counter())
    order = np.arange(len(lines)) if seed is None else shuffled(seed, part.id_hashes)
    part.starts[order] = np.cumsum(part.sizes[order]) - part.sizes[order]
    with path.open("wb", _BUFFER_BYTES) as out:
        out.writelines([lines[row] for row in order.tolist()])
    part.rejects_path.write_bytes(b"")
    return part


def write_for_shuffling(path: Path, file: str, entries: Sequence[Entry], seed: int) -> Part:
    records = [entry.record for entry in entries]
    numbers, ids = [entry.line for entry in entries], [id_hash(record.id) for record in records]
    kept = Counter([(record.origin.source, record.kind) for record in records])
    return write_lines(path, file, list(map(encode, records)), numbers, ids, kept, seed)


def shuffled(seed: int, id_hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    """The order of these rows in a build's files."""
    return np.argsort(shuffle_keys(seed, "order", id_hashes), kind="stable")


def whole_part(
    path: Path,
    file: str,
    lines: ArrayLike,
    sizes: ArrayLike,
    id_hashes: ArrayLike,
    kept: Counter[tuple[str, str]],
    rejected: Counter[tuple[str, str, str]],
) -> Part:
    """The part that is all of a file."""
    lines, sizes = np.asarray(lines, np.int64), np.asarray(sizes, np.int64)
    columns = lines, np.cumsum(sizes) - sizes, sizes, np.asarray(id_hashes, np.uint64)
    return Part(path, path.with_suffix(".rejects"), file, *columns, kept, rejected)


def rewritten(part: Part, records: Mapping[int, Record], path: Path) -> Part:
    """A copy of the part at ``path``, with other records of the same source and kind in places."""
    lines, hashes = part.encoded(), part.id_hashes.copy()
    for index, record in records.items():
        lines[index], hashes[index] = encode(record), id_hash(record.id)
    copy = write_lines(path, part.file, lines, part.lines, hashes, part.kept)
    shutil.copyfile(part.rejects_path, copy.rejects_path)
    return replace(copy, rejected=part.rejected, files=part.files)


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
    work = partial(_stage, folder, keys, screen)
    for part, part_keys in engine.map(work, shards(sources, engine)):
        staged.parts.append(part)
        staged.keys.append(part_keys)
        rows += len(part) + part.rejected.total()
        progress.announce("reading", rows)
    _make_ids_unique(staged.parts, folder, engine)
    return staged


def count_rejects(parts: Iterable[Part]) -> dict[str, int]:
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


# Ray makes sockets deep in its folder, and a socket's path holds about 100 bytes.
_LONGEST_FOR_RAY = 12


@contextmanager
def workplace(
    workers: int | None, engine: str, work_dir: PathLike | None
) -> Iterator[tuple[Engine, Path]]:
    """Find the inputs inside the block, so that copies of streams and URLs land in its folder."""
    with work_folder(work_dir) as folder, open_engine(workers, engine, folder) as pool:
        yield pool, folder


@contextmanager
def work_folder(work_dir: PathLike | None) -> Iterator[Path]:
    if work_dir is not None and remote.is_url(work_dir):
        raise CallwrightError("--work-dir cannot be a URL. Name a mounted folder.")
    with scratch(work_dir and remote.local(work_dir)) as folder, copying_into(folder):
        yield folder


@contextmanager
def open_engine(workers: int | None, name: str, folder: Path) -> Iterator[Engine]:
    """The engine called ``name``, whose workers must be able to write to ``folder``."""
    if name == "local":
        with Engine(workers) as engine:
            yield engine
        return
    from callwright.engine.cluster import RayPool

    too_long = len(tempfile.gettempdir()) > _LONGEST_FOR_RAY and Path("/tmp").is_dir()
    with (
        scratch("/tmp" if too_long else None) as private,
        Engine(workers, RayPool(name, workers, folder, private)) as engine,
    ):
        yield engine
