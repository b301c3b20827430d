"""The arithmetic of the choice to call: what it weighs, and where its line is drawn."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

# A decision with a handful of turns is not made to outweigh all else.
_MOST_BALANCING = 5.0
# With fewer val turns than these, a rate says too little.
_FEWEST_CALLS, _FEWEST_OTHERS = 20, 10
# A model that is further off has not learnt the decision, and one step would not mend that.
_MOST_SHIFT = 3.0
_CLEARANCE = 0.1


def extra_weights(weight: float, decisions: Counter[bool]) -> tuple[float, float]:
    """What is added to not calling and to calling, so that the two weigh the same in all."""
    if not (decisions[False] and decisions[True]):
        return 0.0, 0.0
    even = decisions.total() / 2
    others, calls = (min(even / decisions[each], _MOST_BALANCING) for each in (False, True))
    return (weight - 1) * others, (weight - 1) * calls


def best_shift(others: Sequence[float], calls: Sequence[float], rate: float) -> float:
    """What to add to every lead, given those of the turns that do not call and that do.

    It keeps ``rate`` of the calls ahead, and within that gets the most of both sorts right. Of
    equally good shifts it is the smallest, so a model that has it right is left alone.
    """
    if not rate or len(calls) < _FEWEST_CALLS:
        return 0.0
    held, made = np.sort(others), np.sort(calls)
    levels = np.unique(np.concatenate([held, made]))
    # A turn calls if its lead is above the line, which is drawn clear of any lead.
    clear = np.minimum(np.diff(levels, prepend=-np.inf) / 2, _CLEARANCE)
    lines = np.concatenate([[0.0], levels - clear, levels[:-1] + clear[1:]])
    kept = 1 - np.searchsorted(made, lines, "right") / len(made)
    right = kept + np.searchsorted(held, lines, "right") / max(1, len(held))
    if len(held) < _FEWEST_OTHERS:
        right[:] = 0
    allowed = np.flatnonzero((kept >= rate - 1e-9) & (abs(lines) <= _MOST_SHIFT))
    ranked = sorted((-round(right[at], 9), abs(lines[at]), lines[at]) for at in allowed)
    return 0.0 - float(ranked[0][2]) if ranked else 0.0
