"""Temporary folders, file locks and the cache. A run removes a folder that a killed run left."""

import atexit
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from callwright.errors import CallwrightError

_PREFIX = "callwright-"
_LOCK = ".lock"
# Made once the lock is held: only a folder with this file, and a free lock, is known to be dead.
_CLAIMED = ".claimed"
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_current: ContextVar[Path | None] = ContextVar("scratch", default=None)


class DiskFullError(CallwrightError):
    """There is no room for the output or the shards."""


class LockedError(Exception):
    """Another run holds the lock."""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file ``path`` and remove it afterwards, or raise ``LockedError``.

    The lock is freed however the process ends.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(path, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise LockedError from None
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()  # before the release, or it could be the next holder's file
        lock.release()


@contextmanager
def scratch(parent: str | os.PathLike[str] | None = None) -> Iterator[Path]:
    """A private folder for shards, in ``parent`` or else where ``TMPDIR`` says."""
    home = Path(parent or tempfile.gettempdir()).absolute()
    with needing_room(home):
        home.mkdir(parents=True, exist_ok=True)
        _sweep(home)
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=home))
        try:
            with locked(folder / _LOCK):
                (folder / _CLAIMED).touch()
                (folder / "s").mkdir()
                yield folder / "s"
                shutil.rmtree(folder / "s", ignore_errors=True)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def copying_into(folder: Path) -> Iterator[None]:
    """Inside the block, streams and URLs are copied to ``folder``."""
    token = _current.set(folder)
    try:
        yield
    finally:
        _current.reset(token)


def copies_folder() -> Path:
    """Where copies go. Outside ``copying_into``, they last as long as the process."""
    return _current.get() or _lasting_folder()


@contextmanager
def needing_room(place: Path) -> Iterator[None]:
    """Say which folders a full disk may concern; the system's own error names none."""
    try:
        yield
    except OSError as error:
        if error.errno not in _FULL:
            raise
        shards = _current.get() or Path(tempfile.gettempdir())
        shards = next((p.parent for p in shards.parents if p.name.startswith(_PREFIX)), shards)
        places = " or ".join(dict.fromkeys(map(str, (place, shards))))
        raise DiskFullError(
            f"{os.strerror(error.errno)}, in {places}. No output was written or changed. "
            "Make room, or move the output, or move the shards with TMPDIR or --work-dir."
        ) from error


@cache
def _lasting_folder() -> Path:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(scratch())


def _sweep(home: Path) -> None:
    for folder in home.glob(f"{_PREFIX}*"):
        with suppress(OSError, LockedError):
            if is_own(folder) and (folder / _CLAIMED).exists():
                with locked(folder / _LOCK):
                    shutil.rmtree(folder, ignore_errors=True)


def is_own(folder: Path) -> bool:
    """Whether a folder is this user's, and no link to another place."""
    mine = not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
    return mine and not folder.is_symlink()


def cache_folder() -> Path:
    """Where this user's runs keep what should outlast them. It may not exist yet."""
    if chosen := os.environ.get("CALLWRIGHT_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "callwright"
