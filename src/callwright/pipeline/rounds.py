"""Decides how many rows of each kind to ask of each family, until each kind has its share.

It goes in rounds. Each family is asked for its portion of what is still lacking and tries its rows
in a seeded order, so one that runs dry leaves its portion to the others in the next round.

A row that is tried in two rounds is analysed twice. So a large set first takes a sample of its
families through all the rounds, and then asks the others for the same, nearly all at once.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from callwright.curate.removal import count_kinds
from callwright.curate.splitting import SPLITS
from callwright.derive.table import KINDS
from callwright.pipeline.family import Family, all_parts
from callwright.pipeline.quota import spread, targets
from callwright.pipeline.recipe import Recipe

_ROUNDS = 6
# Kinds that run dry make the finished set smaller than first planned, so the first round aims low.
_FIRST_ROUND = 0.6
_AFTER_SAMPLE = 0.96
_SAMPLE_ROWS = 4000
_SAMPLE_FAMILIES = 8
_LEAST_STRIDE = 4


@dataclass(frozen=True, slots=True)
class Order:
    kind: str
    start: int
    """How many of the parents have been tried."""
    rows: int
    turn: int


class Rounds:
    """Yields each round's orders, by index of lender. Call ``note`` for each before the next."""

    def __init__(
        self, recipe: Recipe, families: Sequence[Family], lenders: Sequence[Family], twins: bool
    ) -> None:
        self._recipe, self._lenders = recipe, lenders
        self._kinds = [name for name, kind in KINDS.items() if kind.make and kind.is_twin == twins]
        self._finished = {n for n, k in KINDS.items() if not k.make or (twins and not k.is_twin)}
        self._others = count_kinds(all_parts(families)) - count_kinds(all_parts(lenders))
        self._sizes = [sum(map(len, family.parts)) for family in lenders]
        self._tried = {kind: [0] * len(lenders) for kind in self._kinds}
        self._made: Counter[str] = Counter()

    def note(self, lender: int, kind: str, tried: int, made: int) -> None:
        self._tried[kind][lender] += tried
        self._made[kind] += made

    def __iter__(self) -> Iterator[dict[int, list[Order]]]:
        every, total = range(len(self._lenders)), sum(self._sizes)
        stride = min(total // _SAMPLE_ROWS, len(every) // _SAMPLE_FAMILIES)
        if stride < _LEAST_STRIDE:
            yield from self._fill(every, _FIRST_ROUND)
            return
        sample, rest = every[::stride], [index for index in every if index % stride]
        yield from self._fill(sample, _FIRST_ROUND)
        wanted, dry = self._wanted(sample), self._dry(sample)
        more = (self._scale(sample) - 1) * _AFTER_SAMPLE
        asked = {k: round(more * (wanted[k] if k in dry else self._made[k])) for k in self._kinds}
        yield self._orders(asked, rest)
        yield from self._fill(every, 1)

    def _fill(self, members: Sequence[int], first_aim: float) -> Iterator[dict[int, list[Order]]]:
        for round_ in range(_ROUNDS):
            have, wanted = self._have(members), self._wanted(members)
            aim = 1 if round_ else first_aim
            lacking = {k: round(aim * wanted[k]) for k in self._kinds if have[k] < wanted[k]}
            if not (orders := self._orders(lacking, members)) and aim == 1:
                return
            yield orders

    def _have(self, members: Sequence[int]) -> Counter[str]:
        return count_kinds(all_parts([self._lenders[index] for index in members]))

    def _scale(self, members: Sequence[int]) -> float:
        return (sum(self._sizes) or 1) / (sum(self._sizes[index] for index in members) or 1)

    def _dry(self, members: Sequence[int]) -> set[str]:
        """The kinds for which most of the rows have been tried."""
        sizes = {index: self._sizes[index] for index in members}
        return {
            kind
            for kind, tried in self._tried.items()
            if 2 * sum(size for i, size in sizes.items() if tried[i] == size) > sum(sizes.values())
        }

    def _wanted(self, members: Sequence[int]) -> dict[str, int]:
        """The members' part of each kind's target, if the other families do as they have done."""
        scale, dry = self._scale(members), self._dry(members)
        have = Counter({kind: round(scale * n) for kind, n in self._have(members).items()})
        have += self._others
        # Splits with rows left to try still get their portion of a kind that is dry elsewhere.
        return {
            kind: round(targets(self._recipe, have, self._finished | (dry - {kind}))[kind] / scale)
            for kind in self._kinds
        }

    def _orders(self, wanted: Mapping[str, int], members: Sequence[int]) -> dict[int, list[Order]]:
        """Each split is owed its own portion of a kind; what one cannot fill, no other makes up."""
        orders: dict[int, list[Order]] = {index: [] for index in members}
        splits = [[i for i in members if self._lenders[i].split == split] for split in SPLITS]
        have = [self._have(indexes) for indexes in splits]
        weights = [sum(len(self._lenders[i].root) for i in indexes) for indexes in splits]
        for kind, total in wanted.items():
            turn, tried = sum(counts[kind] for counts in have), self._tried[kind]
            for indexes, counts, owed in zip(splits, have, spread(total, weights), strict=True):
                room = [self._sizes[i] if tried[i] < self._sizes[i] else 0 for i in indexes]
                for i, rows in zip(indexes, spread(max(0, owed - counts[kind]), room), strict=True):
                    if rows:
                        orders[i].append(Order(kind, tried[i], rows, turn))
                        turn += rows
        return {index: some for index, some in orders.items() if some}
