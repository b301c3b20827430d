"""Writes a split in a seeded order, so that any stretch of the file is a fair sample of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap
from pathlib import Path

import numpy as np

from callwright.curate.linking import Indexes
from callwright.dataset.parts import Part, shuffled, whole_part
from callwright.files.limits import CHUNK_BYTES
from callwright.files.spans import read_lines

_GATHERED_BYTES = 4 * CHUNK_BYTES


def write_shuffled(parts: Sequence[Part], seed: int, path: Path) -> Iterator[Part]:
    """Yields each stretch of the file once it is written, for workers to check meanwhile."""
    path.write_bytes(b"")
    if not any(parts):
        return
    whole, homes, starts = _layout(parts, seed, path)
    files = [str(part.path) for part in parts]
    for batch in _runs(whole.starts, _GATHERED_BYTES):
        places = np.column_stack([homes[batch], starts[batch], whole.sizes[batch]])
        with path.open("ab", CHUNK_BYTES) as out:  # other nodes see only what has been closed
            out.writelines(read_lines(files, places))
        written = whole.only(batch)
        yield from map(written.only, _runs(written.starts, CHUNK_BYTES))


def _layout(parts: Sequence[Part], seed: int, path: Path) -> tuple[Part, Indexes, Indexes]:
    """The file as it will be, and for each of its rows the part that has it now, and where."""
    ids = np.concatenate([part.id_hashes for part in parts])
    order = shuffled(seed, ids)
    sizes = np.concatenate([part.sizes for part in parts])[order]
    lines = np.arange(1, len(ids) + 1)
    return (
        whole_part(path, path.name, lines, sizes, ids[order], Counter(), Counter()),
        np.repeat(np.arange(len(parts)), [len(part) for part in parts])[order],
        np.concatenate([part.starts for part in parts])[order],
    )


def _runs(starts: Indexes, size: int) -> Iterator[slice]:
    """The rows, cut into runs of about ``size`` bytes."""
    firsts = np.flatnonzero(np.diff(starts // size, prepend=-1)).tolist()
    return starmap(slice, pairwise([*firsts, len(starts)]))
