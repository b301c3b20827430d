"""A stratified group split: train, val and test each get their share of every kind and source."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from callwright.curate.components import Indexes

SPLITS = ("train", "val", "test", "test_novel")
TRAIN, VAL, TEST, NOVEL = range(4)

_OUTSIZED = 0.02
_MOST_TEST = 0.25


def stratified_split(
    group_of: Indexes,
    kinds: Indexes,
    sources: Indexes,
    order: Indexes,
    fixed: Indexes,
    shares: Sequence[float],
) -> Indexes:
    """Each group's split.

    The first three arrays have a value per row. ``order`` ranks the groups at random, and ``fixed``
    is a group's split if that is settled, else -1. A group counts under its rarest kind.
    """
    weights = np.bincount(group_of)
    rarity = np.argsort(np.argsort(np.bincount(kinds), kind="stable"))
    strata = np.full(len(weights), len(rarity))
    np.minimum.at(strata, group_of, rarity[kinds])
    source_of = np.zeros(len(weights), np.int64)
    np.maximum.at(source_of, group_of, sources)
    # Large groups are dealt first, so that small ones can even out what they upset.
    outsized = weights > np.maximum(1, _OUTSIZED * np.bincount(strata, weights)[strata])
    ranks = (source_of, -weights * outsized, fixed < 0, strata)
    order = order[np.lexsort([rank[order] for rank in ranks])]

    splits, sizes = fixed.tolist(), weights.tolist()
    wanted = [split for split, share in enumerate(shares) if share > 0] or [TRAIN]
    prices = [1 / share if share > 0 else 0.0 for share in shares]
    for _, groups in groupby(order.tolist(), strata.tolist().__getitem__):
        counts = [0] * (len(shares) + 1)
        for group in groups:
            if splits[group] < 0:
                # Sainte-Laguë's rule keeps every run of the order close to the shares.
                half = sizes[group] / 2
                splits[group] = min([((counts[s] + half) * prices[s], s) for s in wanted])[1]
            counts[splits[group]] += sizes[group]
    return _filled(np.array(splits), weights, order, wanted)


def with_every_tool(
    splits: Indexes, weights: Indexes, groups: Indexes, tools: Indexes, *, in_test: bool
) -> Indexes:
    """Move groups so that train calls every tool, and test every tool that train can spare.

    ``groups`` and ``tools`` have a value for each call.
    """
    splits = splits.copy()
    callers = [np.unique(groups[tools == tool]) for tool in np.unique(tools)]
    callers = [some[np.argsort(weights[some], kind="stable")] for some in callers]
    for some in callers:
        if TRAIN not in splits[some]:
            splits[some[splits[some].argmin()]] = TRAIN
    for some in callers:
        if not in_test or TEST in splits[some]:
            continue
        for group in some.tolist():
            home, splits[group] = splits[group], TEST
            is_small = weights[splits == TEST].sum() <= _MOST_TEST * weights.sum()
            if is_small and all(TRAIN in splits[callers[t]] for t in tools[groups == group]):
                break
            splits[group] = home
    return splits


def _filled(splits: Indexes, weights: Indexes, order: Indexes, wanted: list[int]) -> Indexes:
    """Give an empty split train's smallest group, as long as train keeps most of the rows."""
    for split in reversed(wanted):
        spare = order[splits[order] == TRAIN][::-1]
        if len(spare) and not (splits == split).any():
            smallest = spare[weights[spare].argmin()]
            if 2 * (weights[spare].sum() - weights[smallest]) > weights.sum():
                splits[smallest] = split
    return splits
