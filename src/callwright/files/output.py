"""Outputs that appear whole or not at all, and never take the place of an input."""

import glob
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import msgspec
from xxhash import xxh3_64

from callwright.errors import CallwrightError
from callwright.files import remote
from callwright.files.paths import PathLike, stem
from callwright.files.scratch import (
    LockedError,
    copies_folder,
    is_own,
    locked,
    needing_room,
    scratch,
)
from callwright.files.streams import compressing

STDOUT = "-"

_NOT_JSON = (".csv", ".tsv", ".xlsx", ".arrow", ".parquet")


class _Batch(NamedTuple):
    """Files that appear together."""

    undo: ExitStack
    commits: dict[str, Callable[[], object]]
    """By target, so that a file which is written is not also removed."""


class Manifest(NamedTuple):
    """The JSON file by which an output folder is known to be ours, and unchanged."""

    name: str
    keys: tuple[str, ...]
    """Those that every release has written in it."""
    files: tuple[str, ...] = ()
    """The other files that the next output would replace."""
    is_original: Callable[[dict[str, Any], Path], bool] = lambda *_: True
    """Judges one of them, given the manifest, if that has no checksum for it."""


_batch: ContextVar[_Batch | None] = ContextVar("outputs", default=None)


def guard_inputs(output: PathLike, inputs: Iterable[Path]) -> None:
    """Refuse an output that is, or holds, one of the inputs."""
    if remote.is_url(output):
        remote.check_output(os.fspath(output), inputs)
        return
    target = Path(remote.local(output))
    if os.fspath(output) == STDOUT or not target.exists():
        return
    folder = target.resolve() if target.is_dir() else None
    for path in inputs:
        is_inside = folder is not None and path.resolve().is_relative_to(folder)
        if path.exists() and (is_inside or target.samefile(path)):
            raise CallwrightError(
                f"{output}: writing here would replace the input {path}. Choose another output."
            )


@contextmanager
def atomic_file(
    output: PathLike, inputs: Iterable[Path] = (), *, parquet: bool = False
) -> Iterator[IO[bytes]]:
    """Open a file that appears when the block ends well.

    One that is opened inside another's block appears only when that one ends well too.

    ``-`` is stdout. A name that ends in ``.gz``, ``.zst``, ``.bz2`` or ``.xz`` is compressed. One
    that promises a table is refused, unless ``parquet`` says that Parquet is what will be written.
    """
    if os.fspath(output) == STDOUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    url = os.fspath(output) if remote.is_url(output) else None
    path = Path(remote.name_of(url) if url else remote.local(output))
    if (suffix := path.suffix.lower()) in _NOT_JSON and not parquet:
        raise CallwrightError(
            f"{remote.shown(str(output))}: this output is not written as {path.suffix}. Name a "
            ".jsonl file; `callwright convert` can then write its records as .parquet."
        )
    guard_inputs(output, inputs)
    if not url and path.is_dir():
        raise CallwrightError(f"{output} is a folder. Name a file, such as {path / 'rows.jsonl'}.")
    if not url and path.exists() and not path.is_file():
        with path.open("wb") as stream:  # a pipe or a device, which cannot be swapped
            yield stream
        return
    with _together() as batch:
        if url:
            draft = batch.undo.enter_context(scratch(copies_folder())) / "draft"
            commit: Callable[[], object] = partial(remote.upload, draft, url)
        else:
            batch.undo.enter_context(output_lock(path := path.resolve(), output))
            draft = _draft_of(path)
            batch.undo.callback(draft.unlink, missing_ok=True)
            commit = partial(draft.replace, path)
        with needing_room(draft.parent), draft.open("wb") as file, compressing(file, suffix) as out:
            yield out
        batch.commits[url or str(path)] = commit


def keep_if_any(
    parts: Sequence[Path], output: Path | str, inputs: Sequence[Path]
) -> Path | str | None:
    """Join ``parts`` into ``output``. If all are empty, an earlier run's file there is removed."""
    if any(part.stat().st_size for part in parts):
        with atomic_file(output, inputs) as out:
            append_files(parts, out)
        return shown_place(output)
    try:
        guard_inputs(output, inputs)
    except CallwrightError:
        return None
    with _together() as batch:
        if remote.is_url(output):
            batch.commits.setdefault(str(output), partial(remote.remove, str(output)))
        elif (path := Path(output)).is_file():
            batch.commits.setdefault(str(path.resolve()), partial(path.unlink, missing_ok=True))
    return None


@contextmanager
def atomic_folder(
    output: PathLike, marker: str | Manifest, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Give a folder to fill, which takes the place of ``output`` when the block ends well.

    An existing ``output`` must be empty or an earlier output, known by the file ``marker``. Files
    that the user added to an earlier output are kept. With a ``Manifest``, a folder is refused
    unless each file that would be replaced is as it was written.
    """
    manifest = marker if isinstance(marker, Manifest) else None
    marker = marker.name if isinstance(marker, Manifest) else marker
    if remote.is_url(output):
        remote.check_output(os.fspath(output), inputs, marker)
        if manifest and (copy := _small_files(os.fspath(output), marker)):
            _check_ours(copy, manifest, remote.shown(os.fspath(output)))
        with scratch(copies_folder()) as draft:
            yield draft
            remote.upload_folder(draft, os.fspath(output), marker)
        return
    guard_inputs(output, inputs)
    path = Path(remote.local(output)).resolve()
    if path.exists() and not path.is_dir():
        raise CallwrightError(f"{output} is a file. Name a folder.")
    if path.exists() and any(path.iterdir()) and not (path / marker).exists():
        raise CallwrightError(
            f"{output} holds files that are not an earlier output. Name a new or empty folder."
        )
    if path == Path.cwd() or path in Path.cwd().parents:
        raise CallwrightError(f"{output} holds the working directory. Name a folder inside it.")
    with output_lock(path, output), needing_room(path.parent):
        if manifest and (path / marker).exists():
            _check_ours(path, manifest, str(output))
        draft = _draft_of(path)
        try:
            draft.mkdir()
            yield draft
            _swap(draft, path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def output_lock(path: Path, output: PathLike) -> Iterator[None]:
    """Be the only run that writes ``path``, and clear up after one that was killed."""
    with ExitStack() as stack:
        try:
            with needing_room(path.parent):
                path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(path.with_name(f".{path.name}.lock")))
        except LockedError:
            raise CallwrightError(
                f"{remote.shown(str(output))} is already being written, by another run or as "
                "another output of this one. Wait for it, or choose another output."
            ) from None
        except PermissionError as error:
            raise PermissionError(error.errno, error.strerror, str(output)) from None
        _recover(path)
        yield


def place(output: PathLike) -> Path | str:
    """A path, or a URL as it is."""
    return os.fspath(output) if remote.is_url(output) else Path(remote.local(output))


def shown_place(output: PathLike) -> Path | str:
    """``place`` for a result, in which a URL has no password."""
    return remote.shown(os.fspath(output)) if remote.is_url(output) else place(output)


def check_apart(rejects: PathLike, *outputs: PathLike) -> None:
    first, *rest = (
        each if isinstance(each, str) else each.resolve()
        for each in map(place, (rejects, *outputs))
    )
    if first in rest:
        name = remote.shown(str(rejects))
        raise CallwrightError(f"{name} is already an output. Name another rejects file.")


def sibling(output: PathLike, ending: str) -> Path | str:
    """``out.jsonl`` and ``rejects.jsonl`` give ``out.rejects.jsonl``. A URL stays a string."""
    if remote.is_url(output):
        url = os.fspath(output)
        return remote.renamed(url, f"{stem(Path(remote.name_of(url)))}.{ending}")
    path = Path(remote.local(output))
    if os.fspath(output) == STDOUT or path.is_char_device() or path.is_fifo():
        return Path(f"callwright.{ending}")
    path = path.absolute() if path.name in ("", "..") else path
    return path.with_name(f"{stem(path)}.{ending}")


def append_files(parts: Iterable[Path], out: IO[bytes]) -> None:
    for part in parts:
        with part.open("rb") as file:
            shutil.copyfileobj(file, out, 1 << 20)


def checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """What a manifest keeps under ``checksums``: the XXH3 of each file."""
    found = {}
    for name in names:
        with (folder / name).open("rb") as file:
            found[name] = hashlib.file_digest(file, cast(Any, xxh3_64)).hexdigest()
    return found


def count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(1 for _ in file)


def pretty_json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def _small_files(url: str, marker: str) -> Path | None:
    """A local folder with a remote one's manifest and card. Its data is not worth a download."""
    with suppress(CallwrightError):  # there is nothing there yet
        for copy, _ in remote.fetch(url, (marker, "README.md").__contains__).files:
            return copy.parent
    return None


def _check_ours(folder: Path, manifest: Manifest, shown: str) -> None:
    try:
        written = msgspec.json.decode((folder / manifest.name).read_bytes(), type=dict[str, Any])
        if absent := [key for key in manifest.keys if key not in written]:
            raise LookupError(absent)
        sums = written.get("checksums", {})
        changed = [
            name
            for name in manifest.files
            if (folder / name).exists()
            and not (
                checksums(folder, [name])[name] == sums[name]
                if name in sums
                else manifest.is_original(written, folder / name)
            )
        ]
    except (LookupError, TypeError, AttributeError, ValueError, IsADirectoryError, RecursionError):
        raise CallwrightError(
            f"{shown} holds files that are not an earlier output: its {manifest.name} is not one "
            "that this command wrote. Name a new or empty folder."
        ) from None
    if changed:
        raise CallwrightError(
            f"{shown}: {', '.join(changed)} changed after this folder was written, and the change "
            "would be lost. Rename or delete what you changed, or name another folder."
        )


@contextmanager
def _together() -> Iterator[_Batch]:
    if (outer := _batch.get()) is not None:
        yield outer
        return
    with ExitStack() as undo:
        token = _batch.set(batch := _Batch(undo, {}))
        try:
            yield batch
        finally:
            _batch.reset(token)
        # The outermost file is the main one, and an upload is what may yet fail.
        for commit in reversed(batch.commits.values()):
            commit()


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")


def _swap(draft: Path, path: Path) -> None:
    if not path.exists():
        draft.rename(path)
        return
    earlier = draft.with_suffix(".earlier")
    try:
        path.rename(earlier)
        draft.rename(path)
    finally:
        if earlier.exists():
            _settle(earlier, path)


def _settle(earlier: Path, path: Path) -> None:
    """Put an earlier output back, or if it has been replaced, the files that the user added."""
    if not path.exists():
        earlier.rename(path)
        return
    for kept in earlier.iterdir():
        if not os.path.lexists(path / kept.name):
            kept.rename(path / kept.name)
    shutil.rmtree(earlier)


def _recover(path: Path) -> None:
    for left in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.*"):
        ending = left.name[len(path.name) + 10 :]
        with suppress(OSError):
            if ending == ".earlier" and is_own(left):
                _settle(left, path)
            elif ending == ".partial":
                shutil.rmtree(left) if left.is_dir() else left.unlink()
