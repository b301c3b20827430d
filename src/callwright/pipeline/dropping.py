"""Takes derived rows out again. Each counts as a row not made."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from callwright.curate.glance import glance
from callwright.curate.removal import Removal, count_kinds, without
from callwright.dataset.parts import Part
from callwright.pipeline.family import Family, all_parts
from callwright.pipeline.job import Job
from callwright.pipeline.tally import NotMade

Removals = Mapping[int, Removal]

_OVER_CAP = Removal("over_the_cap", "the recipe allows no more of this kind", {})


def drop_derived(
    job: Job,
    step: str,
    families: Sequence[Family],
    removals: Mapping[Path, Removals],
    not_made: NotMade,
) -> None:
    """``removals`` are by the path of a derived part."""
    folder = job.folder(step)
    places = [(f, i) for f in families for i, part in enumerate(f.derived) if part.path in removals]
    parts = [family.derived[index] for family, index in places]
    tasks = [
        (part, removals[part.path], folder / f"{n:06}.rejects") for n, part in enumerate(parts)
    ]
    for (family, index), (part, lost) in zip(places, job.engine.map(_drop, tasks), strict=True):
        family.derived[index] = part
        for (kind, reason), count in lost.items():
            not_made[kind][reason] += count


def cap_companions(job: Job, families: Sequence[Family], not_made: NotMade) -> None:
    """Companions come with other kinds, so they may outnumber what the recipe allows of theirs."""
    kind, removals = "over_refusal", {}
    most = job.recipe.caps.get(kind) if job.recipe.all_shares[kind] else 0
    excess = 0 if most is None else count_kinds(all_parts(families))[kind] - most
    for part in (part for family in families for part in family.derived):
        if excess > 0 and count_kinds([part])[kind]:
            rows = [i for i, line in enumerate(part.encoded()) if glance(line).kind == kind][
                :excess
            ]
            removals[part.path] = dict.fromkeys(rows, _OVER_CAP)
            excess -= len(rows)
    drop_derived(job, "capped", families, removals, not_made)


def _drop(task: tuple[Part, Removals, Path]) -> tuple[Part, Counter[tuple[str, str]]]:
    part, removals, path = task
    rows = sorted(removals)
    kinds = [glance(line).kind for line in part.encoded(rows)]
    lost = Counter(zip(kinds, (removals[row].reason for row in rows), strict=True))
    return without(part, removals, "derive", path), lost
