"""Rows from JSON that is not one to a line: arrays, objects in a row, and wrappers.

``json.JSONDecoder.raw_decode`` says where each row ends. The rest of this module is what no
parser does: going on after a broken row, and passing over a huge one in bounded memory.
"""

import io
import json
import re
import warnings
from collections.abc import Generator, Iterator
from itertools import islice

import msgspec

from callwright.errors import InputWarning, RowError
from callwright.files.rows import KEPT_BYTES, MOST_ROW_BYTES, RawRow, too_large
from callwright.files.streams import Text

WRAPPER_KEYS = (
    *("data", "rows", "records", "examples", "samples", "items", "entries", "instances"),
    *("dataset", "results", "predictions", "runs", "traces"),
    *("train", "validation", "val", "dev", "test"),
)
# An object with one of these is itself a row or a document, whatever else it holds.
_OWN_KEYS = frozenset(
    b"messages conversations conversation contents query question input prompt chat steps traj "
    b"simulations parameters inputSchema openapi swagger request trace observations spans "
    b"resourceSpans batches choices".split()
)
# An API's page of results has these beside its rows.
_PAGING_KEYS = frozenset(
    b"total limit offset errors meta cursors has_more first_id last_id object".split()
)
_WRAPPERS = frozenset(key.encode() for key in WRAPPER_KEYS)

_BETWEEN = re.compile(rb"(?:[\s,\x00\x1a\x1e]++|\xef\xbb\xbf)*+")
_STRAY_LINE = re.compile(rb".[^\n]*+")
_ROWS_START = re.compile(rb"\[\s*[{\]]")
_LISTS_ROWS = re.compile(rb'"(?:%b)"\s*:\s*\[\s*[{\]]' % b"|".join(sorted(_WRAPPERS)))
_IN_QUOTES = rb'(?:[^"\\\n]++|\\.)*+'
_KEY = re.compile(rb'"(%b)"\s*:\s*' % _IN_QUOTES)
_MEMBER = re.compile(rb"\s*+,?\s*+" + _KEY.pattern)
_SCALAR = re.compile(rb'"%b"|.[^,\]{}\n]*+' % _IN_QUOTES)
_AFTER_A_ROW = re.compile(rb"\s*,?\s*(?:\{|\]|\Z)")
_SEAM = re.compile(
    rb'\}[\s,]{0,80}\{\s{0,80}"\w{1,80}"'
)  # a row's end, to the next one's first key
_MOST_KEYS = 32
_LONGEST_INDENT = 64
_FIRST_STEP = 1 << 13
_LONGEST_STEP = 1 << 16  # larger arrays fall out of the processor's cache
_MOST_DECODED = 1 << 22  # a larger value could take gigabytes as Python objects
_LONGEST_WORD = len("-Infinity")
_UNFINISHED = 0
_LOOKAHEAD = 1 << 16
_MARGIN = 128  # kept behind the cursor, to see a row's indent

# Only the end of a value is wanted, so its objects and numbers are not built.
_raw_decode = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len).raw_decode
_skim = msgspec.json.Decoder(msgspec.Raw).decode
_skim_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def json_rows(text: Text, label: str) -> Iterator[RawRow]:
    """Each row, in bounded memory. A broken one is yielded too, and reading goes on after it."""
    if text.is_whole and _is_one_row(text.head):
        yield RawRow(1, text.head)  # a folder may hold many thousands of such files
        return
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
        yield cursor.take(_SCALAR)
    yield from cursor.close("array")


def _wrapped(cursor: "_Cursor", label: str) -> Iterator[RawRow]:
    others = []
    cursor.next_mark()
    cursor.advance(cursor.at + 1)
    while (mark := cursor.next_mark()) and mark != b"}":
        if not (key := _KEY.match(cursor.data, cursor.at)):
            yield cursor.take(_SCALAR)
            continue
        cursor.advance(key.end())
        if key[1] in _WRAPPERS and _ROWS_START.match(cursor.data, cursor.at):
            yield from _array(cursor)
        elif cursor.next_mark():
            if key[1] not in _PAGING_KEYS:
                others.append(f'"{key[1].decode(errors="replace")}"')
            skipped = cursor.take(_SCALAR, is_row=False)
            # A broken value may have swallowed rows, so it is accounted for like one.
            if skipped.data[:1] in b"{[" and not valid_end(skipped.data, 0):
                yield skipped
    yield from cursor.close("object")
    if others:
        message = f"{label}: passed over {', '.join(others[:8])}, beside the list of rows."
        warnings.warn(message, InputWarning, stacklevel=1)


def _is_one_row(data: bytes) -> bool:
    """Whether this is one sound object, with no key that could list rows."""
    try:
        return data.startswith(b"{") and _skim_object(data).keys().isdisjoint(WRAPPER_KEYS)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def _is_wrapper(head: bytes) -> bool:
    """Whether the file is one object that lists its rows under a key such as ``data``."""
    at = _end_of(_BETWEEN, head, 0)
    if not head.startswith(b"{", at) or not _LISTS_ROWS.search(head):
        return False
    lists_rows = False
    for key, start, end in _members(head, at):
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
        self._blocks = _with_unix_lines(text)
        self._model = b""
        self._seam: re.Match[bytes] | None = None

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
            sound = self._end_like_the_last() or valid_end(self.data, self.at)
            if sound and len(self.data) - sound < _LOOKAHEAD and self._fill():
                continue  # what follows a row shows whether it has really ended
            if sound and is_row and self._is_false_end(sound):
                sound = None
            if sound:
                row = self._row(sound)
                self._model, self._seam = row.data, _SEAM.match(self.data, sound - 1)
                return row
            if sound != _UNFINISHED and (broken := _broken_end(self.data, self.at, self._model)):
                return self._row(broken, broken=True)
            if not self._fill():
                return self._last_resort()

    def _end_like_the_last(self) -> int | None:
        """Checking a likely end takes msgspec a fifth of the time that finding it takes json."""
        reach = self.at + _FIRST_STEP + 4 * len(self._model)
        end = self.data.find(self._seam[0], self.at, reach) + 1 if self._seam else 0
        return end if end and _is_sound(memoryview(self.data)[self.at : end]) else None

    def _is_false_end(self, end: int) -> bool:
        """Whether the value here, which reads as sound up to ``end``, is really a broken row."""
        # A row cut inside a list is closed, soundly, by a wrapper's last two brackets.
        if len(self.data) - end <= 2 and self.data[self.at : end].endswith(b"]}"):
            next_row = _next_by_indent(self.data, self.at)
            return next_row == self.data.find(b"\n", self.at, end) > self.at + 2
        return _MEMBER.match(self.data, end) is not None  # its last bracket was a stray one

    def _last_resort(self) -> RawRow:
        """The row here has run to the end of the file, or to the size limit."""
        if end := _broken_end(self.data, self.at, self._model):
            return self._row(end, broken=True)
        if len(self.data) - self.at > MOST_ROW_BYTES:
            return self._skip()
        self.ended_badly = True
        row = self._row(len(self.data))
        return RawRow(row.line, row.data, self._text.damage or row.fault)

    def _skip(self) -> RawRow:
        row = RawRow(self.line, self.data[self.at : self.at + KEPT_BYTES], too_large())
        brackets = _Brackets()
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


def _with_unix_lines(text: Text) -> Iterator[bytes]:
    translate = io.IncrementalNewlineDecoder(None, translate=True).decode
    return (translate(block.decode("latin-1")).encode("latin-1") for block in text)


def valid_end(data: bytes, start: int) -> int | None:
    """The end of the object or array at ``start``.

    0 means that it is sound as far as the data goes, and None that it is broken.
    """
    size = _FIRST_STEP
    while size <= _MOST_DECODED:
        window = data[start : start + size].decode("latin-1")  # one character for each byte
        try:
            # A string may not hold the NUL, so one that runs out fails there, not where it opens.
            return start + _raw_decode(window + "\0")[1]
        except json.JSONDecodeError as error:
            if error.pos < len(window) - _LONGEST_WORD:
                return None
        except RecursionError:
            return None
        if len(window) < size:
            return _UNFINISHED
        size *= 8
    if (end := _Brackets().close(rest := memoryview(data)[start:])) is None:
        return _UNFINISHED
    return start + end if _is_sound(rest[:end]) else None


def _is_sound(data: bytes | memoryview) -> bool:
    try:
        _skim(data)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _members(data: bytes, start: int) -> Iterator[tuple[bytes, int, int | None]]:
    """Each key of the object at ``start``, and its value's start and end, up to any fault."""
    at: int | None = start + 1
    while at and (key := _MEMBER.match(data, at)):
        if data.startswith((b"{", b"["), key.end()):
            at = valid_end(data, key.end()) or None
        else:
            at = scalar.end() if (scalar := _SCALAR.match(data, key.end())) else None
        yield key[1], key.end(), at


def _keys_at(data: bytes, start: int) -> list[bytes]:
    return [key for key, _, _ in islice(_members(data, start), _MOST_KEYS)]


def _broken_end(data: bytes, start: int, model: bytes) -> int | None:
    """Where a broken row most likely ends. ``model`` is the last sound row, if there was one.

    Its brackets may still balance. If not, the next row is known by its indent or by its keys.
    """
    by_indent = _next_by_indent(data, start)
    end = _Brackets().close(memoryview(data)[start:by_indent])
    paired = end and data[start + end - 1] == data[start] + 2  # "{" and "}", or "[" and "]"
    if end and paired and _AFTER_A_ROW.match(data, start + end):
        return start + end
    return by_indent or _next_by_keys(data, start, model)


class _Brackets:
    """Counts the brackets outside strings in a value that may arrive in pieces."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = False
        self._escaped = False

    def close(self, data: memoryview) -> int | None:
        """The offset after the bracket that closes the value, if ``data`` holds it."""
        at, step = 0, _FIRST_STEP
        while at < len(data):
            if (end := self._close(bytes(data[at : at + step]))) is not None:
                return at + end
            at, step = at + step, min(2 * step, _LONGEST_STEP)
        return None

    def _close(self, piece: bytes) -> int | None:
        import numpy as np

        if self._escaped:
            piece = b"_" + piece[1:]
        piece = piece.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        self._escaped = piece.endswith(b"\\")
        codes = np.frombuffer(piece, np.uint8)
        folded = codes | 0x20  # "[" becomes "{", and "]" becomes "}"
        places = np.flatnonzero((codes == ord('"')) | (folded == ord("{")) | (folded == ord("}")))
        if not len(places):
            return None
        marks = folded[places]
        quoted = np.logical_xor.accumulate(marks == ord('"')) ^ self._in_string
        steps = ((marks == ord("{")).astype(np.int8) - (marks == ord("}"))) * ~quoted
        depths = np.cumsum(steps, dtype=np.int32)
        if len(closed := np.flatnonzero(depths <= -self._depth)):
            return int(places[closed[0]]) + 1
        self._depth, self._in_string = self._depth + int(depths[-1]), bool(quoted[-1])
        return None


def _next_by_indent(data: bytes, start: int) -> int | None:
    before = data[max(0, start - _LONGEST_INDENT) : start]
    _, newline, indent = before.rpartition(b"\n")
    if (start and not newline) or indent.strip():
        return None
    found = data.find(b"\n" + indent + b"{", start)
    return None if found < 0 else found


def _next_by_keys(data: bytes, start: int, model: bytes) -> int | None:
    """The next sound object that opens like a row and has most of a row's keys."""
    own, usual = _keys_at(data, start), _keys_at(model, 0)
    firsts = b"|".join(map(re.escape, sorted({*own[:1], *usual[:1]})))
    opening = rb'\{\s*"' + (rb'(?:%b)"' % firsts if firsts else b"")
    followed = re.compile(rb"\s*,?\s*%b|\s*\]?\s*\Z" % opening)
    known = set(usual or own)
    for match in re.compile(opening).finditer(data, start + 1):
        if not (end := valid_end(data, match.start())):
            continue
        alike = 2 * len(known.intersection(_keys_at(data, match.start()))) > len(known)
        if alike if len(known) > 1 else followed.match(data, end):
            return match.start()
    return None
