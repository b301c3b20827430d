"""What can go wrong, and how it is worded."""

import difflib
import errno
from collections.abc import Iterable
from importlib import import_module
from typing import Any

_REMEDIES = {
    errno.EACCES: "Check its permissions, or name another place.",
    errno.EPERM: "Check its permissions, or name another place.",
    errno.EROFS: "Name a place that can be written.",
    errno.ENOENT: "Check the path.",
    errno.ELOOP: "Check where its links lead.",
    errno.EEXIST: "Move it, or name another place.",
    errno.ENOTDIR: "A part of the path is a file. Name another place.",
    errno.EISDIR: "Name a file.",
    errno.ENAMETOOLONG: "Use a shorter name.",
    errno.ENOSPC: "Free some space, or point the output and TMPDIR at another disk.",
    errno.EDQUOT: "Free some space, or point the output and TMPDIR at another disk.",
    errno.EMFILE: "Raise the limit on open files, or lower --workers and --concurrency.",
}


class CallwrightError(Exception):
    """The job cannot run. The message says where, what, and what to do next."""


class RowError(Exception):
    """One row cannot be used; the others go on.

    ``reason`` is a stable snake_case word that rows are counted under, and ``path`` is the place
    inside the row, such as ``messages[1].tool_calls[0]``.
    """

    def __init__(self, reason: str, message: str, path: str = "") -> None:
        super().__init__(reason, message, path)
        self.reason = reason
        self.message = message
        self.path = path

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class InputWarning(UserWarning):
    """Something about the input that the user should know, such as a file passed over."""


class RejectedRowWarning(InputWarning):
    """``read`` passed over a row that it could not read."""


def require(module: str, extra: str, purpose: str) -> Any:
    """Import an optional module, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise CallwrightError(
            f"{purpose} needs {module.partition('.')[0]}, which is not installed. "
            f'Install it with: pip install "callwright[{extra}]"'
        ) from error


def explain(error: OSError) -> str:
    """The file, the system's complaint, and what to do about it."""
    where = f"{error.filename}: " if error.filename else ""
    remedy = _REMEDIES.get(error.errno or 0, "")
    return f"{where}{str(error.strerror or error).rstrip('.')}. {remedy}".rstrip()


def first_line(error: object) -> str:
    """Another library's complaint, short enough to stand inside a sentence."""
    return str(error).strip().partition("\n")[0].rstrip(".")


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to the right one, or lists the choices."""
    choices = sorted(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(choices)}."
