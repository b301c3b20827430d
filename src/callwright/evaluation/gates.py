"""A floor on accuracy, which ``eval``, ``score`` and ``compare`` hold a result to."""

from callwright.errors import CallwrightError
from callwright.evaluation.grading import Summary


def check_floor(floor: float | None) -> None:
    if floor is not None and not 0 <= floor <= 1:
        raise CallwrightError(f"fail_under is a share from 0 to 1, not {floor}.")


def under_floor(what: str, accuracy: float, floor: float | None) -> list[str]:
    if floor is None or round(accuracy, 12) >= floor:
        return []
    return [f"{what}, {accuracy:.2%}, is under {floor:.2%}"]


def failed_floor(summary: Summary, floor: float | None) -> list[str]:
    """Rows with no prediction fail it too, or leaving out the hard ones would pass."""
    gates = under_floor("the accuracy", summary.accuracy.value or 0.0, floor)
    if floor is not None and summary.missing:
        gates.append(f"{summary.missing:,} of the benchmark's rows have no prediction")
    return gates
