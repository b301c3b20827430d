"""The pairs step: preference pairs from the train split, with each mistake taken in turn."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path

from callwright import progress
from callwright.dataset.parts import Part, write_for_shuffling
from callwright.dataset.rejects import Entry
from callwright.derive.pairs import MISTAKES, make_pair
from callwright.derive.pool import forget_pools
from callwright.derive.rewriter import Editor
from callwright.errors import RowError
from callwright.pipeline.job import Job
from callwright.pipeline.quotas import spread
from callwright.pipeline.row_index import Rows
from callwright.record import Record
from callwright.seeding import rng

_EXTRA_INVENTED_CALLS = 2
"""In each turn of the mistakes, since no other is as common."""


@dataclass(frozen=True, slots=True)
class Pairs:
    parts: list[Part]
    mistakes: Counter[str]
    not_made: Counter[str]


def make_pairs(job: Job, train: Sequence[list[Part]]) -> Pairs:
    """``train`` has each shard's source part, and the parts derived from it."""
    folder = job.folder("pairs")
    sizes = [sum(map(len, parts)) for parts in train]
    quotas = spread(round(job.recipe.pairs * sum(sizes)), sizes)
    tasks = [
        (parts, quota, folder / f"{index:06}.jsonl")
        for index, (parts, quota) in enumerate(zip(train, quotas, strict=True))
        if quota
    ]
    work = partial(_pairs_of, job.recipe.seed, job.plan.environments)
    done = list(progress.track("making pairs", job.engine.map(work, tasks), len(tasks)))
    return Pairs(
        [part for each in done for part in each.parts],
        sum((each.mistakes for each in done), Counter()),
        sum((each.not_made for each in done), Counter()),
    )


def _pairs_of(seed: int, environments: Sequence[str], task: tuple[list[Part], int, Path]) -> Pairs:
    forget_pools()  # in every task, so that tool profiles do not pile up at the build's peak
    parts, quota, path = task
    not_made: Counter[str] = Counter()

    def pairs(shard: Rows, mistake: str) -> Iterator[Record]:
        for row in map(shard.at, _candidates(shard, seed, mistake)):
            if row.mistake is not None:
                continue
            try:
                chance = rng(seed, mistake, row.id)
                yield make_pair(mistake, row, shard, chance, Editor(seed), environments)
            except RowError as error:
                not_made[error.reason] += 1

    with Rows(parts) as shard:
        streams = {mistake: pairs(shard, mistake) for mistake in MISTAKES}
        turns = zip_longest(*streams.values(), *[streams["invented_call"]] * _EXTRA_INVENTED_CALLS)
        made = list(islice(filter(None, chain.from_iterable(turns)), quota))
    file = parts[0].file
    part = write_for_shuffling(path, file, [Entry(pair, file, 0) for pair in made], seed)
    return Pairs([part], Counter(pair.mistake.kind for pair in made if pair.mistake), not_made)


def _candidates(shard: Rows, seed: int, mistake: str) -> list[int]:
    """The rows that tempt a mistake, derived ones first."""
    tempting, kinds = MISTAKES[mistake][0], shard.kinds
    rows = [index for index in shard.shuffled(seed, mistake).tolist() if kinds[index] in tempting]
    return sorted(rows, key=lambda index: kinds[index] == "source")
