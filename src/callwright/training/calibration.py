"""Calibrates the call threshold: how readily a trained model calls.

A short run ranks turns well long before it puts the threshold between them in the right place. And
refusals open in many ways, so under greedy decoding a call at 40% still beats each of them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch

from callwright.training.decisions import margins
from callwright.training.examples import Example, Tokens
from callwright.training.forward import Forward
from callwright.training.objectives import Objective, Validation

# With fewer val turns than these, a rate says too little.
_FEWEST_CALLS, _FEWEST_OTHERS = 20, 10
# A model that is further off has not learnt the decision, and one step would not fix that.
_MOST_SHIFT = 5.0
# A smaller gain in the sum of the two rates is more likely val's noise than the model's fault.
_LEAST_GAIN = 0.1
_CLEARANCE = 0.1
_WELL_AHEAD = 2.0
_SAMPLES = 16
_ROUNDS, _TRIES, _TOLERANCE = 2, 6, 0.05


def best_shift(
    others: Sequence[float], calls: Sequence[float], rate: float, *, lowest: bool = False
) -> float:
    """What to add to every margin, given those of the turns that do not call and that do.

    It keeps ``rate`` of the calls ahead, and within that gets the most of both sorts right. Of
    equally good shifts it is the smallest, so a model that has it right is left alone. With
    ``lowest``, it is the lowest that keeps ``rate``.
    """
    if not rate or len(calls) < _FEWEST_CALLS:
        return 0.0
    held, made = np.sort(others), np.sort(calls)
    levels = np.unique(np.concatenate([held, made]))
    # A turn calls if its margin is above the threshold, which is put clear of any margin.
    clear = np.minimum(np.diff(levels, prepend=-np.inf) / 2, _CLEARANCE)
    lines = np.concatenate([[0.0, _MOST_SHIFT], levels - clear, levels[:-1] + clear[1:]])
    kept = 1 - np.searchsorted(made, lines, "right") / len(made)
    # Val's negatives are plainer than real ones, so calls beyond the rate earn no shift.
    earned = np.minimum(kept, max(rate, kept[0]))
    right = earned + np.searchsorted(held, lines, "right") / max(1, len(held))
    if len(held) < _FEWEST_OTHERS:
        right[:] = 0
    right[0] += _LEAST_GAIN
    allowed = np.flatnonzero((kept >= rate - 1e-9) & (abs(lines) <= _MOST_SHIFT))
    if lowest and len(allowed) and len(held) >= _FEWEST_OTHERS:
        return 0.0 - float(lines[allowed].max())
    ranked = sorted((-round(right[at], 9), abs(lines[at]), lines[at]) for at in allowed)
    return 0.0 - float(ranked[0][2]) if ranked else 0.0


def spare_shift(others: Sequence[float], calls: Sequence[float], rate: float) -> float:
    """Where ``rate`` of the calls are well ahead, the shift that gives up half of their lead.

    That catches the real requests that are harder to decline than val's. The weakest few calls do
    not count, or one odd request in val would decide the threshold.
    """
    if len(calls) < _FEWEST_CALLS or not others:
        return 0.0
    lead = sorted(calls, reverse=True)[math.ceil(rate * len(calls) - 1e-9) - 1]
    return -min(lead / 2, _MOST_SHIFT) if lead >= _WELL_AHEAD else 0.0


def calibrate(
    forward: Forward,
    objective: Objective,
    val: Sequence[Example],
    first: Validation,
    rate: float,
    *,
    lowest: bool = False,
    fixed: bool = False,
) -> tuple[float, Validation]:
    """Shift the margin of a call at every decision, as val asks.

    ``rate`` and ``lowest`` are those of ``best_shift``. On a ``fixed`` catalogue the model gets the
    ``spare_shift`` too. Returns how far val's mean margin really moved, in logits, and val's scores
    after that.
    """
    deciding = [_up_to_last_decision(example) for example in val if example.decision_tokens]
    samples, found = deciding[:: max(1, len(deciding) // _SAMPLES)][:_SAMPLES], first
    for again in range(_ROUNDS):
        others, calls = found.margins
        shift = best_shift(() if again else others, calls, rate, lowest=lowest)
        if fixed and not again and (spare := spare_shift(others, calls, rate)):
            shift = min(shift, spare)
        if not shift:
            break
        _move(forward, samples, shift)
        found = objective.validate(val)
    if found is first:
        return 0.0, first
    before, after = (fmean([*each.margins[0], *each.margins[1]]) for each in (first, found))
    return after - before, found


def _move(forward: Forward, samples: Sequence[Example], shift: float) -> None:
    """Move the weights along the gradient of the mean margin, until it has changed by ``shift``.

    The gradient is the smallest change that does so. It gives the length of the step only to first
    order, so the secant method finds that.
    """
    weights = [weight for weight in forward.model.parameters() if weight.requires_grad]
    start = _mean_margin(forward, samples, backward=True)
    slope = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
    forward.model.zero_grad()
    steepness = sum(float(each.square().sum()) for each in slope) or 1
    length, reached, step = 0.0, 0.0, shift
    for _ in range(_TRIES):
        with torch.no_grad():
            for weight, direction in zip(weights, slope, strict=True):
                weight.add_(direction, alpha=step / steepness)
        forward.refresh()
        length, last, reached = length + step, reached, _mean_margin(forward, samples) - start
        if abs(reached - shift) <= _TOLERANCE or (reached - last) * step <= 0:
            break
        step *= (shift - reached) / (reached - last)
        step = float(np.clip(step, -abs(length), abs(length)))


def _mean_margin(forward: Forward, samples: Sequence[Example], backward: bool = False) -> float:
    total = 0.0
    for group in forward.passes(samples):
        with torch.set_grad_enabled(backward):
            pairs = zip(forward.logits(group), group, strict=True)
            part: Any = sum(margins(*pair).mean() for pair in pairs) / len(samples)
            if backward:
                part.backward()
        total += part.item()
    return total


def _up_to_last_decision(example: Example) -> Example:
    side, end = example.sides[0], example.decision_tokens[-1].position + 1
    return replace(example, sides=(Tokens(side.ids[:end], side.trained[:end]),))
