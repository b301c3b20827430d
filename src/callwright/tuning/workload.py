"""How much work a build is for a student model, and how long that takes on this machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from callwright.dataset.sources import find_sources
from callwright.engine import Engine
from callwright.errors import CallwrightError
from callwright.files.scratch import scratch
from callwright.render.setup import Setup
from callwright.training.examples import Examples, load_examples
from callwright.training.job import make_job
from callwright.training.settings import choose_settings

# A small set is repeated until about this many distinct tokens have been trained on.
_TOKENS_WANTED = 110_000
_MOST_EPOCHS = 2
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

    def epochs(self) -> float:
        """Enough passes to learn from a small set, and one over a large one. In halves."""
        from callwright.training.forward import tree_size

        distinct = tree_size([side.ids for side in self.train.sides()])
        return min(max(round(2 * _TOKENS_WANTED / distinct) / 2, 1), _MOST_EPOCHS)

    def reply_room(self) -> int:
        """A limit on a reply's tokens that every gold fits in twice, and that ends a loop."""
        sides = (*self.train.sides(), *self.test.sides())
        turns = (np.diff(np.flatnonzero(np.diff(s.trained, append=False)))[::2] for s in sides)
        return max(_LEAST_REPLY_ROOM, 2 * max(int(sizes.max()) for sizes in turns))

    def estimate(self, model: str, epochs: float, lora_rank: int | None) -> TuneEstimate:
        """Times one training step, and scales that to the whole job."""
        from callwright.training.fitting import REFRESH_STEPS, seconds_a_token

        settings = choose_settings(epochs=epochs, lora_rank=lora_rank)
        job = make_job(model, self.setup, settings, self.train, self.val)
        rate, forward = seconds_a_token(job)
        trained = sum(forward.tokens(part) for step in job.steps for part in forward.passes(step))
        val, test = (
            sum(map(forward.tokens, forward.passes(s.items))) for s in (self.val, self.test)
        )
        refreshed = forward.prefix_tokens() * len(job.steps) / REFRESH_STEPS
        written = sum(int(side.trained.sum()) for side in self.test.sides())
        return TuneEstimate(
            train_rows=self.train.kinds.total(),
            val_rows=self.val.kinds.total(),
            test_rows=self.test.kinds.total(),
            tokens=sum(len(side.ids) for side in self.train.sides()),
            computed_tokens=round(trained / epochs),
            epochs=epochs,
            steps=len(job.steps),
            shared_prefix=forward.sharing,
            device=forward.model.device.type,
            training_seconds=rate * (trained + _READING * (refreshed + 3 * val)),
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
