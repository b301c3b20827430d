"""The derive step: the rows and pairs that a build adds to its sources, inside each split."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from callwright import progress
from callwright.curate.components import Indexes, Keys
from callwright.curate.filtering import Removal, count_kinds, without
from callwright.curate.partial_decode import decode_partly
from callwright.curate.splitting import Splits
from callwright.curate.stratify import SPLITS
from callwright.dataset.parts import Part
from callwright.derive.pool import pool_rows
from callwright.derive.registry import KINDS
from callwright.derive.rewriter import AWAITED, Rewriter
from callwright.errors import InputWarning
from callwright.models.endpoint import PendingError
from callwright.pipeline.derive_task import (
    Settings,
    Task,
    dedup_keys,
    derive_shard,
    label_shard,
)
from callwright.pipeline.exclusion import BenchFilter
from callwright.pipeline.job import Job
from callwright.pipeline.pairs import Pairs, make_pairs
from callwright.pipeline.quotas import ROUNDS, NotMade, Quotas, losses, summed
from callwright.pipeline.row_index import save_ids
from callwright.seeding import shuffle_keys

_DUPLICATES = (
    Removal("request_in_another_split", "another split has the same request", {}),
    Removal("copy", "another row of its kind has the same prompt", {}),
)


@dataclass(frozen=True, slots=True)
class Derived:
    files: dict[str, list[Part]]
    """Each split's source and derived rows."""
    pairs: Pairs
    not_made: NotMade


@dataclass(frozen=True, slots=True)
class _Shard:
    """A part of a split's sources, and the parts derived from it so far."""

    split: str
    root: Part
    derived: tuple[Part, ...] = ()

    @property
    def parts(self) -> list[Part]:
        return [self.root, *self.derived]


def derive_splits(
    job: Job, splits: Splits, bench_filter: BenchFilter | None, teacher: Rewriter | None = None
) -> Derived:
    """Derive rows inside each split, filter them, and then make twins and pairs of what is left."""
    shards = _with_questions_labelled(job, splits)
    recipe, ids = job.recipe, save_ids(_parts(shards), job.folder("derive") / "ids.npy")
    pools = _write_pools(job, [shard for shard in shards if not _is_from_environments(shard.root)])
    settings = Settings(
        recipe.seed, recipe.max_tools, bool(job.catalogue), ids, pools, splits.held_out, teacher
    )
    shards, keys, failed = _derive(job, settings, shards, twins=False)
    shards, repeated = _without_duplicates(job, shards, splits, keys)
    shards, contaminated = _without_benchmarks(job, shards)
    shards, excluded = _without_excluded(bench_filter, shards)
    shards, _, no_twin = _derive(job, settings, shards, twins=True)
    shards, excluded_twins = _without_excluded(bench_filter, shards)
    pairs = make_pairs(job, [shard.parts for shard in shards if shard.split == "train"])
    return Derived(
        {split: _parts([s for s in shards if s.split == split]) for split in SPLITS},
        bench_filter.pairs(pairs) if bench_filter else pairs,
        summed(failed, repeated, contaminated, excluded, no_twin, excluded_twins),
    )


def _parts(shards: Sequence[_Shard]) -> list[Part]:
    return [part for shard in shards for part in shard.parts]


def _derived_parts(shards: Sequence[_Shard]) -> list[Part]:
    return [part for shard in shards for part in shard.derived]


def _with_derived(shards: Sequence[_Shard], parts: Sequence[Part]) -> list[_Shard]:
    """The shards, with ``parts`` in place of their ``_derived_parts``."""
    rest = iter(parts)
    return [_Shard(s.split, s.root, tuple([next(rest) for _ in s.derived])) for s in shards]


def _with_questions_labelled(job: Job, splits: Splits) -> list[_Shard]:
    placed = [(split, part) for split in SPLITS for part in splits.parts[split]]
    tasks = [(part, job.folder("labelled") / f"{n:06}.jsonl") for n, (_, part) in enumerate(placed)]
    parts = job.engine.map(partial(label_shard, job.recipe.seed), tasks)
    return [_Shard(split, part) for (split, _), part in zip(placed, parts, strict=True)]


def _is_from_environments(part: Part) -> bool:
    """Nothing is derived from such rows."""
    return all(kind in KINDS and not KINDS[kind].make for _, kind in part.kept)


def _write_pools(job: Job, shards: Sequence[_Shard]) -> dict[str, Path]:
    """For each split, a file with the sample of its rows that is its distractor pool."""
    pools = {shard.split: job.folder("pools") / shard.split for shard in shards}
    for split, path in pools.items():
        parts = [shard.root for shard in shards if shard.split == split]
        sort_keys = [shuffle_keys(job.recipe.seed, "pool", part.id_hashes) for part in parts]
        highest = np.sort(np.concatenate(sort_keys))[: pool_rows(split)][-1]
        with path.open("wb") as file:
            for part, own in zip(parts, sort_keys, strict=True):
                file.writelines(part.encoded(np.flatnonzero(own <= highest).tolist()))
    return pools


def _derive(
    job: Job, settings: Settings, given: Sequence[_Shard], *, twins: bool
) -> tuple[list[_Shard], dict[Path, Keys], NotMade]:
    """The shards with their twins, or with the other kinds, and each new part's dedup keys."""
    usable = [n for n, shard in enumerate(given) if not _is_from_environments(shard.root)]
    parents = {split: [n for n in usable if given[n].split == split] for split in SPLITS}
    sizes = {split: sum(len(given[n].root) for n in parents[split]) for split in SPLITS}
    quotas = {
        split: Quotas(job.recipe, split, sizes, [sum(map(len, given[n].parts)) for n in own], twins)
        for split, own in parents.items()
    }
    shards, keys, failures = list(given), dict[Path, Keys](), []
    folder, work = job.folder("twins" if twins else "derive"), partial(derive_shard, settings)
    run = map if settings.teacher else job.engine.map  # a teacher's client stays in this process
    for round_ in range(ROUNDS):
        places, tasks = [], []
        for split in SPLITS:
            have = count_kinds(_parts([shard for shard in shards if shard.split == split]))
            for index, orders in quotas[split].orders(have, round_).items():
                n = parents[split][index]
                earlier = [keys[part.path][:, 1] for part in shards[n].derived if part.path in keys]
                prompts = np.concatenate([np.empty(0, np.uint64), *earlier])
                path = folder / f"{round_}-{n:06}.jsonl"
                tasks.append(Task(split, given[n].parts, orders, prompts, path))
                places.append((split, index, n))
        results = progress.track("deriving", run(work, tasks), len(tasks))
        for (split, index, n), done in zip(places, results, strict=True):
            shards[n] = _Shard(split, shards[n].root, (*shards[n].derived, done.part))
            keys[done.part.path] = done.keys
            failures.append(done.not_made)
            for kind, tried in done.tried.items():
                quotas[split].note(index, kind, tried)
        if any(reasons[AWAITED] for each in failures for reasons in each.values()):
            raise PendingError("The teacher's batch files have no replies yet.")
    return shards, keys, summed(*failures)


def _without_duplicates(
    job: Job, shards: list[_Shard], splits: Splits, keys: Mapping[Path, Keys]
) -> tuple[list[_Shard], NotMade]:
    """Drop derived rows that repeat another row, or a request in another split.

    Two requests that differ only in a value become the same once it is taken out, and their groups
    may lie in different splits. A row of the sources always stays.
    """
    placed = [(SPLITS.index(f.split), part) for f in shards for part in f.derived]
    parts = [part for _, part in placed]
    if not any(parts):
        return shards, summed()
    requests, prompts = np.concatenate([keys[part.path] for part in parts]).T
    homes = np.repeat([split for split, _ in placed], list(map(len, parts)))

    said = [splits.conversations[name] for name in SPLITS]
    owners = np.concatenate([np.repeat(np.arange(len(said)), list(map(len, said))), homes])
    strays = owners[_first_holders([*said, requests])] != homes
    # The sources have rows of these kinds only if they were built before.
    kinds = count_kinds(parts).keys()
    alike = [f.root for f in shards if not kinds.isdisjoint(count_kinds([f.root]))]
    given = list(job.engine.map(_prompts, alike))
    copies = _first_holders([*given, prompts]) != sum(map(len, given)) + np.arange(len(prompts))

    faults = np.split(np.select([strays, copies], [1, 2]), np.cumsum(list(map(len, parts)))[:-1])
    results = list(job.engine.map(_without_faults, zip(parts, faults, strict=True)))
    kept = _with_derived(shards, [part for part, _ in results])
    return kept, summed(*(lost for _, lost in results))


def _first_holders(keys: list[Keys]) -> Indexes:
    """For each key of the last array, where it first stands in all of them."""
    _, first, same = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    holders: Indexes = first[same[-len(keys[-1]) :]]
    return holders


def _prompts(part: Part) -> Keys:
    return dedup_keys(part.records(sealed=True))[:, 1]


def _without_faults(task: tuple[Part, Indexes]) -> tuple[Part, NotMade]:
    (part, faults), lost = task, NotMade(Counter)
    removals = {row: _DUPLICATES[faults[row] - 1] for row in np.flatnonzero(faults).tolist()}
    for line, removal in zip(part.encoded(removals), removals.values(), strict=True):
        lost[decode_partly(line).kind][removal.reason] += 1
    return without(part, removals, "derive", part.path.with_suffix(".duplicates")), lost


def _without_benchmarks(job: Job, shards: list[_Shard]) -> tuple[list[_Shard], NotMade]:
    """A request of the bank, or an edited one, can happen to be a benchmark's."""
    if not job.plan.benchmarks or not any(parts := _derived_parts(shards)):
        return shards, summed()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)  # the shortfall note reports a heavy loss
        clean = job.decontaminated(parts, "derived")
    return _with_derived(shards, clean), losses(parts, clean, "contaminated")


def _without_excluded(
    bench_filter: BenchFilter | None, shards: list[_Shard]
) -> tuple[list[_Shard], NotMade]:
    if bench_filter is None:
        return shards, summed()
    parts, lost = bench_filter.made(_derived_parts(shards), strip=False)
    return _with_derived(shards, parts), lost
