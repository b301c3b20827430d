"""Takes rows out of parts, and says what that did to each kind."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from callwright.curate.glance import glance
from callwright.dataset.parts import Counted, Part
from callwright.dataset.rejects import Reject
from callwright.engine import Engine
from callwright.errors import InputWarning
from callwright.record import Json


class Removal(NamedTuple):
    reason: str
    message: str
    details: Json


@dataclass(frozen=True, slots=True)
class KindCount:
    before: int
    after: int


@dataclass(frozen=True, slots=True)
class Remainder:
    """A part less some rows. Their rejects are on disk; the rest is copied only when needed."""

    whole: Part
    gone: NDArray[np.int64]
    path: Path
    """Where ``as_part`` writes."""
    kept: Counter[tuple[str, str]]
    rejected: Counter[tuple[str, str, str]]

    def __len__(self) -> int:
        return len(self.whole) - len(self.gone)

    @property
    def rejects_path(self) -> Path:
        return self.path.with_suffix(".rejects")

    def copy_to(self, out: IO[bytes]) -> None:
        offsets = self.whole.offsets
        starts, ends = offsets[np.append(0, self.gone + 1)], offsets[np.append(self.gone, -1)]
        data = memoryview(self.whole.path.read_bytes())
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            out.write(data[start:end])

    def as_part(self) -> Part:
        whole, draft = self.whole, self.path.with_suffix(".draft")
        with draft.open("wb") as out:
            self.copy_to(out)
        draft.replace(self.path)
        rows = np.delete(np.arange(len(whole)), self.gone)
        lines, sizes, hashes = whole.lines[rows], whole.sizes[rows], whole.id_hashes[rows]
        return Part(self.path, whole.file, lines, sizes, hashes, self.kept, self.rejected)


def without(part: Part, removals: Mapping[int, Removal], stage: str, path: Path) -> Part:
    """Write ``part`` to a new ``path``, less the rows at these indexes: they are its rejects."""
    return set_aside(part, removals, stage, path).as_part()


def set_aside(part: Part, removals: Mapping[int, Removal], stage: str, path: Path) -> Remainder:
    """Write the rows at these indexes as the rejects of a new part at ``path``."""
    gone, kept = sorted(removals), Counter(part.kept)
    left = Remainder(part, np.array(gone, np.int64), path, kept, Counter())
    with left.rejects_path.open("wb") as rejects:
        for index, line in zip(gone, part.encoded(gone), strict=True):
            row, (reason, message, details) = glance(line), removals[index]
            reject = Reject(
                stage=stage,
                reason=reason,
                message=message,
                id=row.id,
                kind=row.kind,
                source=row.origin.source,
                file=part.file,
                line=int(part.lines[index]),
                details=details,
                row=Raw(line.rstrip()),
            )
            rejects.write(reject.to_line())
            kept[row.origin.source, row.kind] -= 1
            left.rejected[stage, row.origin.source, reason] += 1
    return replace(left, kept=+kept)


def as_parts(remainders: Sequence[Remainder], engine: Engine) -> list[Part]:
    return list(engine.map(Remainder.as_part, remainders))


def count_kinds(parts: Sequence[Counted]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for part in parts:
        for (_, kind), count in part.kept.items():
            counts[kind] += count
    return counts


def kind_counts(before: Sequence[Counted], after: Sequence[Counted]) -> dict[str, KindCount]:
    """The rows of each kind on both sides of a step, the commonest kind first."""
    left = count_kinds(after)
    return {kind: KindCount(count, left[kind]) for kind, count in count_kinds(before).most_common()}


def heavy_losses(step: str, kinds: Mapping[str, KindCount]) -> list[str]:
    """A warning for each kind that lost half of its rows or more."""
    return [
        f'{step} removed {count.before - count.after:,} of the {count.before:,} "{kind}" rows'
        f"{'' if count.after else ', so none is left'}. The rejects say what each one matched."
        for kind, count in kinds.items()
        if 2 * count.after <= count.before
    ]


def warn_of_losses(step: str, before: Sequence[Counted], after: Sequence[Counted]) -> None:
    for message in heavy_losses(step, kind_counts(before, after)):
        warnings.warn(message, InputWarning, stacklevel=3)
