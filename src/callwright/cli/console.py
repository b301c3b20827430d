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

if TYPE_CHECKING:
    from callwright.models.endpoint import Usage

_LOG_SECONDS = 60
_TIME_LEFT = "[{elapsed}, {remaining} left, {rate_fmt}{postfix}]"
_UNWRAPPED = 10_000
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
    from rich.console import Console
    from rich.table import Column, Table

    columns = (
        Column(_cell(name), justify="right" if n else "left") for n, name in enumerate(header)
    )
    grid = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*map(_cell, row))
    lines = Console(width=_UNWRAPPED, markup=False, emoji=False).render_lines(grid, pad=False)
    return "\n".join("".join(piece.text for piece in line).rstrip() for line in lines)


def say_rejects(reasons: Mapping[str, int], file: Path | str | None) -> None:
    if reasons:
        say(f"Rejected {sum(reasons.values()):,}; see {file}")
        say_causes(reasons)


def say_causes(reasons: Mapping[str, int], lead: str = "") -> None:
    from callwright.auditing.reasons import causes

    for cause in causes(reasons):
        say(f"  {lead}{cause}")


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
    """Show the library's progress, with its rate and the time left."""
    try:
        with progress.listening(_display.draw if is_terminal(sys.stderr) else _display.log):
            yield
    finally:
        _display.close()


def clear_progress() -> None:
    """Make way for data, which may go to the same screen."""
    if _display.bar is not None:
        _display.bar.clear()


class _Step:
    def __init__(self, label: str, done: int, now: float) -> None:
        self.label = label
        self.first = self.done = done
        self.started = self.logged = now
        self.is_midway = False

    def goes_on_with(self, label: str, done: int) -> bool:
        return label == self.label and done >= self.done


class _Display:
    """The current step: a bar on a terminal, or a plain line a minute in a log.

    A step that another interrupts, as validation does training, keeps its clock.
    """

    def __init__(self) -> None:
        self.bar: Any = None
        self._step: _Step | None = None
        self._interrupted: _Step | None = None

    def draw(self, label: str, done: int, total: int | None, note: str) -> None:
        now, drawn = time.monotonic(), self._step
        if (step := self._step_of(label, done, total, now)) is not drawn:
            from tqdm import tqdm

            self._close_bar()
            self.bar = tqdm(
                desc=_one_line(label),
                initial=step.first,
                total=total,
                leave=False,
                dynamic_ncols=True,
                miniters=0,
                smoothing=0,
                disable=False,
                bar_format=_layout(done, total),
            )
            self.bar.start_t -= now - step.started
        self.bar.total, self.bar.bar_format = total, _layout(done, total)
        self.bar.set_postfix_str(_one_line(note), refresh=False)
        self.bar.update(done - self.bar.n)

    def log(self, label: str, done: int, total: int | None, note: str) -> None:
        now = time.monotonic()
        step = self._step_of(label, done, total, now)
        if now - step.logged < _LOG_SECONDS:
            return
        from tqdm import tqdm

        step.logged = now
        layout = _layout(done, total).replace("|{bar}|", "")
        parts = {"prefix": label, "postfix": note, "initial": step.first, "bar_format": layout}
        say(tqdm.format_meter(done, total, now - step.started, **parts))

    def close(self) -> None:
        self._close_bar()
        self._step = self._interrupted = None

    def _close_bar(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None

    def _step_of(self, label: str, done: int, total: int | None, now: float) -> _Step:
        step = self._step
        if step is None or not step.goes_on_with(label, done):
            step, self._interrupted = self._interrupted, step
            if step is None or not (step.is_midway and step.goes_on_with(label, done)):
                step = _Step(label, done, now)
        step.done, step.is_midway = done, 0 < done < (total or 0)
        self._step = step
        return step


_display = _Display()


def _layout(done: int, total: int | None) -> str:
    if total:
        return "{desc}: {percentage:.0f}%|{bar}| {n:,}/{total:,} " + _TIME_LEFT
    return "{desc}: {n:,} [{elapsed}, {rate_fmt}{postfix}]" if done else "{desc}"


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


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


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else printable(str(value))
