"""A run before it starts: the files to read, and then its tokens in steps."""

import math
from dataclasses import dataclass
from pathlib import Path

from callwright.dataset.sources import Source, find_sources
from callwright.errors import CallwrightError
from callwright.files.paths import Inputs, PathLike, as_list
from callwright.render.setup import Setup
from callwright.training.examples import Example, Examples
from callwright.training.order import plan
from callwright.training.settings import Method, Settings

_CHECKPOINTS, _MOST_STEPS_UNSAVED = 4, 500
_ROWS_A_REFRESH = 128


@dataclass(frozen=True, slots=True)
class Job:
    model: str
    setup: Setup
    settings: Settings
    train: Examples
    val: Examples
    steps: list[list[Example]]
    save_every: int
    watches_val: bool
    """Whether val is scored at each checkpoint, and not only before and after the run."""

    @property
    def refresh_every(self) -> int:
        """The steps for which a cached prefix is kept."""
        return math.ceil(_ROWS_A_REFRESH / self.settings.batch_size)


def make_job(
    model: str,
    setup: Setup,
    settings: Settings,
    train: Examples,
    val: Examples,
    save_every: int | None = None,
) -> Job:
    order, size = [train.items[index] for index in plan(train.items, settings)], settings.batch_size
    steps = [order[start : start + size] for start in range(0, len(order), size)]
    every = save_every or min(math.ceil(len(steps) / _CHECKPOINTS), _MOST_STEPS_UNSAVED)
    # Scoring a sample costs half of training it, so this holds val to a twentieth of the run.
    cheap = 10 * len(val.items) <= every * size
    watches = bool(val.items) and (cheap or save_every is not None)
    return Job(model, setup, settings, train, val, steps, every, watches)


def choose_sources(
    inputs: Inputs, val: Inputs | None, method: Method, format: str | None, tools: PathLike | None
) -> tuple[list[Source], list[Source]]:
    """A folder with a ``train.jsonl`` stands for that and its ``val.jsonl``, or for its pairs."""
    trained: list[PathLike] = []
    watched: list[PathLike] = []
    for given in as_list(inputs):
        folder = Path(given)
        if not (folder / "train.jsonl").is_file():
            trained.append(given)
        elif method == "dpo" and _has_rows(folder / "pairs.jsonl"):
            trained.append(folder / "pairs.jsonl")
        elif method == "dpo" and (folder / "stats.json").is_file():
            raise CallwrightError(f"{given} has no pairs. Set pairs above 0 in its recipe.")
        else:
            trained.append(folder / "train.jsonl")
            if _has_rows(folder / "val.jsonl"):
                watched.append(folder / "val.jsonl")
    sources = find_sources(trained, format, tools)
    chosen = watched if val is None else as_list(val)
    return sources, find_sources(chosen, format, tools) if chosen else []


def _has_rows(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0
