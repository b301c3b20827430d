"""One task, as it travels to a worker and back. Both ways it is plain bytes."""

import gc
import pickle
import traceback
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from callwright.errors import CallwrightError, InputWarning

# The workers are the parallelism: a BLAS thread per core in each would only fight them.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}

Pending = Callable[[], bytes]
"""Waits for a task, and gives its pickled ``Outcome``."""

_preparation: Callable[[], object] | None = None


class WorkerLostError(CallwrightError):
    """A worker died. Nothing is known to be wrong with the job."""


class Pool(Protocol):
    """Worker processes, here or elsewhere."""

    def is_worth(self, shards: int) -> bool:
        """Whether so many shards should go to the workers."""

    def window(self) -> int:
        """How many tasks may be sent before the first result is taken."""

    def sending(self, work: bytes) -> AbstractContextManager[Callable[[bytes], Pending]]:
        """Give the workers what ``pack_work`` made, once, and then a function to submit shards."""

    def close(self) -> None:
        """End the workers, busy or not."""


class Outcome(NamedTuple):
    value: Any
    warned: list[tuple[str, type[Warning], str, int]]
    error: Exception | None = None
    trace: str = ""

    def deliver(self, told: set[str]) -> Any:
        """Warn, raise or return as the task did. ``told`` keeps a warning from repeating."""
        for message, category, file, line in self.warned:
            if message not in told:
                told.add(message)
                warnings.warn_explicit(message, category, file, line)
        if self.error is not None:
            if self.trace:
                self.error.add_note(f"Raised in a worker:\n{self.trace}")
            raise self.error
        return self.value


def attempt(function: Callable[[Any], Any], shard: Any) -> Outcome:
    value = error = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        try:
            value = function(shard)
        except Exception as raised:
            error = raised
    return Outcome(
        value, [(str(w.message), w.category, w.filename, w.lineno) for w in caught], error
    )


def pack(value: object) -> bytes:
    """Unlike ``pickle``, this also carries what the caller's own script defines."""
    import cloudpickle

    packed: bytes = cloudpickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return packed


def prepare_workers(step: Callable[[], object] | None) -> None:
    """Have each worker call ``step``, in place of any earlier one, as it begins a map."""
    global _preparation
    _preparation = step


def pack_work(function: Callable[[Any], Any]) -> bytes:
    # The function may belong to a plugin, so it is unpickled only after the preparation.
    return pack((_preparation, pack(function)))


class Work:
    """A map's function, in a worker. It is unpickled for the first shard, and kept."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._function: Callable[[Any], Any] | None = None

    def __call__(self, shard: bytes) -> bytes:
        # Rows hold no cycles, so one collection after each task is enough. What survives it lies
        # in caches, and is never scanned again.
        gc.disable()
        outcome = attempt(self._run, shard)
        gc.collect()
        gc.freeze()
        gc.enable()
        if outcome.error is not None:
            return pack_failure(outcome.error, outcome)
        try:
            return pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL)
        except Exception:
            packed = attempt(pack, outcome)
            return packed.value if packed.error is None else pack_failure(packed.error)

    def _run(self, shard: bytes) -> Any:
        if self._function is None:
            prepare, function = pickle.loads(self._packed)
            if prepare is not None:
                prepare()
            self._function, self._packed = pickle.loads(function), b""
        return self._function(pickle.loads(shard))


def pack_failure(error: Exception, outcome: Outcome | None = None) -> bytes:
    trace = "".join(traceback.format_exception(error))
    try:
        packed = pack(Outcome(None, outcome.warned if outcome else [], error, trace))
        pickle.loads(packed)
    except Exception:  # many an exception cannot be rebuilt from its own arguments
        return pack(Outcome(None, [], RuntimeError(f"{type(error).__name__}: {error}"), trace))
    return packed
