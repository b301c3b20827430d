"""Calls a user's function, and says where it failed."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from callwright.errors import CallwrightError, RowError
from callwright.plugins.declaring import Extension
from callwright.record import Record, Tool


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
