"""Gives freed memory back to the system between the steps of a job."""

import sys
from collections.abc import Callable
from functools import cache


def release_freed() -> None:
    """glibc keeps what lies between live blocks, so one step's peak would add to the next's."""
    if trim := _trim():
        trim(0)


@cache
def _trim() -> Callable[[int], object] | None:
    try:
        import ctypes
    except ImportError:  # a Python built without libffi
        return None
    return getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
