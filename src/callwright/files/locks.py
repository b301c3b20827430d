"""Locks that the system holds for a process, and so frees however the process ends."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_TAKEN = (errno.EAGAIN, errno.EACCES, errno.EDEADLK)


class LockedError(Exception):
    """Another run holds the lock."""


@contextmanager
def locked(path: Path) -> Iterator[bool]:
    """Hold the file ``path``, which is made here and removed afterwards, or raise ``LockedError``.

    Gives False on a file system that has no locks.
    """
    while True:
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "rb", buffering=0) as file:
            held = _take(file.fileno())
            if held and not _is_still_at(file.fileno(), path):
                continue  # its last holder removed it just now
            try:
                yield held
            finally:
                if sys.platform == "win32":  # which removes no open file
                    file.close()
                with suppress(OSError):
                    path.unlink()
            return


def _take(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _TAKEN:
            raise LockedError from None
        return False
    return True


def _is_still_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
