"""Runs a plain function over shards: in this process, on local workers, or on Ray.

A task may run twice, or be skipped because an earlier run finished it. So it writes its own files
whole, in the work folder, and changes none that it or an earlier task reads.
"""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Self, TypeVar

from callwright.engine.tasks import (
    Outcome,
    Pending,
    Pool,
    WorkerLostError,
    attempt,
    pack,
    pack_work,
    prepare_workers,
)
from callwright.errors import CallwrightError
from callwright.heap import release_freed

if TYPE_CHECKING:
    from callwright.engine.journal import Journal, Log

__all__ = ["Engine", "WorkerLostError", "prepare_workers"]

T = TypeVar("T")
R = TypeVar("R")

_MOST_DEFAULT_WORKERS = 8
# Starting workers costs about as much as this many shards, so smaller jobs stay in process
# unless the caller named a number.
_SHARDS_WORTH_A_POOL = 16


class Engine:
    """An ordered, bounded ``map``, on ``pool`` or else on local workers. A context manager.

    Results never depend on where tasks run: shards are cut by size, and come back in order.
    """

    def __init__(self, workers: int | None = None, pool: Pool | None = None) -> None:
        if workers is not None and workers < 1:
            raise CallwrightError(f"workers must be 1 or more, not {workers}.")
        self.workers = workers or min(_cores(), _MOST_DEFAULT_WORKERS)
        self.journal: Journal | None = None
        """While there is one, each map first replays what an earlier run finished."""
        if pool is None:
            from callwright.engine.local import LocalPool

            pool = LocalPool(self.workers, _SHARDS_WORTH_A_POOL if workers is None else 2)
        self._pool = pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def map(
        self, function: Callable[[T], R], shards: Iterable[T], *, heavy: bool = False
    ) -> Iterator[R]:
        """Apply ``function``, which is sent to a worker once, to each shard.

        A task's warnings and error are raised here, in its turn. ``heavy`` says that each task
        takes longer than starting a worker does.
        """
        log = self.journal.next_log(function) if self.journal else None
        return self._map(function, iter(shards), log, heavy)

    def _map(
        self, function: Callable[[T], R], shards: Iterator[T], log: "Log | None", heavy: bool
    ) -> Iterator[R]:
        told: set[str] = set()
        if log:
            for outcome, _ in zip(log.replay(), shards, strict=False):
                yield outcome.deliver(told)
        head = list(islice(shards, _SHARDS_WORTH_A_POOL if self.workers > 1 else 1))
        if self._pool.is_worth(_SHARDS_WORTH_A_POOL if heavy and len(head) > 1 else len(head)):
            outcomes = self._on_pool(function, chain(head, shards))
        elif log:
            outcomes = (attempt(function, shard) for shard in chain(head, shards))
        else:
            yield from map(function, chain(head, shards))
            return
        for outcome in outcomes:
            if log and outcome.error is None:
                log.add(outcome)
            yield outcome.deliver(told)

    def _on_pool(self, function: Callable[[T], R], shards: Iterable[T]) -> Iterator[Outcome]:
        release_freed()
        with self._pool.sending(pack_work(function)) as submit:
            running, window = deque[Pending](), self._pool.window()
            for shard in shards:
                if len(running) < window:
                    running.append(submit(pack(shard)))
                    continue
                finished = running.popleft()()
                running.append(submit(pack(shard)))
                yield pickle.loads(finished)
            while running:
                yield pickle.loads(running.popleft()())


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
