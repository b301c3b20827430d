"""Writes a split in a seeded order, so that any stretch of the file is a fair sample of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from callwright.curate.linking import Indexes
from callwright.dataset.parts import Part, whole_part
from callwright.dataset.repeats import locate
from callwright.files.limits import CHUNK_BYTES
from callwright.seeding import lottery

_GATHERED_BYTES = 32 << 20


def write_shuffled(parts: Sequence[Part], seed: int, path: Path) -> Iterator[Part]:
    """Yields each stretch of the file once it is written, for workers to check meanwhile."""
    ids = np.concatenate([np.empty(0, np.uint64), *(part.id_hashes for part in parts)])
    sizes = np.concatenate([np.empty(0, np.int64), *(part.sizes for part in parts)])
    order = np.argsort(lottery(seed, "order", ids), kind="stable")
    numbers = np.arange(1, len(order) + 1)
    whole = whole_part(path, path.name, numbers, sizes[order], ids[order], Counter(), Counter())
    del ids, sizes
    with path.open("wb", CHUNK_BYTES) as out:
        for batch in _runs(whole.starts, _GATHERED_BYTES):
            out.writelines(_gathered(parts, order[batch]))
            out.flush()
            for run in _runs(whole.starts[batch], CHUNK_BYTES):
                yield whole.only(batch[run])


def _runs(starts: Indexes, size: int) -> Iterator[Indexes]:
    """The indexes of rows, cut into runs of about ``size`` bytes."""
    firsts = np.flatnonzero(np.diff(starts // size, prepend=-1)).tolist()
    return (np.arange(first, after) for first, after in pairwise([*firsts, len(starts)]))


def _gathered(parts: Sequence[Part], rows: Indexes) -> list[bytes]:
    """The lines of these rows, which are counted through all the parts. Each part is read once."""
    order = np.argsort(rows)
    homes, indexes = locate(rows[order], [len(part) for part in parts])
    lines: list[bytes] = []
    for run in _runs(homes, 1):
        lines += parts[homes[run[0]]].encoded(indexes[run].tolist())
    return [lines[place] for place in np.argsort(order).tolist()]
