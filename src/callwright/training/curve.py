"""The loss over a run, and its picture."""

from collections.abc import Sequence
from dataclasses import dataclass

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 620, 36, 284
_TICKS = 4


@dataclass(frozen=True, slots=True)
class Point:
    step: int
    loss: float | None = None
    """What was minimised, as a mean over the steps since the last point."""
    val: dict[str, float] | None = None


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
