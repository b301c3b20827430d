"""Joins the start of one request to the end of another, with the arguments of each part.

"A table for two | at noon" and "A table for six | outside" give "A table for two outside". Both are
cut after their value for the same parameter.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from callwright.derive.english.words import terms
from callwright.derive.grounding import Span, written
from callwright.derive.pool import Slot, slot_at
from callwright.derive.similarity import profile_of
from callwright.record import Json, Tool

NUMBER = re.compile(r"\d+(?:\.\d+)?")
_REVERSES = re.compile(r"\b(?:not|no|never|without|except|out|off)\b|n['’]t\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Cut:
    """A request that gives all its arguments word for word, cut after the value of ``name``."""

    request: str
    arguments: Json
    spans: dict[str, Span]
    name: str

    @property
    def at(self) -> int:
        return self.spans[self.name][1]

    @property
    def head(self) -> str:
        return self.request[: self.at]

    @property
    def tail(self) -> str:
        return self.request[self.at :]

    @property
    def head_arguments(self) -> Json:
        return {k: v for k, v in self.arguments.items() if self.spans[k][0] < self.at}

    @property
    def tail_arguments(self) -> Json:
        return {k: v for k, v in self.arguments.items() if self.spans[k][0] >= self.at}

    @property
    def opening(self) -> str:
        """What comes before its first value."""
        return self.request[: min(self.spans.values())[0]]

    @property
    def slot(self) -> Slot:
        return slot_at(self.arguments[self.name], self.request, *self.spans[self.name])

    def wording(self, part: str) -> frozenset[str]:
        """The terms of a part of the request, bar those of its values."""
        return terms(part) - terms(" ".join(map(str, self.arguments.values())))


def splice(first: Cut, second: Cut, tool: Tool) -> tuple[str, Json] | None:
    """The first's head with the second's tail, and their arguments, unless those are in doubt."""
    request, arguments = first.head + second.tail, first.head_arguments | second.tail_arguments
    is_new = arguments.keys() != first.arguments.keys()  # or else swapping values gives it
    is_sound = (
        first.head_arguments.keys().isdisjoint(second.tail_arguments)
        and arguments.keys() >= set(tool.required)
        and _reads_on(first, second)
        and _keeps_the_task(first, request, tool)
        and _tail_means_the_same(first, second)
        and _keeps_ranges(second.arguments, arguments)
    )
    return (request, arguments) if is_new and is_sound else None


def _reads_on(first: Cut, second: Cut) -> bool:
    """Whether the two values have a neighbour in common, and the tail brings no stray words."""
    one, other = first.slot, second.slot
    has_neighbour = one.before == other.before or (bool(one.after) and one.after == other.after)
    is_stray = not second.tail_arguments and not terms(second.tail) <= terms(first.request)
    return has_neighbour and not is_stray


def _keeps_the_task(first: Cut, request: str, tool: Tool) -> bool:
    """Whether the words that are cut off are too few to have said what the user wants."""
    lost = first.wording(first.tail) - terms(request)
    return len(lost) <= 1 and lost.isdisjoint(profile_of(tool).terms)


def _tail_means_the_same(first: Cut, second: Cut) -> bool:
    """A head can decide what its tail gives, as "dim" or "raise" does for "by 20"."""
    if bool(_REVERSES.search(first.head)) != bool(_REVERSES.search(second.head)):
        return False
    if second.tail_arguments.keys() <= first.arguments.keys():
        return True
    says_as_much = second.wording(second.head) <= terms(first.head + second.tail)
    return says_as_much and terms(first.opening) <= terms(second.request)


def _keeps_ranges(old: Json, new: Json) -> bool:
    shared = [name for name in old if name in new]
    return number_order(old[name] for name in shared) == number_order(new[name] for name in shared)


def number_order(values: Iterable[object]) -> list[tuple[bool, bool]]:
    """How the numbers in the values compare, so that an end can be kept after its start."""
    found = (NUMBER.search(written(value) or "") for value in values)
    numbers = [float(match[0]) for match in found if match]
    return [(a < b, a > b) for a, b in combinations(numbers, 2)]
