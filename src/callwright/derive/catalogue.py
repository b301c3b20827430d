"""Finding the tools that share words with a request."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count

import numpy as np

from callwright.derive.english import FUNCTION_WORDS, split_words
from callwright.record import Tool

_WEIGHT = 10
"""Of a word with a meaning of its own. A function word weighs 1."""
_JITTER = 0.15
_COMMON = 1 / 32
"""A word in more of the tools than this has a row of weights, which adds up faster than a list."""


class Catalogue:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        held: list[int] = []
        lengths = []
        for tool in tools:
            own = set(_described(tool))
            held += map(numbers.__getitem__, own)
            lengths.append(len(own))
        holders = np.repeat(np.arange(len(tools)), lengths)[np.argsort(held)]
        ends = np.cumsum(np.bincount(np.array(held, np.intp))).tolist()
        self._rows, self._lists = {}, {}
        for word, start, end in zip(numbers, [0, *ends], ends, strict=False):
            if word in FUNCTION_WORDS or end - start > _COMMON * len(tools):
                self._rows[word] = np.zeros(len(tools), np.uint16)
                self._rows[word][holders[start:end]] = 1 if word in FUNCTION_WORDS else _WEIGHT
            else:
                self._lists[word] = holders[start:end]
        brevity = np.minimum(1, np.median(lengths or 1) / np.maximum(lengths, 1)) ** 0.4
        # The low bits of a score hold the tool's place, so that no two tie.
        self._brevity = (brevity * 2**12).round().astype(np.int64) << 32
        self._places = np.arange(len(tools))

    def closest(self, asked: Collection[str], most: int, rng: random.Random) -> Iterator[Tool]:
        """The tools that have the most of these words, roughly closest first.

        A long description shares words with everything, and one tool that kept turning up in
        refusals would itself be a give-away. So length is discounted, and near ties are shuffled.
        """
        shared = np.zeros(len(self._tools), np.uint16)
        for word in self._rows.keys() & asked:
            shared += self._rows[word]
        if lists := [self._lists[word] for word in self._lists.keys() & asked]:
            np.add.at(shared, np.concatenate(lists), np.uint16(_WEIGHT))
        losses = self._places - shared * self._brevity
        if len(losses) > most:
            losses.partition(most)
        best = np.sort(losses[:most])
        noise = np.frombuffer(rng.randbytes(2 * len(best)), "<u2") * (_JITTER / 2**16)
        order = np.argsort((best >> 32) * (1 - noise), kind="stable")
        return map(self._tools.__getitem__, (best[order] & 0xFFFFFFFF).tolist())


def overlap(asked: set[str], tool: Tool) -> int:
    """The weight of the words that a tool shares with a request."""
    shared = asked.intersection(_described(tool))
    return len(shared) + (_WEIGHT - 1) * len(shared - FUNCTION_WORDS)


def _described(tool: Tool) -> list[str]:
    return split_words(" ".join((tool.name, tool.description, *tool.properties)))
