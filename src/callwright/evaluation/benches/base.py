"""What a benchmark is to ``eval`` and ``score``."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from msgspec import Struct

from callwright.errors import CallwrightError, RowError
from callwright.evaluation.predictions import read_predictions
from callwright.record import Json

if TYPE_CHECKING:
    from callwright.evaluation.model import Model

Status = Literal[
    "graded", "server_error", "cut_off", "unparsed_markup", "unknown_id", "bad_prediction"
]
"""Anything but ``graded`` is not correct, and is counted apart from the model's mistakes."""


@dataclass(frozen=True, slots=True)
class Options:
    """What the user said about the benchmark, besides naming it. A run stores these."""

    format: str | None = None
    tools: str | None = None
    categories: tuple[str, ...] = ()
    strict: bool = False
    functions: str | None = None
    workers: int | None = None


class Item(NamedTuple):
    """One task."""

    id: str
    group: str
    """Items of one group are not independent: intervals and samples keep them together."""
    category: str = ""
    data: Any = None
    """Whatever the benchmark needs in order to run and grade it."""


class Grade(Struct, frozen=True, omit_defaults=True, gc=False):
    """A line of a verdict file. An empty ``group``, ``category`` or ``trial`` is filled in."""

    id: str
    correct: bool
    reason: str
    status: Status = "graded"
    error: str | None = None
    """The kind of mistake, as a stable word to count by."""
    group: str = ""
    category: str = ""
    trial: int = 0
    note: str | None = None
    details: Json = {}
    """The benchmark's own parts. A failure has ``expected`` and ``output``, for a report."""


class Table(NamedTuple):
    """Part of the summary that a terminal shows. Floats are shown as percentages."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Benchmark(ABC):
    """A module in ``table`` gives one from ``open_bench(given, options)``, or ``None``."""

    name: str
    inputs: Sequence[Path] = ()
    """The files that it reads, which no output may replace."""
    left_out: Sequence[Json] = ()
    """Rows of those files that are not items, each as ``{"reason", "message"}``."""

    @abstractmethod
    def items(self) -> Sequence[Item]:
        """Every task in the chosen categories. ``score`` counts those with no prediction."""

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of the tasks and their answers, whatever categories were chosen."""

    @abstractmethod
    def grade(self, item: Item, prediction: Json) -> Grade:
        """Grade ``{id, calls|text|turns, ...}``. Raise ``RowError`` if it has no such shape."""

    async def run(self, item: Item, model: "Model") -> Json:
        """The model's prediction, without ``id`` and ``trial``.

        Let ``RequestError`` pass. A prediction with a ``status`` and a ``problem`` never reaches
        ``grade``; ``predictions.prediction_of`` sets them for a reply that is cut off or broken.
        """
        raise CallwrightError(
            f"{self.name} can be scored, and cannot be run. Save predictions, and use score."
        )

    def runnable(self) -> Sequence[Item]:
        """The items that ``eval`` runs."""
        return self.items()

    def all_items(self) -> Iterable[Item]:
        """The items that ``find`` knows, which may lie outside the chosen categories."""
        return self.items()

    def predictions(self, given: str | None) -> Iterator[Json | RowError]:
        """The predictions in a file or folder. ``None`` is for benchmarks that hold their own."""
        if given is None:
            raise CallwrightError("Name the predictions after the benchmark, or name a run folder.")
        return read_predictions(given)

    def find(self, prediction: Json) -> Item | None:
        """The item that a prediction answers. A source's id is found behind a prefix too."""
        return self._by_id.get(str(prediction["id"]))

    def grade_all(self, pairs: Iterable[tuple[Item, Json]]) -> Iterator[Grade]:
        """One grade for each pair, in order. Override it to grade in batches or on workers."""
        for item, prediction in pairs:
            try:
                yield self.grade(item, prediction)
            except RowError as error:
                yield Grade(item.id, False, str(error), "bad_prediction")

    def summarize(self, grades: Sequence[Grade]) -> Json:
        """The benchmark's own metrics. Accuracy, overall and by category, is already reported."""
        return {}

    def tables(self, metrics: Json) -> list[Table]:
        """What ``summarize`` gave, for a terminal."""
        return []

    @cached_property
    def _by_id(self) -> dict[str, Item | None]:
        bare: dict[str, Item | None] = {}
        for item in self.all_items():
            if id := item.id.partition(":")[2]:
                bare[id] = None if id in bare else item
        return bare | {item.id: item for item in self.all_items()}
