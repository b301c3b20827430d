"""Rows from JSON that is not one to a line: arrays, objects in a row, and wrappers."""

import re
import warnings
from collections.abc import Generator, Iterator

from callwright.errors import InputWarning, RowError
from callwright.files.boundaries import (
    KEY,
    SCALAR,
    UNFINISHED,
    Brackets,
    broken_end,
    closes_early,
    members,
    swallows_rows,
    valid_end,
)
from callwright.files.limits import KEPT_BYTES, MOST_ROW_BYTES, too_large
from callwright.files.rows import RawRow
from callwright.files.streams import Text

WRAPPER_KEYS = (
    "data",
    "rows",
    "records",
    "examples",
    "samples",
    "items",
    "entries",
    "instances",
    "dataset",
    "results",
    "predictions",
    "train",
    "validation",
    "val",
    "dev",
    "test",
)
# An object with one of these is itself a row or a document, whatever else it holds.
_OWN_KEYS = frozenset(
    b"messages conversations conversation contents query question input prompt chat steps traj "
    b"simulations parameters inputSchema openapi swagger".split()
)
_WRAPPERS = frozenset(key.encode() for key in WRAPPER_KEYS)

_BETWEEN = re.compile(rb"(?:[\s,\x00\x1a\x1e]++|\xef\xbb\xbf)*+")
_STRAY_LINE = re.compile(rb".[^\n]*+")
_ROWS_START = re.compile(rb"\[\s*[{\]]")
_LOOKAHEAD = 1 << 16
_MARGIN = 128  # kept behind the cursor, to see a row's indent


def json_rows(text: Text, label: str) -> Iterator[RawRow]:
    """Each row, in bounded memory. A broken one is yielded too, and reading goes on after it."""
    cursor = _Cursor(text)
    if _is_wrapper(text.head):
        yield from _wrapped(cursor, label)
    while mark := cursor.next_mark():
        if mark == b"[":
            yield from _array(cursor)
        else:
            yield cursor.take(_STRAY_LINE)
    if text.damage and not cursor.ended_badly:
        yield RawRow(cursor.line, b"", text.damage)


def _array(cursor: "_Cursor") -> Generator[RawRow, None, None]:
    cursor.advance(cursor.at + 1)
    while (mark := cursor.next_mark()) and mark != b"]":
        yield cursor.take(SCALAR)
    yield from cursor.close("array")


def _wrapped(cursor: "_Cursor", label: str) -> Iterator[RawRow]:
    others = []
    cursor.next_mark()
    cursor.advance(cursor.at + 1)
    while (mark := cursor.next_mark()) and mark != b"}":
        if not (key := KEY.match(cursor.data, cursor.at)):
            yield cursor.take(SCALAR)
            continue
        cursor.advance(key.end())
        if key[1] in _WRAPPERS and _ROWS_START.match(cursor.data, cursor.at):
            yield from _array(cursor)
        elif cursor.next_mark():
            others.append(f'"{key[1].decode(errors="replace")}"')
            skipped = cursor.take(SCALAR, is_row=False)
            # A broken value may have swallowed rows, so it is accounted for like one.
            if skipped.data[:1] in b"{[" and not valid_end(skipped.data, 0):
                yield skipped
    yield from cursor.close("object")
    if others:
        message = f"{label}: passed over {', '.join(others[:8])}, beside the list of rows."
        warnings.warn(message, InputWarning, stacklevel=1)


def _is_wrapper(head: bytes) -> bool:
    """Whether the file is one object that lists its rows under a key such as ``data``."""
    if not head.startswith(b"{", at := _end_of(_BETWEEN, head, 0)):
        return False
    lists_rows = False
    for key, start, end in members(head, at):
        if key in _OWN_KEYS:
            return False
        lists_rows |= key in _WRAPPERS and _ROWS_START.match(head, start) is not None
        if end is None:
            return lists_rows
        at = end
    return lists_rows and not head[at:].strip(b" \t\r\n},")


def _end_of(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    return match.end() if (match := pattern.match(data, at)) else at


class _Cursor:
    """A place in the text, with as much of what follows as the current row needs."""

    def __init__(self, text: Text) -> None:
        self.data = b""
        self.at = 0
        self.line = 1
        self.ended_badly = False
        """Whether a faulty row has already accounted for the end of the file."""
        self._text = text
        self._blocks = iter(text)
        self._model = b""

    def advance(self, to: int) -> None:
        self.line += self.data.count(b"\n", self.at, to)
        self.at = to

    def next_mark(self) -> bytes:
        """Move past spaces and commas. Gives the byte there, or nothing at the end."""
        while True:
            self.advance(_end_of(_BETWEEN, self.data, self.at))
            if len(self.data) - self.at >= _LOOKAHEAD or not self._fill():
                return self.data[self.at : self.at + 1]

    def close(self, what: str) -> Iterator[RawRow]:
        """Move past a closing bracket, or account for its absence."""
        if self.at < len(self.data):
            self.advance(self.at + 1)
        elif not self.ended_badly:
            self.ended_badly = True
            message = f"the file is cut off: its JSON {what} never closes, so rows may be missing"
            yield RawRow(self.line, b"", self._text.damage or RowError("cut_off", message))

    def take(self, scalar: re.Pattern[bytes], *, is_row: bool = True) -> RawRow:
        """The value here, or what ``scalar`` matches if it is no object or array."""
        if self.data[self.at] not in b"{[":
            while (end := _end_of(scalar, self.data, self.at)) == len(self.data) and self._fill():
                pass
            return self._row(end)
        while True:
            sound = valid_end(self.data, self.at)
            if sound and len(self.data) - sound < _LOOKAHEAD and self._fill():
                continue  # what follows a row shows whether it has really ended
            if sound and is_row and self._is_false_end(sound):
                sound = None
            if sound:
                row = self._row(sound)
                self._model = row.data
                return row
            if sound != UNFINISHED and (broken := broken_end(self.data, self.at, self._model)):
                return self._row(broken, broken=True)
            if not self._fill():
                return self._last_resort()

    def _is_false_end(self, end: int) -> bool:
        # A row cut inside a list is closed, soundly, by a wrapper's last two brackets.
        at_the_end = len(self.data) - end <= 2 and self.data[self.at : end].endswith(b"]}")
        return closes_early(self.data, end) or (
            at_the_end and swallows_rows(self.data, self.at, end)
        )

    def _last_resort(self) -> RawRow:
        """The row here has run to the end of the file, or to the size limit."""
        if end := broken_end(self.data, self.at, self._model):
            return self._row(end, broken=True)
        if len(self.data) - self.at > MOST_ROW_BYTES:
            return self._skip()
        self.ended_badly = True
        row = self._row(len(self.data))
        return RawRow(row.line, row.data, self._text.damage or row.fault)

    def _skip(self) -> RawRow:
        row = RawRow(self.line, self.data[self.at : self.at + KEPT_BYTES], too_large())
        brackets = Brackets()
        while (end := brackets.close(memoryview(self.data)[self.at :])) is None:
            self.advance(len(self.data))
            if not self._fill():
                self.ended_badly = True
                message = f"{too_large()}, and runs to the end of the file"
                return RawRow(row.line, row.data, RowError("too_large", message))
        self.advance(self.at + end)
        return row

    def _row(self, end: int, *, broken: bool = False) -> RawRow:
        if end - self.at > MOST_ROW_BYTES:
            row = RawRow(self.line, self.data[self.at : self.at + KEPT_BYTES], too_large())
        else:
            data = self.data[self.at : end]
            row = RawRow(self.line, data.rstrip(b", \t\r\n") if broken else data)
        self.advance(end)
        return row

    def _fill(self) -> bool:
        """Double what lies ahead, unless the text has ended or that is over the limit already."""
        ahead = len(self.data) - self.at
        if ahead > MOST_ROW_BYTES:
            return False
        more, size = [], 0
        for block in self._blocks:
            more.append(block)
            size += len(block)
            if size > min(ahead, MOST_ROW_BYTES - ahead):
                break
        if size:
            kept = max(0, self.at - _MARGIN)
            self.data, self.at = b"".join([memoryview(self.data)[kept:], *more]), self.at - kept
        return size > 0
