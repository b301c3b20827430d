"""Sets how readily a trained model calls.

A short run ranks turns well long before it draws the line between them in the right place. And
refusals open in many ways, so under greedy decoding a call at 40% still beats each of them.
"""

from collections.abc import Sequence

import torch

from callwright.training.decisions import best_shift
from callwright.training.trainers import Batch, Sft

SAMPLES = 16

_ROUNDS = 3


def calibrate(trainer: Sft, samples: Sequence[Batch], rate: float) -> float:
    """Shift the odds of a call at every decision, as val asks, and return the shift in logits.

    The weights move along the gradient of the mean odds in ``samples``, which is the smallest
    change that does so. That is exact only to first order, so val is scored again.
    """
    weights = [weight for weight in trainer.model.parameters() if weight.requires_grad]
    direction, total = None, 0.0
    for again in range(_ROUNDS if samples else 0):
        others, calls = trainer.leads
        if not (shift := best_shift(() if again else others, calls, rate)):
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
    """The change of ``weights`` that, to first order, raises the mean log odds by 1."""
    slope = [torch.zeros_like(weight) for weight in weights]
    for sample in samples:
        odds = trainer.call_odds(sample).mean() / len(samples)
        parts = torch.autograd.grad(odds, weights, materialize_grads=True)
        for total, part in zip(slope, parts, strict=True):
            total += part
    steepness = sum(float(each.square().sum()) for each in slope)
    return [each.div_(steepness or 1) for each in slope]
