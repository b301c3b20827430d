"""Runs of words as numbers, for many texts at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

_MIX = np.uint64(0x9E3779B97F4A7C15)


class Shingles(NamedTuple):
    """Each run's hash, and the index of the text that it is in, in the order of the texts."""

    hashes: NDArray[np.uint64]
    owners: NDArray[np.int64]

    def where(self, mask: NDArray[np.bool_]) -> "Shingles":
        return Shingles(self.hashes[mask], self.owners[mask])

    def distinct(self) -> "Shingles":
        """Each run once per text, ordered by hash."""
        order = np.argsort(self.hashes)  # several times as fast as a stable sort
        hashes = self.hashes[order]
        ranks = np.cumsum(np.diff(hashes, prepend=hashes[:1]) != 0)
        texts = int(self.owners.max(initial=0)) + 1
        owners = np.sort(ranks * texts + self.owners[order]) % texts
        new = np.ones(len(order), bool)
        new[1:] = (hashes[1:] != hashes[:-1]) | (owners[1:] != owners[:-1])
        return Shingles(hashes[new], owners[new])


def shingles(texts: Sequence[str], size: int) -> Shingles:
    """Every run of ``size`` words in texts as ``spaced`` gives them.

    A shorter text is one run, and an empty one has none.
    """
    lengths = np.array([text.count(" ") + 1 if text else 0 for text in texts], np.int64)
    encoded = " ".join(filter(None, texts)).encode().split(b" ")
    hashed = np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, int(lengths.sum()))
    owners = np.repeat(np.arange(len(texts)), lengths)
    left = np.cumsum(lengths)[owners] - np.arange(len(hashed))
    runs = hashed.copy()
    for ahead in range(1, size):
        runs *= _MIX
        runs[:-ahead] += hashed[ahead:] * (left[:-ahead] > ahead)
    return Shingles(runs, owners).where(left >= np.minimum(lengths, size)[owners])


def as_one_word(text: str) -> str:
    """What stands for a text that has no words, such as a row of marks."""
    return text.replace(" ", "_") or "_"


def jaccard(left: Sequence[str], right: Sequence[str], size: int) -> float:
    """The share of the two texts' runs of ``size`` words that both have."""
    first, second = _runs(left, size), _runs(right, size)
    both = len(first & second)
    return both / (len(first) + len(second) - both)


def _runs(text: Sequence[str], size: int) -> set[tuple[str, ...]]:
    return set(zip(*(text[start:] for start in range(size)), strict=False)) or {tuple(text)}
