"""Counts the rows that were attempted and not made."""

from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from callwright.dataset.ids import id_hash
from callwright.dataset.parts import Part
from callwright.errors import RowError
from callwright.record import Record

NotMade = defaultdict[str, Counter[str]]
"""By kind, then by reason."""


def nothing_yet() -> NotMade:
    return defaultdict(Counter)


def save_ids(parts: Sequence[Part], path: Path) -> Path:
    """Store the parts' ids where each worker can look them up."""
    np.save(path, np.sort(np.concatenate([part.id_hashes for part in parts])))
    return path


def check_new(rows: Sequence[Record], ids: Path) -> None:
    """The input may be an earlier build, which holds these very rows."""
    taken = _load_ids(ids)
    for row in rows:
        key = id_hash(row.id)
        if (at := bisect_left(taken, key)) < len(taken) and taken[at] == key:
            raise RowError("already_in_the_input", f"the input has a row {row.id}")


@lru_cache(maxsize=1)
def _load_ids(path: Path) -> Sequence[int]:
    return array("Q", np.load(path).tobytes())
