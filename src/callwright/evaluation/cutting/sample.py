"""Which tools a bench holds out and which rows it takes, decided on compact keys."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from callwright.curate.fingerprints import fingerprint
from callwright.curate.linking import Indexes, Keys
from callwright.curate.novelty import Needs, choose_held_out, identity
from callwright.errors import CallwrightError
from callwright.evaluation.cutting.rows import CATEGORIES, category_of, gold_tools, graded_turn
from callwright.record import Record, Tool
from callwright.seeding import draw

_CALLING = 2
"""The categories before this index make calls."""
# Held-out rows fill no more of a category, unless a larger share is asked for.
_MOST_HELD = 0.5


class RowKeys(NamedTuple):
    rows: Keys
    """Each row's fingerprint, category and lot."""
    calls: Keys
    """A row, and the identity of a tool that its graded turn calls."""


class Sample(NamedTuple):
    first: Indexes
    """For each row, the first one with its fingerprint."""
    taken: NDArray[np.bool_]
    held: NDArray[np.bool_]
    """The rows that call a held-out tool."""
    keys: frozenset[int]
    distinct: list[int]
    """The rows that each category had to choose from."""


def row_keys(seed: int, records: Sequence[Record]) -> RowKeys:
    rows, calls = [], []
    for number, record in enumerate(records):
        index = graded_turn(record, seed)
        mark, category = fingerprint(record.messages[:index]), category_of(record, index)
        rows.append((int(mark, 16), CATEGORIES.index(category), draw(seed, "bench", mark)))
        calls += [(number, *identity(tool)) for tool in gold_tools(record, index)]
    return RowKeys(*(np.array(table, np.uint64).reshape(-1, 3) for table in (rows, calls)))


def sample(keys: Sequence[RowKeys], places: int, share: float, named: Sequence[str]) -> Sample:
    """Up to ``places`` distinct rows of each category, ``share`` of the calling ones held out."""
    marks, categories, lots = np.concatenate([each.rows for each in keys]).T
    calls = np.concatenate([each.calls for each in keys])
    starts = np.cumsum([0, *(len(each.rows) for each in keys)])[:-1]
    callers = calls[:, 0].astype(np.int64) + np.repeat(starts, [len(k.calls) for k in keys])
    _, firsts, same = np.unique(marks, return_index=True, return_inverse=True)
    first, order = firsts[same], np.argsort(lots, kind="stable")
    distinct = first == np.arange(len(first))
    members = [order[(distinct & (categories == c))[order]] for c in range(len(CATEGORIES))]

    held_calls = _calls_of(named, calls[:, 1:])
    wanted = round(share * sum(min(places, len(rows)) for rows in members[:_CALLING]))
    goal = wanted - len(np.unique(callers[held_calls & distinct[callers]]))
    if goal > 0 and (free := distinct[callers] & ~held_calls).any():
        needs = Needs(callers[free], calls[free, 1:], np.ones(int(free.sum()), bool))
        sizes, anyone = distinct.astype(np.int64), np.ones(len(first), bool)
        chosen = choose_held_out(needs, sizes, anyone, order, goal, goal // 2).keys
        held_calls |= np.isin(calls[:, 1:], np.fromiter(chosen, np.uint64)).any(axis=1)
    held_calls = _with_aliases(held_calls, calls[:, 1:])
    held = np.bincount(callers[held_calls], minlength=len(first)) > 0

    taken = np.zeros(len(first), bool)
    for rows in members:
        unseen, most = rows[held[rows]], max(1, int(places * max(share, _MOST_HELD)))
        taken[np.concatenate([unseen[:most], rows[~held[rows]], unseen[most:]])[:places]] = True
    held_keys = frozenset(calls[held_calls, 1:].ravel().tolist())
    return Sample(first, taken, held, held_keys, [len(rows) for rows in members])


def _calls_of(names: Sequence[str], identities: Keys) -> NDArray[np.bool_]:
    found = np.zeros(len(identities), bool)
    for name in names:
        if not (own := identities[:, 0] == np.uint64(identity(Tool(name))[0])).any():
            raise CallwrightError(
                f'No graded turn calls "{name}", so it cannot be held out. '
                "`callwright tools` lists the tools of a set."
            )
        found |= own
    return found


def _with_aliases(held: NDArray[np.bool_], identities: Keys) -> NDArray[np.bool_]:
    """Add the calls of tools that share a name, or a description and schema, with a held one."""
    while (wider := np.isin(identities, identities[held]).any(axis=1)).sum() > held.sum():
        held = np.asarray(wider)
    return held
