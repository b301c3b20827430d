"""Outputs that appear whole or not at all, and never take the place of an input."""

import gzip
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any, cast

import msgspec

from callwright.errors import CallwrightError
from callwright.files.paths import PathLike, stem

STDOUT = "-"

_NOT_JSON = (".csv", ".tsv", ".xlsx", ".arrow", ".parquet")


def guard_inputs(output: PathLike, inputs: Iterable[Path]) -> None:
    """Refuse an output that is, or holds, one of the inputs."""
    target = Path(output)
    if os.fspath(output) == STDOUT or not target.exists():
        return
    for path in inputs:
        if path.exists() and (target.samefile(path) or target.resolve() in path.resolve().parents):
            raise CallwrightError(
                f"{output}: writing here would replace the input {path}. Choose another output."
            )


@contextmanager
def scratch(parent: PathLike | None = None) -> Iterator[Path]:
    """A temporary folder for shards. ``TMPDIR`` says where."""
    with tempfile.TemporaryDirectory(
        prefix="callwright-", dir=parent, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


@contextmanager
def whole_file(
    output: PathLike, inputs: Iterable[Path] = (), *, parquet: bool = False
) -> Iterator[IO[bytes]]:
    """Open a file that appears when the block ends well.

    ``-`` is stdout. A name that ends in ``.gz``, ``.zst``, ``.bz2`` or ``.xz`` is compressed. One
    that promises a table is refused, unless ``parquet`` says that Parquet is what will be written.
    """
    if os.fspath(output) == STDOUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    guard_inputs(output, inputs)
    path = Path(output)
    if path.suffix.lower() in _NOT_JSON and not parquet:
        raise CallwrightError(
            f"{output}: this output is not written as {path.suffix}. Name a .jsonl file; "
            "`callwright convert` can then write its records as .parquet."
        )
    if path.is_dir():
        raise CallwrightError(f"{output} is a folder. Name a file, such as {path / 'rows.jsonl'}.")
    if path.exists() and not path.is_file():  # a pipe or a device, which cannot be swapped
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_of(path)
    try:
        with draft.open("wb") as file, _packing(file, Path(output).suffix.lower()) as out:
            yield out
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_folder(output: PathLike, marker: str, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Give a folder to fill, which takes the place of ``output`` when the block ends well.

    An existing ``output`` must be empty or an earlier output, known by the file ``marker``. Files
    that the user added to an earlier output are kept.
    """
    guard_inputs(output, inputs)
    path = Path(output).resolve()
    if path.exists() and not path.is_dir():
        raise CallwrightError(f"{output} is a file. Name a folder.")
    if path.exists() and any(path.iterdir()) and not (path / marker).exists():
        raise CallwrightError(
            f"{output} holds files that are not an earlier output. Name a new or empty folder."
        )
    if path == Path.cwd() or path in Path.cwd().parents:
        raise CallwrightError(f"{output} holds the working directory. Name a folder inside it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_of(path)
    draft.mkdir()
    try:
        yield draft
        _swap(draft, path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def sibling(output: PathLike, ending: str) -> Path:
    """``out.jsonl`` and ``rejects.jsonl`` give ``out.rejects.jsonl``."""
    if os.fspath(output) == STDOUT or Path(output).is_char_device() or Path(output).is_fifo():
        return Path(f"callwright.{ending}")
    path = Path(output).absolute() if Path(output).name in ("", "..") else Path(output)
    return path.with_name(f"{stem(path)}.{ending}")


def append_files(parts: Iterable[Path], out: IO[bytes]) -> None:
    for part in parts:
        with part.open("rb") as file:
            shutil.copyfileobj(file, out, 1 << 20)


def pretty_json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def _packing(file: IO[bytes], suffix: str) -> AbstractContextManager[IO[bytes]]:
    if suffix == ".gz":
        return cast(IO[bytes], gzip.GzipFile("", "wb", 6, file, mtime=0))
    if suffix in (".zst", ".zstd"):
        import zstandard

        writer = zstandard.ZstdCompressor(write_checksum=True).stream_writer(file, closefd=False)
        return io.BufferedWriter(cast(io.RawIOBase, writer))  # which adds writelines
    if suffix in (".bz2", ".xz"):
        return cast(
            IO[bytes], import_module("bz2" if suffix == ".bz2" else "lzma").open(file, "wb")
        )
    return nullcontext(file)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")


def _swap(draft: Path, path: Path) -> None:
    if not path.exists():
        draft.rename(path)
        return
    earlier = draft.with_suffix(".earlier")
    path.rename(earlier)
    try:
        draft.rename(path)
    except BaseException:
        with suppress(OSError):
            earlier.rename(path)
        raise
    for kept in earlier.iterdir():
        if not os.path.lexists(path / kept.name):
            kept.rename(path / kept.name)
    shutil.rmtree(earlier)
