"""The derive step: hard examples inside each split, each with its label checked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from callwright import progress
from callwright.curate.linking import Keys
from callwright.curate.novelty import HeldOut
from callwright.dataset.parts import Part, write_for_shuffling
from callwright.dataset.rejects import Entry
from callwright.derive.checks import check_label
from callwright.derive.draw import Draw
from callwright.derive.pool import load_pool
from callwright.derive.table import KINDS
from callwright.derive.trimming import with_at_most
from callwright.errors import RowError
from callwright.pipeline.echoes import echo_keys
from callwright.pipeline.family import Family, Rows, all_parts
from callwright.pipeline.job import Job
from callwright.pipeline.lending import lenders_among
from callwright.pipeline.rounds import Order, Rounds
from callwright.pipeline.tally import NotMade, check_new, nothing_yet, save_ids
from callwright.seeding import draw, rng


@dataclass(frozen=True, slots=True)
class _Settings:
    seed: int
    max_tools: int | None
    ids: Path
    pools: Mapping[str, Path]
    held_out: HeldOut


@dataclass(frozen=True, slots=True)
class _Task:
    split: str
    parents: list[Part]
    orders: list[Order]
    path: Path


@dataclass(frozen=True, slots=True)
class _Done:
    part: Part
    keys: Keys
    made: dict[str, int]
    not_made: NotMade


def derive(
    job: Job,
    families: Sequence[Family],
    pools: Mapping[str, Path],
    held_out: HeldOut,
    not_made: NotMade,
    *,
    twins: bool,
) -> dict[Path, Keys]:
    """Add to each family the twins, or the other kinds that are made from rows.

    Returns each new part's ``echo_keys``.
    """
    recipe, folder = job.recipe, job.folder("twins" if twins else "derive")
    ids, keys = save_ids(all_parts(families), folder / "ids.npy"), {}
    work = partial(_derive, _Settings(recipe.seed, recipe.max_tools, ids, pools, held_out))
    lenders = lenders_among(families)
    parents = [family.parts for family in lenders]
    rounds = Rounds(recipe, families, lenders, twins)
    for number, orders in enumerate(rounds):
        tasks = (
            _Task(lenders[i].split, parents[i], some, folder / f"{number}-{i:06}.jsonl")
            for i, some in orders.items()
        )
        results = progress.track("deriving", job.engine.map(work, tasks), len(orders))
        for index, done in zip(orders, results, strict=True):
            lenders[index].derived.append(done.part)
            keys[done.part.path] = done.keys
            for kind, made in done.made.items():
                rounds.note(index, kind, made + done.not_made[kind].total(), made)
                not_made[kind] += done.not_made[kind]
    return keys


def _derive(settings: _Settings, task: _Task) -> _Done:
    entries, made, not_made = list[Entry](), {}, nothing_yet()
    with Rows(task.parents) as parents:
        for order in task.orders:
            tries = _made(settings, task, order, parents, not_made[order.kind])
            groups = list(islice(tries, order.rows))
            entries += chain.from_iterable(groups)
            made[order.kind] = len(groups)
    keys = echo_keys([entry.record for entry in entries])
    part = write_for_shuffling(task.path, task.parents[0].file, entries, settings.seed)
    return _Done(part, keys, made, not_made)


def _made(
    settings: _Settings, task: _Task, order: Order, parents: Rows, failures: Counter[str]
) -> Iterator[list[Entry]]:
    """The row and any companion, for each parent that gives one."""
    seed, kind, make = settings.seed, order.kind, KINDS[order.kind].make
    assert make is not None
    pool, turn = load_pool(settings.pools[task.split]), draw(seed, kind) % 1000 + order.turn
    barred = settings.held_out if task.split in ("train", "val") else HeldOut()
    for index in parents.shuffled(seed, KINDS[kind].lottery)[order.start :].tolist():
        parent = parents.at(index)
        try:
            rows = make(parent, Draw(partial(rng, seed, kind, parent.id), pool, turn))
            rows = [with_at_most(settings.max_tools, row) for row in rows]
            check_new(rows, settings.ids)
            for row in rows:
                check_label(row, parent)
                if row.tools is not parent.tools and barred.any_of(row.tools):
                    raise RowError("held_out_tool", "a changed tool is like a held-out one")
        except RowError as error:
            failures[error.reason] += 1
        else:
            turn += 1
            yield [Entry(row, task.parents[0].file, parents.numbers[index]) for row in rows]
