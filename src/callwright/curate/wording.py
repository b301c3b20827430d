"""Requests as arrays of numbered words, and the phrases that are commoner in one class of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from callwright.curate.linking import Indexes
from callwright.text import words

Labels = NDArray[np.bool_]

_PHRASES = 5
_LONGEST_PHRASE = 5
_LEAST_GAP = 0.1
_LEAST_RATIO = 3


@dataclass(frozen=True, slots=True)
class Phrase:
    text: str
    share: float
    """Of the rows that make no call."""
    calling_share: float


class Texts(NamedTuple):
    """Every word of some texts, in order."""

    numbers: Indexes
    """Each word's place in ``vocabulary``."""
    owners: Indexes
    vocabulary: list[str]

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        cut = list(map(words, texts))
        known: defaultdict[str, int] = defaultdict(count().__next__)
        numbers = np.fromiter(map(known.__getitem__, chain.from_iterable(cut)), np.int64)
        return cls(numbers, np.repeat(np.arange(len(cut)), list(map(len, cut))), list(known))

    def longer(self, starts: Indexes, codes: Indexes, size: int) -> tuple[Indexes, Indexes]:
        """Of the numbered runs of ``size`` words at ``starts``, those that go on by a word.

        They are numbered anew, with that word.
        """
        goes_on = np.append(self.owners, -1)[starts + size] == self.owners[starts]
        starts = starts[goes_on]
        joined = codes[goes_on] * len(self.vocabulary) + self.numbers[starts + size]
        return starts, np.unique(joined, return_inverse=True)[1]


def give_aways(texts: Texts, labels: Labels) -> list[Phrase]:
    """The phrases that are much commoner on one side, each found in rows of its own."""
    ranked = []
    for text, rows, shares in _common_phrases(texts, labels):
        gap = max(shares) - min(shares)
        if gap >= _LEAST_GAP and max(shares) >= _LEAST_RATIO * min(shares):
            rank = (shares[0] < shares[1], -round(gap, 2), -len(text.split()), text)
            ranked.append((rank, shares, rows))
    chosen: list[Phrase] = []
    covered = np.zeros(len(labels), bool)
    for (*_, text), (share, calling_share), rows in sorted(ranked, key=lambda each: each[0]):
        if 2 * covered[rows].sum() < len(rows):
            covered[rows] = True
            chosen.append(Phrase(text, round(share, 3), round(calling_share, 3)))
            if len(chosen) == _PHRASES:
                break
    return chosen


def _common_phrases(
    texts: Texts, labels: Labels
) -> Iterator[tuple[str, Indexes, tuple[float, float]]]:
    """Each phrase that could be a give-away, its rows, and its share of true and of false rows."""
    sides = np.array([labels.sum(), (~labels).sum()])
    starts, codes = np.arange(len(texts.numbers)), texts.numbers
    for size in range(1, _LONGEST_PHRASE + 1):
        if not len(starts):
            return
        cells, firsts = np.unique(codes * len(labels) + texts.owners[starts], return_index=True)
        found, rows = np.divmod(cells, len(labels))
        counts = np.bincount(2 * found + ~labels[rows], minlength=2 * found[-1] + 2).reshape(-1, 2)
        shares = counts / sides
        common = (counts.max(axis=1) > 2) & (shares.max(axis=1) >= _LEAST_GAP)
        for code in np.flatnonzero(common).tolist():
            first, end = np.searchsorted(found, (code, code + 1))
            run = texts.numbers[starts[firsts[first]] :][:size]
            share, other = shares[code].tolist()
            yield " ".join(texts.vocabulary[n] for n in run), rows[first:end], (share, other)
        # A phrase is no commoner than its beginning.
        starts, codes = texts.longer(starts[common[codes]], codes[common[codes]], size)
