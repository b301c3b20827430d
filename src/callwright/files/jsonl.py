"""JSON Lines: cut at line ends here, and split into rows by whoever reads the chunk."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from callwright.files.json_stream import valid_end
from callwright.files.rows import KEPT_BYTES, MOST_ROW_BYTES, Chunk, RawRow, too_large
from callwright.files.streams import BOM, Text

# Files joined with `cat` leave two rows on one line, a byte-order mark in the middle, or both.
_GLUE = re.compile(rb"\}(?:\xef\xbb\xbf)?\{")
_GLUE_STARTS = [int.from_bytes(pair, "little") for pair in (b"}{", b"}\xef")]
_SECOND_ROW = re.compile(rb"\s*+(?:\xef\xbb\xbf)?\{")
_BLANK = b" \t\r\n\x0b\x0c\x00\x1a"


@dataclass(frozen=True, slots=True)
class LineBlock:
    """Whole lines."""

    data: bytes
    first_line: int
    start: int
    """How many bytes of text come before."""

    def __iter__(self) -> Iterator[RawRow]:
        return _rows(self.data, self.first_line)


@dataclass(frozen=True, slots=True)
class LineSpan:
    """Whole lines of a plain file, which the worker reads for itself."""

    path: Path
    start: int
    size: int
    first_line: int

    def __iter__(self) -> Iterator[RawRow]:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return _rows(file.read(self.size), self.first_line)


def is_json_lines(head: bytes) -> bool:
    """Whether the first two lines each open an object, the second not inside the first."""
    first, _, rest = head.lstrip().partition(b"\n")
    opens = first.rstrip().endswith((b"{", b"[", b",", b":"))
    return first.startswith(b"{") and not opens and _SECOND_ROW.match(rest) is not None


def line_chunks(path: Path, text: Text) -> Iterator[Chunk]:
    for block in line_blocks(text):
        if isinstance(block, RawRow):
            yield [block]
        elif text.offset is None:
            yield block
        else:
            yield LineSpan(
                path.absolute(), text.offset + block.start, len(block.data), block.first_line
            )


def line_blocks(text: Text) -> Iterator[LineBlock | RawRow]:
    """The text cut at line ends. A line that is too long, or damaged, comes as a faulty row."""
    held: list[bytes] = []  # the start of a line whose end has not come yet
    size, start, line = 0, 0, 1
    for block in text:
        first_end = block.find(b"\n") + 1
        if size + (first_end or len(block)) > MOST_ROW_BYTES:
            held = [(held or [block])[0][:KEPT_BYTES]]
            if not first_end:
                size += len(block)
                continue
            yield RawRow(line, held[0], too_large())
            start, line = start + size + first_end, line + 1
            held, size, block = [], 0, block[first_end:]
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if end:
            data = b"".join([*held, memoryview(block)[:end]])
            yield LineBlock(data, line, start)
            start, line = start + len(data), line + _count_lines(data)
            held, size = [], 0
        if end < len(block):
            held.append(block[end:])
            size += len(block) - end
    if size > MOST_ROW_BYTES:
        yield RawRow(line, held[0], too_large())
        held = []
    if text.damage:
        yield RawRow(line, b"".join(held), text.damage)
    elif held:
        yield LineBlock(b"".join(held), line, start)


def _count_lines(data: bytes) -> int:
    import numpy as np  # ten times as fast as bytes.count, in the one process that reads it all

    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _may_be_glued(data: bytes) -> bool:
    import numpy as np

    pairs = (np.frombuffer(data, "<u2", (len(data) - at) // 2, at) for at in (0, 1)[: len(data)])
    starts = _GLUE_STARTS if BOM[:1] in data else _GLUE_STARTS[:1]
    return any((some == glue).any() for some in pairs for glue in starts)


def _rows(data: bytes, first_line: int) -> Iterator[RawRow]:
    glued = _may_be_glued(data) and _GLUE.search(data) is not None
    for number, line in enumerate(io.BytesIO(data), first_line):
        if not line.startswith(b"{") and not (line := line.removeprefix(BOM)).strip(_BLANK):
            continue
        at = 0
        while glued and (end := valid_end(line, at)) and (glue := _GLUE.match(line, end - 1)):
            yield RawRow(number, line[at:end])
            at = glue.end() - 1
        yield RawRow(number, line[at:])
