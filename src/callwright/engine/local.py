"""Worker processes on this machine.

Each has its own two pipes, and needs neither fork nor a ``__main__`` guard. loky is not used: its
workers live on after ``kill -9`` of the command, which ``tests/scale/test_faults.py`` forbids.
"""

import os
import signal
import struct
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import count
from queue import SimpleQueue
from threading import RLock, Thread
from typing import IO, Any

from callwright.engine.tasks import ONE_THREAD, Pending, Work, WorkerLostError
from callwright.heap import release_freed
from callwright.record.memo import POOL_SIZE

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from callwright.engine.local import serve; serve(int(sys.argv[1]))"
)
LEARN, RUN, FORGET, DONE = range(4)
_HEAD = struct.Struct("<BQQ")
_WATCH_SECONDS = 0.2
_PIPE_BYTES = 1 << 20
_TASKS_PER_WORKER = 4


class _Worker:
    def __init__(self, size: int, on_reply: Callable[["_Worker", bytes | None], None]) -> None:
        self.process = _spawn(size)
        self.outbox = SimpleQueue[tuple[int, int, bytes] | None]()
        self.running: deque[Future[bytes]] = deque()
        self.knows: set[int] = set()
        self._threads = [
            Thread(target=self._write, daemon=True),
            Thread(target=self._read, args=(on_reply,), daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def wait(self) -> None:
        self.outbox.put(None)
        self.process.wait()
        self._threads[0].join()

    def _write(self) -> None:
        assert self.process.stdin is not None
        with suppress(OSError), self.process.stdin as pipe:
            while message := self.outbox.get():
                send(pipe, *message)

    def _read(self, on_reply: Callable[["_Worker", bytes | None], None]) -> None:
        assert self.process.stdout is not None
        with suppress(OSError), self.process.stdout as pipe:
            while message := receive(pipe):
                on_reply(self, message[2])
        on_reply(self, None)


class LocalPool:
    """Workers start as they are needed. ``least`` shards are worth starting the first."""

    def __init__(self, size: int, least: int) -> None:
        self._size, self._least = size, least
        self._workers: list[_Worker] = []
        self._backlog: deque[tuple[int, bytes, bytes, Future[bytes]]] = deque()
        self._numbers = count()
        self._lock = RLock()
        self._broken = False

    def is_worth(self, shards: int) -> bool:
        return self._size > 1 and shards >= (2 if self._workers else self._least)

    def window(self) -> int:
        return _TASKS_PER_WORKER * self._size

    @contextmanager
    def sending(self, work: bytes) -> Iterator[Callable[[bytes], Pending]]:
        number = next(self._numbers)

        def submit(shard: bytes) -> Pending:
            reply = Future[bytes]()
            if len(self._workers) < self._size and all(each.running for each in self._workers):
                self._workers.append(_Worker(self._size, self._on_reply))
            with self._lock:
                self._backlog.append((number, work, shard, reply))
                self._deal()
            return lambda: _wait(reply)

        try:
            yield submit
        finally:
            with self._lock:
                self._backlog = deque(task for task in self._backlog if task[0] != number)
                for worker in self._workers:
                    if number in worker.knows:
                        worker.knows.remove(number)
                        worker.outbox.put((FORGET, number, b""))

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()
        for worker in self._workers:
            worker.wait()

    def _on_reply(self, worker: _Worker, reply: bytes | None) -> None:
        with self._lock:
            if reply is None:
                self._broken = True
            elif worker.running:
                worker.running.popleft().set_result(reply)
            self._deal()

    def _deal(self) -> None:
        if self._broken:
            for worker in self._workers:
                while worker.running:
                    worker.running.popleft().set_exception(_lost())
            while self._backlog:
                self._backlog.popleft()[3].set_exception(_lost())
        while self._backlog:
            worker = min(self._workers, key=lambda each: len(each.running))
            # A second task spares a worker the wait for its next, but the last go to idle ones.
            if len(worker.running) >= (2 if len(self._backlog) >= self._size else 1):
                return
            number, work, shard, reply = self._backlog.popleft()
            if number not in worker.knows:
                worker.knows.add(number)
                worker.outbox.put((LEARN, number, work))
            worker.running.append(reply)
            worker.outbox.put((RUN, number, shard))


def _wait(reply: Future[bytes]) -> bytes:
    # An endless wait misses Ctrl-C on Windows, and a signal that lands on another thread.
    while True:
        with suppress(TimeoutError):
            return reply.result(0.2)


def _lost() -> WorkerLostError:
    return WorkerLostError(
        "A worker process died, perhaps for want of memory. "
        "Run again, with fewer --workers if it recurs."
    )


def _spawn(pool_size: int) -> subprocess.Popen[bytes]:
    """Ctrl-C is the parent's to handle, so the worker is deaf to it from its first instruction."""
    command = [sys.executable, "-c", _START, str(os.getpid()), *map(str, sys.path)]
    options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    options["env"] = os.environ | ONE_THREAD | {POOL_SIZE: str(pool_size)}
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
        return subprocess.Popen(command, **options)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        with suppress(PermissionError):  # the system limits the size of pipes
            return subprocess.Popen(command, pipesize=_PIPE_BYTES, **options)
        return subprocess.Popen(command, **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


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
    """A worker's life: read tasks from standard input, and answer each on standard output."""
    tasks, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a plugin prints or reads must stay out of the two pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if sys.platform != "win32":  # where a worker ends at its next message instead
        Thread(target=_end_with, args=(parent,), daemon=True).start()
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
