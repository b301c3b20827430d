"""A rule and its findings. A rule's name, docstring and examples are all of its documentation."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

Severity = Literal["error", "warning", "info"]
"""An error is a row that cannot be read, or that would certainly teach something wrong."""


class Finding(Struct, frozen=True, gc=False):
    """One fault, at one place in one row."""

    code: str
    severity: Severity
    id: str | None
    """None for an unreadable row whose id is not known."""
    file: str
    line: int
    path: str
    """The place in the record, such as ``messages[1].tool_calls[0].arguments.unit``."""
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line} {self.path}".rstrip()
        return f"{place}: {self.code} {self.message}"


Hits = Iterable[tuple[str, str]]
"""What a check yields: for each fault, its path and a message."""

Subject = Literal[
    "reject",
    "tool",
    "set",
    "row",
    "calls",
    "repairs",
    "problems",
    "exchanges",
    "references",
    "catalog",
    "strays",
    "parallel",
    "replies",
    "no_calls",
    "mistake",
    "marked",
    "sensitive",
]
"""What a check is given: a ``Reject``, a ``Tool``, a ``WholeSet``, or else a ``Row``. Those after
``row`` name a part of the ``Row``, and the check is spared the rows in which it is empty."""


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    code: str
    severity: Severity
    on: Subject
    check: Callable[[Any], Iterable[Any]]
    bad: str
    """Rows that break the rule, in the notation of ``docs/reference/rules.md``."""
    good: str
    fix: Callable[[Any], Any] | None
    """Gives the fixed tool or record, or None where no repair is safe."""
    blocks: bool
    """Whether ``build`` rejects the row, as it does for every error."""

    @property
    def name(self) -> str:
        return self.check.__name__

    @property
    def summary(self) -> str:
        return _paragraphs(self.check)[0]

    @property
    def explanation(self) -> list[str]:
        return _paragraphs(self.check)[1:]

    @property
    def fix_summary(self) -> str | None:
        return None if self.fix is None else " ".join(_paragraphs(self.fix))


def rule(
    code: str,
    severity: Severity,
    *,
    on: Subject,
    bad: str,
    good: str,
    fix: Callable[[Any], Any] | None = None,
    blocks: bool = False,
) -> Callable[[Callable[[Any], Iterable[Any]]], Rule]:
    """Make a rule of a check. A code, once given out, keeps its meaning."""
    examples = inspect.cleandoc(bad), inspect.cleandoc(good)
    return lambda check: Rule(
        code, severity, on, check, *examples, fix, blocks or severity == "error"
    )


def _paragraphs(function: object) -> list[str]:
    text = (inspect.getdoc(function) or "").replace("``", "`")
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]
