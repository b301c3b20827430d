"""Runs a plain function over shards, in this process or on a pool of workers."""

import gc
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from itertools import chain, islice
from typing import Any, Self, TypeVar

from callwright.errors import CallwrightError

T = TypeVar("T")
R = TypeVar("R")

_MOST_DEFAULT_WORKERS = 8
# Starting workers costs about as much as this many shards, so smaller jobs stay in process
# unless the caller named a number.
_SHARDS_WORTH_A_POOL = 16
# The pool is the parallelism: a BLAS thread per core in every worker would only fight it.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
# loky takes a worker's growing caches for a leak, and restarts it.
_WORKER_ENV = _ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": str(2 << 30)}


class Engine:
    """An ordered, bounded ``map``. Use it as a context manager.

    Results never depend on ``workers``: shards are cut by size, and come back in order.
    """

    def __init__(self, workers: int | None = None, name: str = "local") -> None:
        if workers is not None and workers < 1:
            raise CallwrightError(f"workers must be 1 or more, not {workers}.")
        self.workers = workers or min(_cores(), _MOST_DEFAULT_WORKERS)
        self._least_shards = _SHARDS_WORTH_A_POOL if workers is None else 2
        self._pool: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=True, kill_workers=kind is not None)
            self._pool = None

    def map(self, function: Callable[[T], R], shards: Iterable[T]) -> Iterator[R]:
        """Apply ``function`` to each shard. Both are pickled, so keep them small."""
        rest = iter(shards)
        head = list(islice(rest, self._least_shards))
        if self.workers == 1 or len(head) < self._least_shards:
            return map(function, chain(head, rest))
        return self._map_on_pool(function, chain(head, rest))

    def _map_on_pool(self, function: Callable[[T], R], shards: Iterable[T]) -> Iterator[R]:
        if self._pool is None:
            # Unlike multiprocessing, loky needs neither fork nor a __main__ guard in the caller.
            from loky import ProcessPoolExecutor

            self._pool = ProcessPoolExecutor(self.workers, env=_WORKER_ENV)
        running: deque[Future[R]] = deque()
        try:
            for shard in shards:
                running.append(self._pool.submit(_in_worker, function, shard))
                if len(running) > 2 * self.workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except BrokenExecutor as error:
            raise CallwrightError(
                "A worker process died, perhaps for want of memory. "
                "Run again, with fewer --workers if it recurs."
            ) from error


def _in_worker(function: Callable[[T], R], shard: T) -> R:
    # Rows hold no cycles, yet each collection would rescan every cached tool.
    gc.set_threshold(50_000)
    try:
        return function(shard)
    finally:
        gc.freeze()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
