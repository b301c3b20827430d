"""Writes each split's pool: the sample of its rows that lends distractors to derived ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from callwright.derive.pool import pool_rows
from callwright.derive.table import KINDS
from callwright.pipeline.family import Family
from callwright.pipeline.job import Job
from callwright.seeding import lottery


def lenders_among(families: Sequence[Family]) -> list[Family]:
    """Nothing is derived from rows that environments made."""
    generated = {name for name, kind in KINDS.items() if not kind.make}
    return [f for f in families if any(kind not in generated for _, kind in f.root.kept)]


def write_pools(job: Job, lenders: Sequence[Family]) -> dict[str, Path]:
    pools = {family.split: job.folder("pools") / family.split for family in lenders}
    for split, path in pools.items():
        parts = [family.root for family in lenders if family.split == split]
        lots = [lottery(job.recipe.seed, "pool", part.id_hashes) for part in parts]
        highest = np.sort(np.concatenate(lots))[: pool_rows(split)][-1]
        with path.open("wb") as file:
            for part, own in zip(parts, lots, strict=True):
                file.writelines(part.encoded(np.flatnonzero(own <= highest).tolist()))
    return pools
