"""What a run did, as ``training.json`` holds it."""

from dataclasses import dataclass
from pathlib import Path

from callwright.counts import commonest_first
from callwright.record import Json
from callwright.training.curve import Point
from callwright.training.examples import Examples


@dataclass(frozen=True, slots=True)
class SourceRows:
    name: str
    license: str | None
    rows: int


@dataclass(frozen=True, slots=True)
class Rows:
    """``read`` is ``used`` plus all of ``rejected``."""

    read: int
    used: int
    samples: int
    tokens: int
    trained_tokens: int
    decisions: dict[str, int]
    """For SFT, the trained turns that could call, under ``call`` and ``no_call``."""
    kinds: dict[str, int]
    sources: list[SourceRows]
    rejected: dict[str, int]
    changed: dict[str, int]


@dataclass(frozen=True, slots=True)
class TrainResult:
    version: int
    finished: bool
    settings: Json
    fingerprint: str
    """Of the tokens, their masks and their groups."""
    train: Rows
    val: Rows | None
    steps: int
    resumed_from: int | None
    """The step of the checkpoint that the run last went on from."""
    device: str
    processes: int
    curve: list[Point]
    call_shift: float
    """What was added to the log odds of a call after the last step, as val asked."""
    versions: dict[str, str]
    notes: list[str]
    rejects_file: Path | None
    changes_file: Path | None


def rows_of(examples: Examples) -> Rows:
    decisions = examples.decisions()
    return Rows(
        read=examples.kinds.total() + examples.rejected.total(),
        used=examples.kinds.total(),
        samples=len(examples.items),
        tokens=sum(len(side.ids) for side in examples.sides()),
        trained_tokens=sum(int(side.trained.sum()) for side in examples.sides()),
        decisions={"call": decisions[True], "no_call": decisions[False]} if decisions else {},
        kinds=commonest_first(examples.kinds),
        sources=[SourceRows(*source, rows) for source, rows in examples.sources.most_common()],
        rejected=commonest_first(examples.rejected),
        changed=commonest_first(examples.changed),
    )
