"""Sets how readily a trained model calls, so that learning to decline does not cost its calls.

A short run ranks turns well long before it settles where to draw the line between them.
"""

import math
from collections.abc import Sequence

import torch

from callwright.training.trainers import Batch, Sft

# With fewer val turns that call, their rate says too little.
FEWEST_CALLS = 20
SAMPLES = 16

_ROUNDS = 3
_CLEARANCE = 0.05
# A model that is further off has not learnt to call, and one step would not mend that.
_MOST_SHIFT = 3.0


def calibrate(trainer: Sft, samples: Sequence[Batch], rate: float) -> float:
    """Raise the lead of a call everywhere, until ``rate`` of val's calls are made.

    The weights move along the gradient of the mean lead in ``samples``, which is the smallest
    change that does so. The result is the shift in logits that was aimed at.
    """
    if not rate or not samples or len(trainer.call_leads) < FEWEST_CALLS:
        return 0.0
    weights = [weight for weight in trainer.model.parameters() if weight.requires_grad]
    direction, total = None, 0.0
    for _ in range(_ROUNDS):
        leads = sorted(trainer.call_leads, reverse=True)
        marginal = float(leads[math.ceil(round(rate * len(leads), 6)) - 1])
        if marginal > 0 or total + (shift := _CLEARANCE - marginal) > _MOST_SHIFT:
            break
        direction = direction or _one_logit(trainer, samples, weights)
        with torch.no_grad():
            for weight, step in zip(weights, direction, strict=True):
                weight.add_(step, alpha=shift)
        total += shift
        trainer.evaluate()
    return total


def _one_logit(
    trainer: Sft, samples: Sequence[Batch], weights: list[torch.Tensor]
) -> list[torch.Tensor]:
    """The change of ``weights`` that, to first order, raises the mean lead by 1."""
    slope = [torch.zeros_like(weight) for weight in weights]
    for sample in samples:
        lead = trainer.leads(sample).mean() / len(samples)
        parts = torch.autograd.grad(lead, weights, materialize_grads=True)
        for total, part in zip(slope, parts, strict=True):
            total += part
    steepness = sum(float(each.square().sum()) for each in slope)
    return [each.div_(steepness or 1) for each in slope]
