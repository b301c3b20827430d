"""A file's text as blocks of UTF-8, whatever its compression and encoding."""

import codecs
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from callwright.errors import RowError
from callwright.files.rows import CHUNK_BYTES

BOM = codecs.BOM_UTF8

_FORMATS = {".gz": "gz", ".zst": "zst", ".zstd": "zst", ".bz2": "bz2", ".xz": "xz"}
_PZSTD = b"\x50\x2a\x4d\x18"  # a skippable frame, which xopen does not take for zstd
_SMALLEST_READ, _LARGEST_READ = 64, 1 << 16


class Text:
    """Iterate once for the blocks. They end early if the file is damaged; ``damage`` says why."""

    def __init__(self, file: BufferedReader) -> None:
        self.damage: RowError | None = None
        self.offset: int | None = None
        """Where the blocks start in the file, if they are its own bytes."""
        file.raw.name = ""  # type: ignore[attr-defined]  # so that xopen goes by the content
        format = "zst" if file.peek(4).startswith(_PZSTD) else None
        stream: Any = xopen(file, "rb", threads=0, format=format)
        if stream is file:
            # A read allocates all that it asks for, which would be most of a small file's cost.
            size = min(max(os.fstat(file.fileno()).st_size, _LARGEST_READ), CHUNK_BYTES)
            blocks = iter(lambda: file.read(size), b"")
        else:
            blocks = self._filled(_decompressed(stream))
        head = next(blocks, b"")
        # A rotated log may open with a run of zero bytes, which is no sign of UTF-32.
        encoding = json.detect_encoding(head) if any(head[:4]) else "utf-8"
        if not encoding.startswith("utf-8"):
            blocks = self._filled(_transcoded(chain([head], blocks), encoding))
            head = next(blocks, b"")
        elif stream is file:
            self.offset = len(BOM) * head.startswith(BOM)
        self.head = head.removeprefix(BOM)
        """The first block, to tell the container by."""
        self.is_whole = len(head) < CHUNK_BYTES and self.damage is None
        """Whether the first block is all of the text."""
        self._blocks = chain([self.head], blocks)

    def __iter__(self) -> Iterator[bytes]:
        return self._blocks

    def _filled(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """Join small pieces into full blocks, keeping all that came before any damage."""
        held, size = [], 0
        try:
            for piece in pieces:
                held.append(piece)
                size += len(piece)
                if size >= CHUNK_BYTES:
                    yield b"".join(held)
                    held, size = [], 0
        except RowError as damage:
            self.damage = self.damage or damage
        if size:
            yield b"".join(held)


def read_text(path: Path, most: int) -> bytes:
    """A whole file as UTF-8. Raises ``RowError`` if it is damaged, or larger than ``most``."""
    data = bytearray()
    with path.open("rb") as file:
        for block in (text := Text(file)):
            data += block
            if len(data) > most:
                raise RowError("too_large", f"the text is larger than {most >> 20} MiB")
    if text.damage:
        raise text.damage
    return bytes(data)


@contextmanager
def compressing(file: IO[bytes], suffix: str) -> Iterator[IO[bytes]]:
    """A stream into ``file`` that compresses as ``suffix`` says. ``file`` stays open."""
    if format := _FORMATS.get(suffix):
        with xopen(file, "wb", 6 if format == "gz" else None, threads=0, format=format) as out:
            yield out
    else:
        yield file


def _decompressed(stream: BufferedReader) -> Iterator[bytes]:
    # The read that meets damage gives nothing, so each is a small part of what came before it.
    done = 0
    try:
        while piece := stream.read1(min(max(done >> 6, _SMALLEST_READ), _LARGEST_READ)):
            done += len(piece)
            yield piece
    except EOFError:
        raise _cut_off("compressed") from None
    except Exception as error:  # each decompressor has a class of its own
        raise _corrupt("compressed", error) from None


def _cut_off(kind: str) -> RowError:
    return RowError("cut_off", f"the {kind} file is cut off here; any later rows are missing")


def _corrupt(kind: str, error: Exception) -> RowError:
    return RowError("bad_file", f"the {kind} file is damaged ({error}); reading stops here")


def _transcoded(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    # A lone surrogate passes through, so that it costs one row and not the rest of the file.
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    for block in blocks:
        try:
            yield decoder.decode(block).encode(errors="surrogatepass")
        except UnicodeDecodeError as error:
            yield error.object[: error.start].decode(encoding, "replace").encode()
            raise _corrupt(encoding, error) from None
    if decoder.getstate()[0].strip(b"\r\n"):
        raise _cut_off(encoding)
