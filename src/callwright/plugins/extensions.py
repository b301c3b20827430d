"""The extension points, and how a user's function is called.

A function's docstring becomes its summary in listings and reports.
"""

import inspect
import random
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, ParamSpec, TypeVar, get_args

from callwright.auditing.rule import Severity
from callwright.errors import CallwrightError, RowError
from callwright.record import Json, Record, Tool

P = ParamSpec("P")
R = TypeVar("R")

Faults = Iterable[str | tuple[str, str]] | str | None

_FORMAT_NAME = r"[a-z][a-z0-9]*(-[a-z0-9]+)*"
_CHAT_KEYS = frozenset({"id", "messages", "tools", "parallel_tool_calls"})


@dataclass(frozen=True, eq=False)
class Extension(Generic[P, R]):
    """A declared function. It can still be called, as in a test."""

    point: Literal["rule", "reader", "writer", "kind"]
    name: str
    function: Callable[P, R]
    options: Json

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __str__(self) -> str:
        return f"{self.point} {self.name}"

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.function) or self.name

    @property
    def summary(self) -> str:
        return " ".join(self.doc.partition("\n\n")[0].split())


def rule(
    code: str,
    severity: Severity = "warning",
    *,
    on: Literal["record", "tool"] = "record",
    fix: Callable[[Any], Any] | None = None,
) -> Callable[[Callable[[Any], Faults]], Extension[[Any], Faults]]:
    """An audit rule: ``check(record)`` yields a message, or ``(path, message)``, for each fault.

    Args:
        code: The rule's code: capital letters and three digits.
        severity: ``"error"``, ``"warning"`` or ``"info"``. ``build`` rejects a row with an error.
        on: With ``"tool"``, the check is given each ``Tool`` instead of the ``Record``.
        fix: Is given the same value, and returns it fixed, or None where that is not safe.

    Example:
        >>> @rule("SHOP001", "error")
        ... def no_tools(record):
        ...     if not record.tools:
        ...         yield "the row offers no tool"
    """
    _named(code, r"[A-Z]+\d{3}", 'rule("SHOP001")')
    if severity not in get_args(Severity) or on not in ("record", "tool"):
        raise CallwrightError(
            f'{code}: severity is "error", "warning" or "info", and on is "record" or "tool".'
        )
    if fix and on == "tool" and severity != "error":
        raise CallwrightError(f'{code}: a rule on tools can have a fix only if it is an "error".')
    options = {"severity": severity, "on": on, "fix": fix}
    return lambda check: Extension("rule", code, check, options)


def reader(
    name: str, *, keys: Iterable[str] = ()
) -> Callable[[Callable[[Json], Record | Json]], Extension[[Json], Record | Json]]:
    """A format to read: ``read(row)`` returns a ``Record``, or a dict in any built-in format.

    Args:
        name: The name that ``--from`` takes.
        keys: A row that has all of these is detected. With none, the format must be asked for.

    Example:
        >>> @reader("shop-log", keys=["turns", "functions"])
        ... def read(row):
        ...     return {"messages": row["turns"], "tools": row["functions"]}
    """
    _named(name, _FORMAT_NAME, 'reader("shop-log")')
    marks = frozenset([keys] if isinstance(keys, str) else keys)
    if marks and marks <= _CHAT_KEYS:
        raise CallwrightError(
            f"{name}: every chat row has those keys. Add one that only your rows have, or give "
            f"none and pass --from {name}."
        )
    return lambda read: Extension("reader", name, read, {"keys": sorted(marks)})


def writer(name: str) -> Callable[[Callable[[Record], Json]], Extension[[Record], Json]]:
    """A format to write as JSON Lines: ``write(record)`` returns the row.

    Args:
        name: The name that ``--to`` takes.

    Example:
        >>> @writer("requests")
        ... def write(record):
        ...     return {"id": record.id, "text": record.request}
    """
    _named(name, _FORMAT_NAME, 'writer("shop-log")')
    return lambda write: Extension("writer", name, write, {})


_Make = Callable[[Record, random.Random], Record | None]


def kind(
    name: str, *, share: float = 0.02
) -> Callable[[_Make], Extension[[Record, random.Random], Record | None]]:
    """A kind of example: ``make(record, rng)`` returns a changed copy of a source row, or None.

    Args:
        name: The ``kind`` of its rows.
        share: Its fraction of the finished set, unless the recipe's ``[shares]`` gives another.

    Example:
        >>> @kind("reordered_tools")
        ... def reorder(record, rng):
        ...     return callwright.replace(record, tools=record.tools[::-1])
    """
    _named(name, r"[a-z][a-z0-9_]*", 'kind("lower_case")')
    if not 0 <= share < 1:
        raise CallwrightError(f"{name}: share is a fraction of the finished set, not {share}.")
    return lambda make: Extension("kind", name, make, {"share": share})


def _named(name: object, pattern: str, example: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(pattern, name, re.ASCII)):
        shown = getattr(name, "__name__", name)
        raise CallwrightError(f"{shown}: the decorator takes a name like that in @{example}.")


@dataclass(frozen=True, slots=True)
class Hook:
    """An extension, and the plugin that brought it."""

    plugin: str
    extension: Extension[..., Any]

    @contextmanager
    def or_reject(self) -> Iterator[None]:
        """For a reader or writer, whose failure costs one row. The reject says which."""
        try:
            yield
        except RowError:
            raise
        except (Exception, SystemExit) as error:
            raise RowError("plugin_failed", f"{self} failed: {self._cause(error)}") from error

    @contextmanager
    def or_stop(self, subject: Record | Tool, *passed: type[Exception]) -> Iterator[None]:
        """For a rule or kind, without which the job would not be the one that was asked for."""
        try:
            yield
        except passed:
            raise
        except (Exception, SystemExit) as error:
            message = f"{self} failed on {_place(subject)}: {self._cause(error)}"
            raise CallwrightError(message) from error

    def __str__(self) -> str:
        return f"plugin {self.plugin}: {self.extension}"

    def _cause(self, error: BaseException) -> str:
        file = getattr(getattr(self.extension.function, "__code__", None), "co_filename", None)
        own = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        return f"{type(error).__name__}: {error}{where}"


def _place(subject: Record | Tool) -> str:
    if isinstance(subject, Tool):
        return f'the tool "{subject.name}"'
    return f'row "{subject.id}" ({subject.origin.source}:{subject.origin.line})'
