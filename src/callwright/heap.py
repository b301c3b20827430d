"""When glibc's allocator gives freed memory back to the system. Elsewhere this does nothing."""

import sys
from functools import cache
from typing import Any

# The numbers of mallopt's options, from malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def reuse_tensors() -> None:
    """Keep all freed memory. Mapping fresh pages for each tensor takes a third of a CPU run."""
    if glibc := _glibc():
        for option, value in ((_M_TRIM_THRESHOLD, 2**31 - 1), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            glibc.mallopt(option, value)


def release_freed() -> None:
    """Give freed memory back, so that one step's peak does not add to the next's."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> Any:
    try:
        import ctypes
    except ImportError:  # a Python built without libffi
        return None
    library = ctypes.CDLL(None) if sys.platform == "linux" else None
    return library if hasattr(library, "gnu_get_libc_version") else None
