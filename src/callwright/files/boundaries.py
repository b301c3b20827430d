"""Where a JSON value ends in a buffer, whether it is sound or broken."""

import re
from collections.abc import Iterator
from itertools import islice

import msgspec

_skim = msgspec.json.Decoder(msgspec.Raw).decode
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_IN_QUOTES = rb'(?:[^"\\\n]++|\\.)*+'
_MEMBER = re.compile(rb'\s*+,?\s*+"(%b)"\s*:\s*' % _IN_QUOTES)
_MOST_KEYS = 32
_AFTER_A_ROW = re.compile(rb"\s*,?\s*(?:\{|\]|\Z)")
_LONGEST_INDENT = 64
_FIRST_STEP = 1 << 13
_LONGEST_STEP = 1 << 16  # larger arrays fall out of the processor's cache

UNFINISHED = 0
KEY = re.compile(rb'"(%b)"\s*:\s*' % _IN_QUOTES)
SCALAR = re.compile(rb'"%b"|.[^,\]{}\n]*+' % _IN_QUOTES)


def valid_end(data: bytes, start: int) -> int | None:
    """The end of the object or array at ``start``.

    ``UNFINISHED`` means that it is sound as far as the data goes, and None that it is broken.
    """
    try:
        _skim(memoryview(data)[start:])
        stop = len(data)
    except msgspec.DecodeError as error:
        # msgspec skims ten times as fast as json.raw_decode, but gives the end only in its error.
        if not (trailing := _TRAILING.search(str(error))):
            # A number that stops at its sign, point or exponent is malformed at the last byte.
            ran_out = "truncated" in str(error) or f"(byte {len(data) - start})" in str(error)
            return UNFINISHED if ran_out else None
        stop = start + int(trailing[1]) - 1
    except RecursionError:
        return None
    return data.rfind(b"}" if data.startswith(b"{", start) else b"]", start, stop) + 1 or None


def members(data: bytes, start: int) -> Iterator[tuple[bytes, int, int | None]]:
    """Each key of the object at ``start``, and its value's start and end, up to any fault."""
    at: int | None = start + 1
    while at and (key := _MEMBER.match(data, at)):
        if data.startswith((b"{", b"["), key.end()):
            at = valid_end(data, key.end()) or None
        else:
            at = scalar.end() if (scalar := SCALAR.match(data, key.end())) else None
        yield key[1], key.end(), at


def keys_at(data: bytes, start: int) -> list[bytes]:
    return [key for key, _, _ in islice(members(data, start), _MOST_KEYS)]


def closes_early(data: bytes, end: int) -> bool:
    """Whether more members follow a row's last bracket, which must then be a stray one."""
    return _MEMBER.match(data, end) is not None


def swallows_rows(data: bytes, start: int, end: int) -> bool:
    """Whether a value that reads as sound began as a one-line row, and runs over further rows."""
    next_row = _next_by_indent(data, start)
    return next_row is not None and next_row == data.find(b"\n", start, end) > start + 2


def broken_end(data: bytes, start: int, model: bytes) -> int | None:
    """Where a broken row most likely ends. ``model`` is the last sound row, if there was one.

    Its brackets may still balance. If not, the next row is known by its indent or by its keys.
    """
    by_indent = _next_by_indent(data, start)
    end = Brackets().close(memoryview(data)[start:by_indent])
    paired = end and data[start + end - 1] == data[start] + 2  # "{" and "}", or "[" and "]"
    if end and paired and _AFTER_A_ROW.match(data, start + end):
        return start + end
    return by_indent or _next_by_keys(data, start, model)


class Brackets:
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
    own, usual = keys_at(data, start), keys_at(model, 0)
    firsts = b"|".join(map(re.escape, sorted({*own[:1], *usual[:1]})))
    opening = rb'\{\s*"' + (rb'(?:%b)"' % firsts if firsts else b"")
    followed = re.compile(rb"\s*,?\s*%b|\s*\]?\s*\Z" % opening)
    known = set(usual or own)
    for match in re.compile(opening).finditer(data, start + 1):
        if not (end := valid_end(data, match.start())):
            continue
        alike = 2 * len(known.intersection(keys_at(data, match.start()))) > len(known)
        if alike if len(known) > 1 else followed.match(data, end):
            return match.start()
    return None
