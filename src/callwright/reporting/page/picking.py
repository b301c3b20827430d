"""A seeded sample of record files that takes every kind in turn, with each row's original.

One pass reduces each line to a few hashes, and only the chosen rows are then decoded.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice, zip_longest
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Raw, Struct

from callwright import progress
from callwright.curate.linking import Indexes, Keys
from callwright.dataset.ids import id_hash
from callwright.engine import Engine
from callwright.errors import CallwrightError, RowError
from callwright.files.chunks import Chunk, chunks
from callwright.record import KINDS, Record, decode
from callwright.seeding import lottery

T = TypeVar("T")

MOST_CARDS = 600

_POSITIVE_KINDS = ("source", "env", "synth")
# The hard examples lead, since they are what a reader comes to check.
_ORDER = {kind: place for place, kind in enumerate((*KINDS[1:], KINDS[0]))}


class Picked(NamedTuple):
    record: Record
    split: str
    original: Record | None


class _Origin(Struct, frozen=True, gc=False):
    source: str = ""
    parents: tuple[str, ...] = ()


class _Mistake(Struct, gc=False):
    kind: str = ""


class _Turn(Struct, gc=False):
    tool_calls: tuple[Raw, ...] = ()
    weight: int = 1


class _Head(Struct, gc=False):
    id: str = ""
    group: str = ""
    kind: str = "source"
    messages: tuple[_Turn, ...] = ()
    origin: _Origin = _Origin()
    mistake: _Mistake | None = None


_Stratum = tuple[bool, str, str, str]
"""Whether the rows are pairs, their kind or mistake, their split and their source."""

_decode_head = msgspec.json.Decoder(_Head).decode


class Place(NamedTuple):
    file: str
    split: str
    chunk: Chunk


class Listing(NamedTuple):
    place: Place
    strata: list[_Stratum]
    table: Keys
    """For each row: its stratum, hashes of its id, parent and group, and if it is a positive."""

    @property
    def ids(self) -> Keys:
        return self.table[:, 1]


def list_files(files: Sequence[tuple[Path, str]], engine: Engine) -> list[Listing]:
    """``files`` are record files, each with the name of its split."""
    places = [Place(p.name, split, c) for p, split in files if p.stat().st_size for c in chunks(p)]
    return list(progress.track("sampling", engine.map(list_rows, places), len(places)))


def pick(listings: Sequence[Listing], engine: Engine, seed: int) -> list[Picked]:
    if not listings:
        return []
    codes: defaultdict[_Stratum, int] = defaultdict(count().__next__)
    tables = [listing.table for listing in listings]
    strata = np.concatenate(
        [np.array([codes[s] for s in own], np.uint64)[table[:, 0]] for _, own, table in listings]
    )

    def column(number: int) -> Keys:
        return np.concatenate([table[:, number] for table in tables])

    chosen = _choose(list(codes), strata, lottery(seed, "report", column(1)))
    rows = [row for row, _ in chosen]
    parents, groups, leads = (column(number)[rows] for number in (2, 3, 4))
    # A row stands beside its parent, or else beside the first positive of its group.
    named = _first_rows((table[:, 1] for table in tables), parents)
    led = _first_rows((table[:, 3] * table[:, 4] for table in tables), groups)
    originals = [
        named.get(parent, None if is_lead else led.get(group))
        for parent, group, is_lead in np.column_stack([parents, groups, leads]).tolist()
    ]
    wanted = np.array(sorted({*rows, *(row for row in originals if row is not None)}), np.int64)
    bounds = np.cumsum([0, *map(len, tables)])
    shares = zip(
        listings, bounds, np.split(wanted, np.searchsorted(wanted, bounds[1:-1])), strict=False
    )
    fetched = engine.map(
        _fetch, [(each.place, own - start) for each, start, own in shares if len(own)]
    )
    records = dict(zip(wanted.tolist(), map(decode, chain.from_iterable(fetched)), strict=True))
    return [
        Picked(records[row], split, None if original is None else records[original])
        for (row, split), original in zip(chosen, originals, strict=True)
    ]


def in_turn(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each group, then the second of each, and so on."""
    return (each for turn in zip_longest(*groups) for each in turn if each is not None)


def _choose(names: list[_Stratum], strata: Keys, lots: Keys) -> list[tuple[int, str]]:
    """Rows with their splits: each kind in turn, and within it each split and source in turn."""
    order = np.lexsort((lots, strata))
    lowest = [
        rows[:MOST_CARDS] for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)
    ]
    by_kind: defaultdict[tuple[bool, str], list[list[tuple[int, str]]]] = defaultdict(list)
    for rows in sorted(lowest, key=lambda rows: int(lots[rows[0]])):
        is_pair, kind, split, _ = names[strata[rows[0]]]
        by_kind[is_pair, kind].append([(row, split) for row in rows.tolist()])
    kinds = sorted(by_kind, key=lambda k: (k[0], _ORDER.get(k[1], len(_ORDER)), k[1]))
    return list(islice(in_turn(in_turn(by_kind[kind]) for kind in kinds), MOST_CARDS))


def _first_rows(columns: Iterable[Keys], wanted: Keys) -> dict[int, int]:
    """Where each wanted key but 0 first stands, counting through all the columns."""
    sought, found, start = set(wanted.tolist()) - {0}, dict[int, int](), 0
    for column in columns:
        for key in sought.intersection(keys := column.tolist()):
            found.setdefault(key, start + keys.index(key))
        start += len(keys)
    return found


def list_rows(place: Place) -> Listing:
    heads = []
    for raw in place.chunk:
        try:
            heads.append(_decode_head(raw.data))
        except ValueError as error:
            raise _damaged(place.file, raw.line, error) from None
    return listing_of(place, heads)


def listing_of(place: Place, heads: Iterable[_Head | Record]) -> Listing:
    strata: defaultdict[_Stratum, int] = defaultdict(count().__next__)
    split, table = place.split, []
    for head in heads:
        if head.mistake is not None:
            table.append(
                (strata[True, head.mistake.kind, split, ""], id_hash(head.id), 0, 0, False)
            )
            continue
        parent = id_hash(head.origin.parents[0]) if head.origin.parents else 0
        leads = head.kind in _POSITIVE_KINDS and any(
            m.tool_calls and m.weight for m in head.messages
        )
        stratum = strata[False, head.kind, split, head.origin.source]
        table.append((stratum, id_hash(head.id), parent, id_hash(head.group), leads))
    return Listing(place, list(strata), np.array(table, np.uint64).reshape(-1, 5))


def _fetch(task: tuple[Place, Indexes]) -> list[bytes]:
    """The lines of those rows, each a whole record."""
    (name, _, chunk), indexes = task
    rows = list(islice(chunk, int(indexes[-1]) + 1))
    for raw in (rows[index] for index in indexes):
        try:
            decode(raw.data)
        except RowError as error:
            raise _damaged(name, raw.line, error) from None
    return [rows[index].data for index in indexes]


def _damaged(name: str, line: int, error: Exception) -> CallwrightError:
    return CallwrightError(
        f"{name}:{line}: the file has changed since the build ({error}). "
        "Build again, or name the files in place of their folder."
    )
