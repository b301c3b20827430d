"""Data to stdout; summaries and progress to stderr."""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from callwright import progress
from callwright.counts import in_a_line

if TYPE_CHECKING:
    from callwright.models.endpoint import Usage

_REDRAW_SECONDS = 0.1
_CLEAR_LINE = "\r\x1b[K"
_USUAL_COLUMNS = 80
_WINDOWS_TERMINALS = ("WT_SESSION", "TERM_PROGRAM", "TERM")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from a dataset, with the characters that would drive a terminal spelled out."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def say(text: str = "") -> None:
    clear_progress()
    _tell(f"{printable(text)}\n")


def shown(name: str | os.PathLike[str]) -> str:
    """An input or output as a summary names it: a URL loses its password and signed query."""
    if "://" not in (text := os.fspath(name)):
        return text
    from callwright.files import remote

    return remote.shown(text)


def silence(stream: TextIO) -> None:
    """The reader has gone. Python would complain again when it flushes at exit."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def print_json(value: Any) -> None:
    """Print a result as one JSON object. Dataclasses and paths are allowed."""
    import msgspec

    clear_progress()
    print(msgspec.json.encode(value, enc_hook=path_text).decode())


def path_text(path: Path) -> str:
    """A path as valid text, whatever the locale made of its bytes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: the first to the left, the others to the right."""
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(len(row[i]) for row in cells) for i in range(len(header))]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if i else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def say_rejects(reasons: Mapping[str, int], file: Path | str | None) -> None:
    if reasons:
        say(f"Rejected {sum(reasons.values()):,} ({in_a_line(reasons)}); see {file}")


def say_counts(counts: Mapping[str, int], meanings: Mapping[str, str]) -> None:
    width = len(f"{max(counts.values()):,}")
    for name, count in counts.items():
        say(f"  {count:>{width},}  {name}: {meanings[name]}")


def spending(usage: "Usage") -> str:
    return (
        f"Sent {usage.requests:,} requests and reused {usage.cached:,} replies; "
        f"{usage.prompt_tokens:,} tokens in, {usage.completion_tokens:,} out."
    )


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draw the library's progress on one line, if someone is watching."""
    if not is_terminal(sys.stderr):
        yield
        return
    started, drawn = time.monotonic(), 0.0

    def draw(label: str, done: int, total: int | None) -> None:
        nonlocal drawn
        if done and time.monotonic() - drawn < _REDRAW_SECONDS:
            return
        drawn = time.monotonic()
        minutes, seconds = divmod(int(drawn - started), 60)
        count = f"{done:,}/{total:,}" if total else f"{done:,}" if done else ""
        line = f"{minutes}:{seconds:02} {label[:1].lower()}{label[1:]} {count}"
        # A line that wrapped could not be drawn over.
        fitted = printable(line).replace("\n", " ")[: _columns() - 1]
        _tell(f"{_CLEAR_LINE}{fitted}\r")

    try:
        with progress.listening(draw):
            yield
    finally:
        clear_progress()


def clear_progress() -> None:
    """Make way for data, which may go to the same screen."""
    if is_terminal(sys.stderr):
        _tell(_CLEAR_LINE)


def is_terminal(stream: TextIO) -> bool:
    """Whether the stream is a screen that obeys escape codes, as Windows's old console does not."""
    modern = sys.platform != "win32" or any(name in os.environ for name in _WINDOWS_TERMINALS)
    return modern and stream.isatty() and os.environ.get("TERM") != "dumb"


def _tell(text: str) -> None:
    """The work goes on, and keeps its exit status, when nobody reads the messages any more."""
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        silence(sys.stderr)


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or _USUAL_COLUMNS
    except OSError:
        return _USUAL_COLUMNS


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)
