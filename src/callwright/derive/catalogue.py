"""Finding the tools that share words with a request."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from callwright.derive.english import FUNCTION_WORDS, split_words
from callwright.record import Tool

_WEIGHT = 10
"""Of a word with a meaning of its own. A function word weighs 1."""
_JITTER = 0.15
_PLACE_BITS = 16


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
        ends = np.cumsum(np.bincount(numbered))
        self._holders = dict(zip(numbers, map(bytes, np.split(holders, ends)), strict=False))
        brevity = np.minimum(1, np.median(lengths or 1) / np.maximum(lengths, 1)) ** 0.4
        # The low bits of a score hold the tool's place, so that no two tie.
        self._brevity = (brevity * 2**12).round().astype(np.int64) << _PLACE_BITS
        self._places = np.arange(len(tools))

    def closest(self, asked: set[str], most: int, rng: random.Random) -> Iterator[Tool]:
        """The tools that have the most of these words, roughly closest first.

        A long description shares words with everything, and one tool that kept turning up in
        refusals would itself be a give-away. So length is discounted, and near ties are shuffled.
        """
        known = self._holders.keys() & asked
        meaningful = self._counts(known - FUNCTION_WORDS)
        shared = _WEIGHT * meaningful + self._counts(known & FUNCTION_WORDS)
        losses = self._places - shared * self._brevity
        if len(losses) > most:
            losses.partition(most)
        best = np.sort(losses[:most])
        noise = np.frombuffer(rng.randbytes(2 * len(best)), "<u2") * (_JITTER / 2**16)
        order = ((best >> _PLACE_BITS) * (1 - noise)).argsort(kind="stable")
        return map(self._tools.__getitem__, (best[order] % 2**_PLACE_BITS).tolist())

    def _counts(self, known: set[str]) -> NDArray[np.intp]:
        """How many of these words each tool has."""
        holders = np.frombuffer(b"".join(map(self._holders.__getitem__, known)), np.uint16)
        return np.bincount(holders, minlength=len(self._tools))


def overlap(asked: set[str], tool: Tool) -> int:
    """The weight of the words that a tool shares with a request."""
    shared = asked.intersection(_described(tool))
    return len(shared) + (_WEIGHT - 1) * len(shared - FUNCTION_WORDS)


def _described(tool: Tool) -> list[str]:
    return split_words(" ".join((tool.name, tool.description, *tool.properties)))
