"""The mix step: weights and caps on sources, and the cap on tools."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from callwright.dataset.parts import Part, write_part
from callwright.derive.trimming import with_at_most
from callwright.errors import CallwrightError
from callwright.pipeline.job import Job
from callwright.pipeline.recipe import SourceSpec
from callwright.seeding import lottery

STAGE = "mix"


def is_asked_for(job: Job) -> bool:
    limited = any(s.weight or s.max_rows is not None for s in job.recipe.sources)
    return limited or job.recipe.max_tools is not None


def mix(job: Job, parts: Sequence[Part]) -> list[Part]:
    """Each source's share of the rows. Rows are left out at random, and never repeated."""
    spec_of = {s.label: spec for s, spec in zip(job.plan.sources, job.plan.specs, strict=True)}
    members: dict[SourceSpec, list[int]] = defaultdict(list)
    for index, part in enumerate(parts):
        members[spec_of[part.file]].append(index)
    sizes = {spec: sum(len(parts[i]) for i in indexes) for spec, indexes in members.items()}
    keep: dict[int, NDArray[np.bool_]] = {}
    for spec, most in _allowances(sizes).items():
        ids = np.concatenate([parts[i].id_hashes for i in members[spec]])
        lots = lottery(job.recipe.seed, STAGE, ids)
        chosen = np.argsort(np.argsort(lots, kind="stable")) < most
        bounds = np.cumsum([len(parts[i]) for i in members[spec]])[:-1]
        keep |= zip(members[spec], np.split(chosen, bounds), strict=True)
    folder = job.folder(STAGE)
    tasks = ((part, keep[i], folder / f"{i:06}.jsonl") for i, part in enumerate(parts))
    return list(job.engine.map(partial(_apply, job.recipe.max_tools), tasks))


def _allowances(sizes: dict[SourceSpec, int]) -> dict[SourceSpec, int]:
    capped = {s: n if s.max_rows is None else min(n, s.max_rows) for s, n in sizes.items()}
    if not any(spec.weight for spec in sizes):
        return capped
    for spec, size in capped.items():
        if not size:
            raise CallwrightError(
                f"{spec.path} has no usable row, so the sources' weights cannot be met. "
                "Run `callwright audit` on it, or take it out of the recipe."
            )
    unit = min(size / (spec.weight or 1) for spec, size in capped.items())
    return {spec: round(unit * (spec.weight or 1)) for spec in sizes}


def _apply(max_tools: int | None, task: tuple[Part, NDArray[np.bool_], Path]) -> Part:
    part, keep, path = task
    items = (
        entry._replace(record=with_at_most(max_tools, entry.record))
        if kept
        else entry.reject(STAGE, "over_source_limit", "left out by its source's weight or max_rows")
        for entry, kept in zip(part.entries(), keep, strict=True)
    )
    return write_part(path, part.file, items)
