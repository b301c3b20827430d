"""How much work a build is for a student model, and how long that takes on this machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from callwright.dataset.sources import find_sources
from callwright.engine import Engine
from callwright.errors import CallwrightError
from callwright.files.scratch import scratch
from callwright.record import Json
from callwright.render.setup import Setup
from callwright.training.examples import Examples, load_examples
from callwright.training.job import make_job
from callwright.training.settings import Settings

# A set with fewer distinct tokens than this is not learnt in one pass.
_FEW_TOKENS, _EPOCHS_IF_FEW = 90_000, 1.5
# How much of a small catalogue is learnt depends on the number of updates, so each has fewer rows.
_SMALL_BATCH, _FEW_ROWS = 4, 4000
_LEAST_REPLY_ROOM = 256
# What a token costs in other passes, as a share of its cost in training.
_READING, _WRITING = 0.45, 0.8


@dataclass(frozen=True, slots=True)
class TuneEstimate:
    train_rows: int
    val_rows: int
    test_rows: int
    tokens: int
    """In one epoch, with every row counted whole."""
    computed_tokens: int
    """Those that an epoch computes, once rows share their prefixes."""
    epochs: float
    steps: int
    shared_prefix: str
    device: str
    training_seconds: float
    evaluation_seconds: float
    """Of the base and the tuned model together."""


@dataclass(frozen=True, slots=True)
class Workload:
    setup: Setup
    train: Examples
    val: Examples
    test: Examples

    def schedule(self) -> Json:
        """Arguments of ``train``. A small set gets more epochs and smaller batches."""
        from callwright.training.forward import tree_size

        distinct = tree_size([side.ids for side in self.train.sides()])
        epochs = _EPOCHS_IF_FEW if distinct < _FEW_TOKENS else 1
        is_small = len(self.train.items) < _FEW_ROWS and self.train.has_fixed_catalogue()
        return {"epochs": epochs, "batch_size": _SMALL_BATCH} if is_small else {"epochs": epochs}

    def reply_room(self) -> int:
        """A limit on a reply's tokens that every gold fits in twice, and that ends a loop."""
        sides = (*self.train.sides(), *self.test.sides())
        turns = (np.diff(np.flatnonzero(np.diff(s.trained, append=False)))[::2] for s in sides)
        return max(_LEAST_REPLY_ROOM, 2 * max(int(sizes.max()) for sizes in turns))

    def estimate(self, model: str, settings: Settings) -> TuneEstimate:
        """Times one training step, and scales that to the whole job."""
        from callwright.training.trainer import seconds_a_token

        job = make_job(model, self.setup, settings, self.train, self.val)
        rate, forward = seconds_a_token(job)
        trained = sum(forward.tokens(part) for step in job.steps for part in forward.passes(step))
        val, test = (
            sum(map(forward.tokens, forward.passes(s.items))) for s in (self.val, self.test)
        )
        refreshed = forward.prefix_tokens() * len(job.steps) / job.refresh_every
        written = sum(int(side.trained.sum()) for side in self.test.sides())
        return TuneEstimate(
            train_rows=self.train.kinds.total(),
            val_rows=self.val.kinds.total(),
            test_rows=self.test.kinds.total(),
            tokens=sum(len(side.ids) for side in self.train.sides()),
            computed_tokens=round(trained / settings.epochs),
            epochs=settings.epochs,
            steps=len(job.steps),
            shared_prefix=forward.sharing,
            device=forward.model.device.type,
            training_seconds=rate * (trained + _READING * (refreshed + 4 * val)),
            evaluation_seconds=2 * rate * (_READING * max(test - written, 0) + _WRITING * written),
        )


def load_workload(files: Sequence[Path], setup: Setup, workers: int | None) -> Workload:
    """``files`` are those of train, val and test."""
    with Engine(workers) as engine, scratch() as work:
        sources = (find_sources(file, None, None) if file.stat().st_size else [] for file in files)
        parts = [
            load_examples(s, setup, "sft", engine, work / str(n)) for n, s in enumerate(sources)
        ]
    if not parts[0].items:
        raise CallwrightError(
            f"No row of {files[0]} fits {setup.checkpoint.name}. `callwright tokenize` on that "
            "file says why."
        )
    return Workload(setup, *parts)
