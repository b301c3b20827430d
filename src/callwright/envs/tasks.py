"""Example tasks: ways to ask for a call, and the values that fill them."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from callwright.record import Json

SLOT = re.compile(r"\{(\w+)(?::(\w+))?\}")
SLOT_STYLES = ("money", "time")
ENGLISH = "en"

LANGUAGE_TAG = re.compile(r"<([a-z]{2,3}(?:-\w+)?)>\s*")


@dataclass(frozen=True, slots=True)
class Said:
    """A value that people put in other words: ``Said("express", {"en": "next-day"})``."""

    value: Any
    words: Mapping[str, str]
    """By language. A request is made only in the languages listed."""


@dataclass(frozen=True, slots=True)
class Step:
    """One call of a task."""

    tool: str
    fixed: Json = field(default_factory=dict)


def step(tool: Callable[..., Any], /, **fixed: Any) -> Step:
    """A call with arguments that no slot of the same name supplies.

    Args:
        tool: The function to call.
        **fixed: Each is an earlier output (``"$var1.order_id$"``), a slot of another name
            (``"{city}"``), or a constant that the wording implies.

    Example:
        >>> chain = [find_loan, step(renew_loan, loan_id="$var1.loan_id$")]
    """
    return Step(tool.__name__, fixed)


@dataclass(frozen=True, slots=True)
class Phrasing:
    """One way to ask, in which ``{name}`` is a value and ``[a|b]`` a choice of words."""

    text: str
    translations: Mapping[str, Sequence[str]]
    """The same request, by language."""

    @property
    def slots(self) -> frozenset[str]:
        return slots_of(self.text)


Called = Callable[..., Any] | Step


@dataclass(frozen=True, eq=False)
class Task:
    """Something that a person may ask of a world. An environment lists them in ``TASKS``.

    Attributes:
        calls: A tool, or a list of them in which later calls use the output of earlier ones.
        requests: Phrasings, as a list or one to a line. ``{name}`` is a slot, which fills the
            parameter of that name, and ``[a|b]`` is a choice of words. One led by ``<es>``
            translates the one before it.
        values: The choices for each slot, or a function from a state and a generator to one value
            each.
        obstacle: Changes a state so that the world refuses the call that has these arguments.

    Example:
        >>> def tides(port: str) -> str:
        ...     "The time of the next high tide at a port."
        ...     return "06:10"
        >>> task = Task(tides, "When is high [tide|water] at {port}?", {"port": ["Hull", "Cork"]})
        >>> task.name, sorted(task.phrasings[0].slots)
        ('tides', ['port'])
    """

    calls: Called | Sequence[Called]
    requests: str | Sequence[str]
    values: Mapping[str, Sequence[Any]] | Callable[[Any, random.Random], Json] | None = None
    obstacle: Callable[[Any, Json], object] | None = None

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        calls = self.calls if isinstance(self.calls, Sequence) else [self.calls]
        return tuple(call if isinstance(call, Step) else step(call) for call in calls)

    @cached_property
    def name(self) -> str:
        return ", ".join(step.tool for step in self.steps)

    @cached_property
    def phrasings(self) -> tuple[Phrasing, ...]:
        found: list[tuple[str, dict[str, list[str]]]] = []
        for line in lines(self.requests):
            if (tag := LANGUAGE_TAG.match(line)) and found:
                found[-1][1].setdefault(tag[1], []).append(line[tag.end() :])
            else:
                found.append((line, {}))
        return tuple(Phrasing(text, translations) for text, translations in found)


def lines(texts: str | Sequence[str]) -> tuple[str, ...]:
    """A list of texts, or the lines of one, without the blank ones."""
    parts = texts.split("\n") if isinstance(texts, str) else texts
    return tuple(part.strip() for part in parts if part.strip())


def slots_of(text: str) -> frozenset[str]:
    return frozenset(match[1] for match in SLOT.finditer(text))
