"""Writes the splits, and checks the files as they were written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from itertools import chain, combinations, compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from callwright import progress
from callwright.auditing.screen import errors_in
from callwright.curate import samples, shortcuts
from callwright.curate.linking import Keys
from callwright.curate.novelty import HeldOut
from callwright.curate.splitting import SPLITS
from callwright.dataset.ids import id_hash
from callwright.dataset.parts import Part
from callwright.dataset.sources import Shard, Source, shards
from callwright.errors import CallwrightError, RowError
from callwright.files.chunks import Chunk
from callwright.pipeline.job import Job
from callwright.plugins.loading import in_use
from callwright.record import decode_sealed
from callwright.seeding import lottery


@dataclass(slots=True)
class Contents:
    """What one written split, or one shard of it, was found to hold."""

    ids: list[NDArray[np.uint64]] = field(default_factory=list)
    groups: list[NDArray[np.uint64]] = field(default_factory=list)
    kinds: Counter[str] = field(default_factory=Counter)
    sources: Counter[str] = field(default_factory=Counter)
    licenses: Counter[str] = field(default_factory=Counter)
    decisions: Counter[str] = field(default_factory=Counter)
    fixes: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Contents") -> None:
        for name in (each.name for each in fields(self)):
            mine = getattr(self, name)
            mine += getattr(other, name)

    @property
    def distinct_groups(self) -> NDArray[np.uint64]:
        return np.unique(np.concatenate([np.empty(0, np.uint64), *self.groups]))


def write_shuffled(job: Job, parts: Sequence[Part], path: Path) -> None:
    """Join parts in a seeded order, so that any stretch of the file is a fair sample of it."""
    ids = np.concatenate([np.empty(0, np.uint64), *(part.id_hashes for part in parts)])
    sizes = np.concatenate([np.empty(0, np.int64), *(part.sizes for part in parts)])
    order = np.argsort(lottery(job.recipe.seed, "order", ids), kind="stable")
    starts = np.empty_like(sizes)
    starts[order] = np.cumsum(sizes[order]) - sizes[order]
    places = iter(starts.tolist())
    with path.open("wb") as out:
        out.truncate(sizes.sum())
        for part in parts:
            for line, start in zip(part.encoded(), places, strict=False):
                out.seek(start)
                out.write(line)


def recheck(
    job: Job, folder: Path, held_out: HeldOut, expected: int
) -> tuple[dict[str, Contents], shortcuts.ShortcutReport]:
    """Read the splits back. A broken promise is an error, so that no such set is ever left."""
    files = [Source(folder / f"{s}.jsonl", s, s, "records") for s in SPLITS]
    files = [source for source in files if source.path.stat().st_size]
    contents = {split: Contents() for split in SPLITS}

    tasks, marked = list(shards(files)), []
    results = job.engine.map(partial(_read_back, held_out), tasks)
    for split, found, marks in progress.track("checking the files", results, len(tasks)):
        contents[split].add(found)
        marked.append(marks)
    ids = np.concatenate([ids for found in contents.values() for ids in found.ids])
    if not len(ids) == len(np.unique(ids)) == expected:
        raise _broken(f"{expected} rows were made, and {len(np.unique(ids))} distinct ids written")
    groups = {split: found.distinct_groups for split, found in contents.items()}
    for a, b in combinations(SPLITS, 2):
        if len(np.intersect1d(groups[a], groups[b], assume_unique=True)):
            raise _broken(f"a group lies in both {a} and {b}")
    return contents, _shortcuts(job, tasks, marked)


def _shortcuts(job: Job, tasks: list[Shard], marked: list[Keys]) -> shortcuts.ShortcutReport:
    """The test needs a few thousand rows, so only those are read a second time."""
    wanted = np.zeros(sum(map(len, marked)), bool)
    wanted[samples.worth_sampling(np.concatenate(marked))] = True
    masks = np.split(wanted, np.cumsum(list(map(len, marked)))[:-1])
    chosen = [(shard.chunk, mask) for shard, mask in zip(tasks, masks, strict=True) if mask.any()]
    sampled = list(chain.from_iterable(job.engine.map(_sample, chosen)))
    return shortcuts.measure(sampled, job.recipe.seed, job.engine)


def _sample(task: tuple[Chunk, NDArray[np.bool_]]) -> list[shortcuts.Sample | None]:
    return [shortcuts.sample(decode_sealed(raw.data)) for raw in compress(*task)]


def _read_back(held_out: HeldOut, shard: Shard) -> tuple[str, Contents, Keys]:
    split, records = shard.source.name, []
    for raw in shard.chunk:
        try:
            record = decode_sealed(raw.data)
        except RowError as error:
            raise _broken(f"{split}.jsonl:{raw.line}: {error.message}") from error
        for finding in errors_in(record):
            raise _broken(f"{record.id}: {finding.message}")
        if split == "train" and held_out.any_of(record.tools):
            raise _broken(f"{record.id} offers a held-out tool in train")
        records.append(record)
    marks, origins = samples.marks(records), [record.origin for record in records]
    found = Contents(
        ids=[np.array([id_hash(record.id) for record in records], np.uint64)],
        groups=[marks[:, 0]],
        kinds=Counter([record.kind for record in records]),
        sources=Counter([origin.source for origin in origins]),
        licenses=Counter([origin.license or "not stated" for origin in origins]),
        decisions=Counter([m.decision for r in records for m in r.messages if m.trained]),
        fixes=Counter(
            [s[4:] for o in origins if not o.parents for s in o.steps if s.startswith("fix:")]
        ),
    )
    return split, found, marks


def _broken(what: str) -> CallwrightError:
    cause = "a plugin or in callwright" if in_use() else "callwright"
    return CallwrightError(
        f"The finished set failed its own check, so nothing was written: {what}. "
        f"This is a fault in {cause}; please report it."
    )
