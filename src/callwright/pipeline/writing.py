"""Writes a split in a seeded order, so that any stretch of the file is a fair sample of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from callwright.curate.linking import Indexes
from callwright.dataset.parts import Part, read_lines, whole_part
from callwright.files.limits import CHUNK_BYTES
from callwright.seeding import lottery

_GATHERED_BYTES = 4 * CHUNK_BYTES


def write_shuffled(parts: Sequence[Part], seed: int, path: Path) -> Iterator[Part]:
    """Yields each stretch of the file once it is written, for workers to check meanwhile."""

    def column(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(part, name) for part in parts])

    with path.open("wb", CHUNK_BYTES) as out:
        if not any(parts):
            return
        order = np.argsort(lottery(seed, "order", column("id_hashes")), kind="stable")
        sizes, ids, starts = (column(name)[order] for name in ("sizes", "id_hashes", "starts"))
        homes = np.repeat(np.arange(len(parts)), [len(part) for part in parts])[order]
        whole = whole_part(
            path, path.name, np.arange(len(ids)) + 1, sizes, ids, Counter(), Counter()
        )
        files = [str(part.path) for part in parts]
        for batch in _runs(whole.starts, _GATHERED_BYTES):
            places = np.column_stack([homes[batch], starts[batch], sizes[batch]])
            out.writelines(read_lines(files, places))
            out.flush()
            for run in _runs(whole.starts[batch], CHUNK_BYTES):
                yield whole.only(batch[run])


def _runs(starts: Indexes, size: int) -> Iterator[Indexes]:
    """The indexes of rows, cut into runs of about ``size`` bytes."""
    firsts = np.flatnonzero(np.diff(starts // size, prepend=-1)).tolist()
    return (np.arange(first, after) for first, after in pairwise([*firsts, len(starts)]))
