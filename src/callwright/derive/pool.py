"""The distractor pool: what one split offers to the rows derived in it.

That is its tools, requests and argument values, and its part of the bank. Nothing crosses splits,
so a derived row cannot leak a test row or a held-out tool into training.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from callwright.derive import bank
from callwright.derive.decision_point import DecisionPoint, request_points
from callwright.derive.english.words import wordset
from callwright.derive.grounding import arguments_of, spans_of
from callwright.derive.similarity import (
    NEAR_REQUEST,
    Need,
    bank_need,
    closest_first,
    forget_profiles,
    profile_of,
)
from callwright.errors import RowError
from callwright.record import Record, Tool, decode_sealed, opened
from callwright.text import name_words, words

T = TypeVar("T")

POOL_ROWS = 4000
_ROWS_IN_A_BLOCK = 500
_LONGEST_BORROWED = 400
_GENERAL_NAMES = wordset("name title type kind category value query text status")
"""What such a parameter holds depends on its tool."""


def pool_rows(split: str) -> int:
    """The most rows in a split's pool. A worker holds every split's pool at once."""
    return POOL_ROWS if split == "train" else POOL_ROWS // 4


@dataclass(frozen=True, slots=True)
class Candidate:
    """A request that may be put under another row's tools."""

    text: str
    need: Need
    action: str | None = None
    reply: str | None = None
    source: Record | None = None
    """The row that it comes from, unless it is the bank's."""


class Candidates(list[Candidate]):
    """Many of them, with the columns by which they are searched. It is not changed once made."""

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.array([len(each.text) for each in self])

    @cached_property
    def directions(self) -> NDArray[np.float32]:
        return np.array([each.need.direction for each in self])


class Slot(NamedTuple):
    """A value as a user wrote it, between these two words."""

    value: Any
    text: str
    before: str
    after: str


def slot_at(value: Any, text: str, start: int, end: int) -> Slot:
    before, after = words(text[max(0, start - 30) : start]), words(text[end : end + 30])
    return Slot(value, text[start:end], "".join(before[-1:]), "".join(after[:1]))


class _Block:
    """A few hundred rows, so that a search costs the same whatever the size of the pool."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records

    @cached_property
    def points(self) -> list[DecisionPoint]:
        """Each row's first request that calls answer, if it can be edited."""
        points = []
        for record in self._records:
            with suppress(RowError):
                first = request_points(record)[0]
                if first.task_start.request:
                    points.append(first)
        return points

    @cached_property
    def tools(self) -> tuple[list[Tool], NDArray[np.float32]]:
        distinct = {tool.digest: tool for record in self._records for tool in record.tools}
        tools = [tool for tool in distinct.values() if tool.description]
        return tools, np.array([profile_of(tool).vector for tool in tools])

    @cached_property
    def requests(self) -> dict[str | None, list[Candidate]]:
        """By language, the opening requests that need a tool and make sense anywhere."""
        found = defaultdict(list)
        for point in self.points:
            start = point.task_start
            if not start.is_opening or start.policy.has_role:
                continue
            if len(start.request) <= _LONGEST_BORROWED and point.need.needs_a_tool:
                borrowed = Candidate(start.request, point.need, source=point.record)
                found[start.language].append(borrowed)
        return found


class Pool:
    def __init__(self, records: Sequence[Record], split: str = "train") -> None:
        count = -(-len(records) // _ROWS_IN_A_BLOCK) or 1
        self._blocks = [_Block(records[n::count]) for n in range(count)]
        self._most_callers = max(8, 120 // count)
        self._records, self._split = records, split
        self._requests: dict[tuple[str, str], Candidates] = {}
        self._needs: dict[str, Need] = {}

    def similar_tools(self, need: Need, count: int, rng: random.Random) -> list[Tool]:
        """Other rows' tools, from those nearest the request's topic down."""
        tools, vectors = rng.choice(self._blocks).tools
        order = closest_first(vectors, need.direction, NEAR_REQUEST, count) if tools else []
        return [tools[index] for index in order]

    def random_tools(self, count: int, rng: random.Random) -> list[Tool]:
        return sample(rng.choice(self._blocks).tools[0], count, rng)

    def points(self, rng: random.Random) -> list[DecisionPoint]:
        return rng.choice(self._blocks).points

    def borrowed(self, language: str | None, rng: random.Random) -> Candidates:
        """Some other rows' requests."""
        number = rng.randrange(len(self._blocks))
        key = (language or "", f"block {number}")
        if key not in self._requests:
            self._requests[key] = self._noted(self._blocks[number].requests.get(language, []))
        return self._requests[key]

    def banked(self, language: str | None, type: str) -> Candidates:
        """The split's part of the bank's requests of one type."""
        if language is None:
            return Candidates()
        if (language, type) not in self._requests:
            own = [r for r in bank.requests(language, self._split) if r.type == type]
            if (language, type) == (bank.ENGLISH, "task"):
                own += bank.bare_tasks(self._split)
            found = [Candidate(r.text, bank_need(r), r.action, r.reply) for r in own]
            self._requests[language, type] = self._noted(found)
        return self._requests[language, type]

    def need_behind(self, request: str) -> Need:
        """What a request that came from ``borrowed`` or ``banked`` needs."""
        return self._needs[request]

    def _noted(self, candidates: list[Candidate]) -> Candidates:
        self._needs.update((each.text, each.need) for each in candidates)
        return Candidates(candidates)

    def served_by(self, tool: Tool) -> list[Need]:
        """The requests for which the split's own rows call this tool."""
        return [point.need for point in self._callers.get(tool.digest, ())]

    @cached_property
    def _callers(self) -> dict[int, list[DecisionPoint]]:
        callers: dict[int, list[DecisionPoint]] = defaultdict(list)
        for point in (point for block in self._blocks for point in block.points):
            names = {call.name for call in point.calls}
            for tool in point.tools:
                if tool.name in names and len(callers[tool.digest]) < self._most_callers:
                    callers[tool.digest].append(point)
        return callers

    def slots(self, tool: Tool, parameter: str) -> list[Slot]:
        """The values that users gave, word for word, to this parameter or to one just like it."""
        return self._slots.get(_slot_key(tool, parameter), [])

    @cached_property
    def _slots(self) -> dict[tuple[str, str], list[Slot]]:
        found: dict[tuple[str, str], dict[Slot, None]] = defaultdict(dict)
        for record in self._records:
            said = record.request
            for call in (call for call in record.gold_calls if isinstance(call.arguments, dict)):
                if (tool := record.tool(call.name)) is None:
                    continue
                for name, value in arguments_of(call).items():
                    if isinstance(value, (str, int, float)) and (spans := spans_of(value, said)):
                        found[_slot_key(opened(tool), name)][slot_at(value, said, *spans[0])] = None
        return {key: list(slots) for key, slots in found.items()}


def _slot_key(tool: Tool, parameter: str) -> tuple[str, str]:
    """Tools share the values of a parameter that has the same name, description and schema."""
    spec = tool.properties.get(parameter, {})
    is_shared = spec.get("description") and not _GENERAL_NAMES.intersection(name_words(parameter))
    return parameter, str(spec) if is_shared else tool.name


def sample(items: Sequence[T], most: int, rng: random.Random) -> list[T]:
    return rng.sample(items, min(most, len(items))) if len(items) > 1 else list(items[:most])


@lru_cache(maxsize=4)
def load_pool(path: Path) -> Pool:
    """The pool in a record file that is named after its split, built once in each worker."""
    with path.open("rb") as file:
        return Pool([decode_sealed(line) for line in file], path.name)


def forget_pools() -> None:
    """Once no more rows are derived, this frees a third of a worker's memory for the last steps."""
    load_pool.cache_clear()
    forget_profiles()
