"""MinHash signatures, and the pairs of texts that they show to be alike."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from callwright.seeding import draw
from callwright.text.shingles import Shingles

Signatures = NDArray[np.uint16]
Pairs = tuple[NDArray[np.int64], NDArray[np.int64]]

HASHES = 64
_FACTORS = np.array([draw(0, "minhash", i) & 0xFFFFFFFF | 1 for i in range(HASHES)], np.uint32)
_COMPARED_AT_ONCE = 1 << 16
# Below this similarity, bands of four hashes would miss more than one pair in a hundred.
_LEAST_FOR_WIDE_BANDS = 0.55


def signatures(runs: Shingles, count: int) -> Signatures:
    """A row of 128 bytes for each of ``count`` texts; zeros for a text without runs."""
    out = np.zeros((count, HASHES), np.uint16)
    starts = np.flatnonzero(np.diff(runs.owners, prepend=-1))
    values = (runs.hashes >> np.uint64(32)).astype(np.uint32)
    owners = runs.owners[starts]
    for column, factor in enumerate(_FACTORS):
        out[owners, column] = np.minimum.reduceat(values * factor, starts)
    return out


def similar_pairs(signed: Signatures, least: float) -> Pairs:
    """Pairs (earlier, later) that agree in a share ``least`` of their hashes, by the later."""
    count, found = max(len(signed), 1), np.empty(0, np.int64)
    for band in range(band_count(least)):
        earlier, later = pairs_in_band(signed, least, band, found)
        found = np.concatenate([found, later * count + earlier])
    later, earlier = np.divmod(np.sort(found), count)
    return earlier, later


def band_count(least: float) -> int:
    return HASHES // (4 if least >= _LEAST_FOR_WIDE_BANDS else 2)


def pairs_in_band(signed: Signatures, least: float, band: int, known: ArrayLike = ()) -> Pairs:
    """Those of ``similar_pairs`` that this band brings together, less the ``known`` codes.

    Among rows that share the band, each is compared with the first and with the one before it, so
    the work stays linear however many rows are alike.
    """
    count = max(len(signed), 1)
    keys = np.ascontiguousarray(signed.view(f"u{2 * HASHES // band_count(least)}")[:, band])
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    follows = np.flatnonzero((keys[1:] == keys[:-1]) & (keys[1:] != 0)) + 1
    partners = order[np.concatenate([follows - 1, np.searchsorted(keys, keys[follows])])]
    codes = np.setdiff1d(np.tile(order[follows], 2) * count + partners, known)
    later, earlier = np.divmod(codes, count)
    alike = np.empty(len(codes), bool)
    for start in range(0, len(codes), _COMPARED_AT_ONCE):
        some = slice(start, start + _COMPARED_AT_ONCE)
        alike[some] = (signed[earlier[some]] == signed[later[some]]).sum(axis=1) >= least * HASHES
    return earlier[alike], later[alike]
