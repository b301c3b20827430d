"""What can go wrong, and how it is worded."""

import difflib
import errno
import shlex
import sys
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
            f'Install the "{extra}" extra with: {install_command(extra)}'
        ) from error


def install_command(extra: str) -> str:
    """A command that adds an extra's packages to the environment that is running.

    It names those packages and not Callwright, which is on no package index, so it works however
    Callwright was installed and cannot fetch a stranger's package of that name.
    """
    from importlib import metadata

    try:
        installed = metadata.distribution("callwright")
    except metadata.PackageNotFoundError:
        return f'pip install ".[{extra}]" in a clone of Callwright'
    requirements = (line.partition(";") for line in installed.requires or ())
    wanted = [name.strip() for name, _, marker in requirements if f"extra == '{extra}'" in marker]
    if (installed.read_text("INSTALLER") or "").strip() == "uv":
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *wanted])
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])


def explain(error: OSError) -> str:
    """The file, the system's complaint, and what to do about it."""
    where = f"{error.filename}: " if error.filename else ""
    remedy = _REMEDIES.get(error.errno or 0, "")
    return f"{where}{str(error.strerror or error).rstrip('.')}. {remedy}".rstrip()


def first_line(error: object) -> str:
    """Another library's complaint, short enough to stand inside a sentence."""
    return str(error).strip().partition("\n")[0].rstrip(".")


def clipped(text: str, most: int) -> str:
    """The text in at most that many characters, of which the last is an ellipsis if it was cut."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to the right one, or lists the choices."""
    choices = sorted(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(choices)}."
