"""What a run did, as ``training.json`` holds it, and its loss curve as a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from callwright.counts import commonest_first
from callwright.record import Json
from callwright.training.examples import Examples

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 620, 36, 284
_TICKS = 4


@dataclass(frozen=True, slots=True)
class Point:
    step: int
    loss: float | None = None
    """What was minimised, as a mean over the steps since the last point."""
    val: dict[str, float] | None = None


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
    """How far calibration moved the logit margin of a call, as a mean over val."""
    versions: dict[str, str]
    notes: list[str]
    rejects_file: Path | None
    changes_file: Path | None
    base_val: dict[str, float] | None = None
    """For SFT, val's scores before the first step. Those after the last are on the curve."""
    shared_prefix: str = "off"
    """How rows shared their tokens: ``off``, ``exact`` or ``cached``."""
    averaged: bool = False
    """Whether the mean of the later weights was kept in place of the last, as val chose."""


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


def chart(curve: Sequence[Point]) -> str:
    """SVG, with a line for train and one for val."""
    lines = {
        ("train", "#2563eb"): [(p.step, p.loss) for p in curve if p.loss is not None],
        ("val", "#c2410c"): [(p.step, p.val["loss"]) for p in curve if p.val],
    }
    last = max((point.step for point in curve), default=1)
    top = max((loss for line in lines.values() for _, loss in line), default=0) or 1

    def x(step: float) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * step / last:.1f}"

    def y(loss: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * loss / top:.1f}"

    shapes = [f'<text x="{_LEFT}" y="20">Loss by step</text>']
    for tick in range(_TICKS + 1):
        loss, step = top * tick / _TICKS, round(last * tick / _TICKS)
        shapes += [
            f'<path d="M{_LEFT} {y(loss)}H{_RIGHT}" stroke="#e5e7eb"/>',
            f'<text x="{_LEFT - 8}" y="{y(loss)}" dy="4" text-anchor="end">{loss:.3g}</text>',
            f'<text x="{x(step)}" y="{_BOTTOM + 20}" text-anchor="middle">{step:,}</text>',
        ]
    for place, ((name, colour), line) in enumerate(item for item in lines.items() if item[1]):
        points = " ".join(f"{x(step)},{y(loss)}" for step, loss in line)
        shapes += [
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.5"/>',
            f'<circle cx="{x(line[-1][0])}" cy="{y(line[-1][1])}" r="3" fill="{colour}"/>',
            f'<text x="{_RIGHT - 80 + 50 * place}" y="20" fill="{colour}">{name}</text>',
        ]
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 320" role="img" '
        'font-family="sans-serif" font-size="12"><title>Loss by step</title>\n'
        '<rect width="640" height="320" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
