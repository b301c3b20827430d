"""All the rows of a run, as the whole-set rules see them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path, PurePath

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from callwright.auditing.keys import Keys, Request, read_requests, read_samples
from callwright.curate.matching import Match, Suspect, match_copies
from callwright.curate.shortcuts import Sample
from callwright.dataset.repeats import repeats
from callwright.engine import Engine
from callwright.record import replace
from callwright.text import words

SPLITS = ("train", "validation", "test")

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "holdout"), "test"),
}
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
        self.files = list(dict.fromkeys(keys.file for keys in shards))
        numbers = {file: number for number, file in enumerate(self.files)}
        self.file_of = np.repeat([numbers[keys.file] for keys in shards], sizes)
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


def split_of(file: str) -> str | None:
    """The split that a file's name, or else its folder's whole name, says that it is."""
    path = PurePath(file)
    named = {_SPLIT_WORDS.get(word) for word in re.findall(r"[a-z]+", path.name.lower())} - {None}
    if named:
        return named.pop() if len(named) == 1 else None
    return _SPLIT_WORDS.get(path.parent.name.lower())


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
        Suspect(frame, id, wording, "\n".join(filter(None, turns)), turns)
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
