"""Quota allocation: from shares of the finished set to the rows that each shard is asked for.

Each split is filled on its own, in rounds. A shard is asked for its portion of what is still
lacking and tries its rows in a seeded order, so one that runs dry leaves the rest to the others.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from callwright.curate.filtering import count_kinds
from callwright.dataset.parts import Part
from callwright.derive.registry import KINDS
from callwright.pipeline.recipe import Recipe

NotMade = defaultdict[str, Counter[str]]
"""The rows that were tried and not made: by kind, then by reason."""

ROUNDS = 5

# Kinds that run dry make the finished set smaller than first planned, so the first round aims low.
_FIRST_ROUND = 0.7
_LEAST_HELD_BACK = 0.16
_MOST_RAISED = 3
# In a large set, a kind stops after this many tries for each row that it should have.
_TRIES_PER_ROW = 6
_LEAST_TRIES = 3000


@dataclass(frozen=True, slots=True)
class Order:
    kind: str
    start: int
    stop: int
    """The tries that it may make, by their place in the shard's order for this kind."""
    rows: int


def targets(
    shares: Mapping[str, float],
    caps: Mapping[str, int],
    have: Mapping[str, int],
    closed: Collection[str] = (),
) -> dict[str, int]:
    """How many rows each kind should end with.

    ``have`` counts the rows so far by kind. A kind that is ``closed``, capped or already over its
    share keeps a fixed number, and the others take their share of the total that results.
    """
    fixed = {kind: n for kind, n in have.items() if kind not in shares}
    fixed |= {kind: have.get(kind, 0) for kind in closed}
    while True:
        growing = {kind: share for kind, share in shares.items() if kind not in fixed}
        total = sum(fixed.values()) / max(0.1, 1 - sum(growing.values()))
        wanted = {kind: round(share * total) for kind, share in growing.items()}
        bounded = {
            kind: max(have.get(kind, 0), min(n, caps.get(kind, n))) for kind, n in wanted.items()
        }
        if bounded == wanted:
            return {kind: (fixed | wanted)[kind] for kind in shares}
        fixed |= {kind: n for kind, n in bounded.items() if n != wanted[kind]}


def spread(total: int, weights: Sequence[int]) -> list[int]:
    """Whole numbers that add up to ``total``, in proportion to ``weights``."""
    whole = sum(weights) or 1
    marks = [round(total * reached / whole) for reached in accumulate(weights, initial=0)]
    return [end - start for start, end in pairwise(marks)]


def caps_of(recipe: Recipe) -> dict[str, int]:
    """The recipe's caps, and a kind's own where the recipe does not mention the kind."""
    own = {n: k.most_rows for n, k in KINDS.items() if k.most_rows and n not in recipe.shares}
    return own | recipe.caps


class Quotas:
    """One split's orders for the twins, or for the other kinds that are made from rows."""

    def __init__(
        self, recipe: Recipe, split: str, sizes: Mapping[str, int], shards: list[int], twins: bool
    ) -> None:
        """``sizes`` are the source rows of every split, and ``shards`` this one's parents."""
        made = [name for name, kind in KINDS.items() if kind.make]
        self._kinds = [name for name in made if KINDS[name].is_twin == twins]
        self._closed = set(KINDS) - set(self._kinds if twins else made)
        self._shares, self._caps = recipe.all_shares, {}
        for name, cap in caps_of(recipe).items():
            only = KINDS[name].is_for_training_only
            weights = [n * (each == "train" or not only) for each, n in sizes.items()]
            self._caps[name] = spread(cap, weights)[list(sizes).index(split)]
        if split != "train":
            self._shares |= {name: 0 for name in made if KINDS[name].is_for_training_only}
        holding = [name for name in self._kinds if KINDS[name].abstains]
        self._holding = holding if recipe.shares.keys().isdisjoint(holding) else []
        self._tried = {name: [0] * len(shards) for name in self._kinds}
        self._stops = {name: self._most_tries(name, shards) for name in self._kinds}

    def _most_tries(self, kind: str, shards: list[int]) -> list[int]:
        rows = self._shares[kind] * sum(shards) / max(0.1, 1 - sum(self._shares.values()))
        most = max(_LEAST_TRIES, round(_TRIES_PER_ROW * rows))
        return spread(min(most, KINDS[kind].rows_per_parent * sum(shards)), shards)

    def note(self, shard: int, kind: str, tried: int) -> None:
        self._tried[kind][shard] += tried

    def orders(self, have: Counter[str], round_: int) -> dict[int, list[Order]]:
        """What to ask of each shard, given the split's rows so far."""
        wanted, orders = self._wanted(have), dict[int, list[Order]]()
        for kind in self._kinds:
            goal = wanted[kind] if round_ else round(_FIRST_ROUND * wanted[kind])
            places = list(zip(self._tried[kind], self._stops[kind], strict=True))
            room = [stop if tried < stop else 0 for tried, stop in places]
            for shard, rows in enumerate(spread(max(0, goal - have[kind]), room)):
                if rows:
                    orders.setdefault(shard, []).append(Order(kind, *places[shard], rows))
        return orders

    def _wanted(self, have: Counter[str]) -> dict[str, int]:
        """Where default kinds that abstain run dry, the others of them make up to a floor."""
        dry = {k for k in self._kinds if sum(self._tried[k]) >= sum(self._stops[k])}
        wanted = targets(self._shares, self._caps, have, self._closed | dry)
        live = [kind for kind in self._holding if kind not in dry]
        if not (planned := sum(self._shares[kind] for kind in live)):
            return wanted
        total = (Counter(wanted) | have).total() or 1
        lacking = _LEAST_HELD_BACK - sum(have[k] for k in self._holding if k in dry) / total
        factor = min(_MOST_RAISED, max(1, lacking / planned))
        raised = self._shares | {kind: factor * self._shares[kind] for kind in live}
        return targets(raised, self._caps, have, self._closed | dry)


def summed(*counts: NotMade) -> NotMade:
    total = NotMade(Counter)
    for each in counts:
        for kind, reasons in each.items():
            total[kind] += reasons
    return total


def losses(before: Sequence[Part], after: Sequence[Part], reason: str) -> NotMade:
    """The rows that a filter took, as rows not made."""
    lost = count_kinds(before) - count_kinds(after)
    return NotMade(Counter, {kind: Counter({reason: count}) for kind, count in lost.items()})
