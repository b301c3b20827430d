"""Finding the tools that share words with a request."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from callwright.derive.english import FUNCTION_WORDS, split_words
from callwright.record import Tool, opened

_WEIGHT = 10
"""Of a word with a meaning of its own. A function word weighs 1."""
_COMMON = 0.04
_JITTER = 0.15


class Catalogue:
    """An index of the words of up to 65,536 tools."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        held: list[int] = []
        lengths = []
        for tool in tools:
            own = set(_described(tool))
            held += map(numbers.__getitem__, own)
            lengths.append(len(own))
        numbered = np.array(held, np.intp)
        holders = np.repeat(np.arange(len(tools), dtype=np.uint16), lengths)[np.argsort(numbered)]
        lists = zip(numbers, np.split(holders, np.cumsum(np.bincount(numbered))), strict=False)
        # A common word has a row of flags, one for each tool. A rare one lists its holders.
        self._rows: dict[str, bytes] = {}
        self._holders: dict[str, bytes] = {}
        for word, some in lists:
            if word in FUNCTION_WORDS or len(some) > _COMMON * len(tools):
                row = np.zeros(len(tools), np.uint8)
                row[some] = 1
                self._rows[word] = row.tobytes()
            else:
                self._holders[word] = some.tobytes()
        brevity = np.minimum(1, np.median(lengths or 1) / np.maximum(lengths, 1)) ** 0.4
        self._brevity = (brevity * 2**12).round().astype(np.int32)

    def closest(self, asked: set[str], most: int, rng: random.Random) -> Iterator[Tool]:
        """The tools that have the most of these words, roughly closest first.

        A long description shares words with everything, and one tool that kept turning up in
        refusals would itself be a give-away. So length is discounted, and near ties are shuffled.
        """
        scores = self._overlaps(asked) * self._brevity
        least = np.partition(scores, -most)[-most] if len(scores) > most else 0
        (places,) = (scores >= least).nonzero()
        best = places[(-scores[places]).argsort(kind="stable")[:most]]
        noise = np.frombuffer(rng.randbytes(2 * len(best)), "<u2") * (_JITTER / 2**16)
        order = (scores[best] * (noise - 1)).argsort(kind="stable")
        return map(self._tools.__getitem__, best[order].tolist())

    def _overlaps(self, asked: set[str]) -> NDArray[np.int32]:
        """Each tool's ``overlap``."""
        holders = np.frombuffer(b"".join(filter(None, map(self._holders.get, asked))), np.uint16)
        shared = np.bincount(holders, minlength=len(self._tools)).astype(np.int32)
        shared += self._flagged(asked - FUNCTION_WORDS)
        shared *= _WEIGHT
        shared += self._flagged(asked & FUNCTION_WORDS)
        return shared

    def _flagged(self, asked: set[str]) -> NDArray[np.uint8]:
        rows = list(filter(None, map(self._rows.get, asked)))
        flags = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), len(self._tools))
        counts: NDArray[np.uint8] = np.add.reduce(flags, dtype=np.min_scalar_type(len(rows)))
        return counts


def overlap(asked: set[str], tool: Tool) -> int:
    """The weight of the words that a tool shares with a request."""
    shared = asked.intersection(_described(tool))
    return len(shared) + (_WEIGHT - 1) * len(shared - FUNCTION_WORDS)


def _described(tool: Tool) -> list[str]:
    tool = opened(tool)
    return split_words(" ".join((tool.name, tool.description, *tool.properties)))
