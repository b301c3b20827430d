"""What ``dedup`` and ``decontaminate`` write and report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from callwright.curate.removal import KindCount, heavy_losses, kind_counts
from callwright.dataset.parts import Part, count_rejects
from callwright.files.output import keep_if_any


@dataclass(frozen=True, slots=True)
class SieveResult:
    """``read`` = ``written`` + all of ``removed`` + all of ``rejected``."""

    read: int
    written: int
    removed: dict[str, int]
    """Rows that the step took out, by reason."""
    rejected: dict[str, int]
    """Rows that could not be read, by reason."""
    kinds: dict[str, KindCount]
    warnings: list[str]
    """One for each kind that lost half of its rows or more."""
    rejects_file: Path | str | None
    """Holds both the removed and the rejected rows."""


def write_sieved(
    step: str,
    before: Sequence[Part],
    after: Sequence[Part],
    out: IO[bytes],
    rejects: Path | str,
    inputs: Sequence[Path],
) -> SieveResult:
    for left in after:
        left.copy_to(out)
        left.path.unlink()  # so that the disk need not hold the set twice
    paths = [part.rejects_path for part in before] + [left.rejects_path for left in after]
    kept = keep_if_any(paths, rejects, inputs)
    rejected, kinds = count_rejects(before), kind_counts(before, after)
    return SieveResult(
        read=sum(map(len, before)) + sum(rejected.values()),
        written=sum(map(len, after)),
        removed=count_rejects(after),
        rejected=rejected,
        kinds=kinds,
        warnings=heavy_losses(step, kinds),
        rejects_file=kept,
    )
