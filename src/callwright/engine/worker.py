"""A local worker: reads tasks from its standard input, and answers each on its standard output."""

import os
import struct
import sys
import threading
import time
from contextlib import suppress
from typing import IO

from callwright.engine.heap import release_freed
from callwright.engine.tasks import Work

LEARN, RUN, FORGET, DONE = range(4)

_HEAD = struct.Struct("<BQQ")
_WATCH_SECONDS = 0.2


def send(pipe: IO[bytes], kind: int, work: int, payload: bytes) -> None:
    pipe.write(_HEAD.pack(kind, work, len(payload)))
    pipe.write(payload)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[int, int, bytes] | None:
    """None once the other side has gone, even in the middle of a message."""
    if len(head := pipe.read(_HEAD.size)) < _HEAD.size:
        return None
    kind, work, size = _HEAD.unpack(head)
    payload = pipe.read(size)
    return (kind, work, payload) if len(payload) == size else None


def serve(parent: int) -> None:
    tasks, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a plugin prints or reads must stay out of the two pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if sys.platform != "win32":  # where a worker ends at its next message instead
        threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    known: dict[int, Work] = {}
    with suppress(OSError):
        while message := receive(tasks):
            kind, work, payload = message
            if kind == RUN:
                send(results, DONE, work, known[work](payload))
            elif kind == LEARN:
                known[work] = Work(payload)
            else:
                del known[work]
                release_freed()
    os._exit(0)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)
