"""Stochastic weight averaging: the mean of a run's later weights.

Muon takes a full step even on rows that it has learnt, so its last weights hold much that is
chance. Their mean gets more arguments right on new rows.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

_LEFT_OUT = 0.3
_FILE = "mean.pt"


class WeightMean:
    """The running mean of ``weights``, which leaves out the first part of a run of ``steps``."""

    def __init__(self, weights: Sequence[Any], steps: int) -> None:
        self._weights, self._first = weights, math.floor(_LEFT_OUT * steps)
        self._means = [weight.detach().clone() for weight in weights]

    def update(self, step: int) -> None:
        """Take in the weights after this step, counted from 1."""
        if step > self._first:
            for mean, weight in zip(self._means, self._weights, strict=True):
                mean.lerp_(weight.data, 1 / (step - self._first))

    def swap(self) -> None:
        """Give the model the mean. A second call gives it its last weights back."""
        for mean, weight in zip(self._means, self._weights, strict=True):
            mean.data, weight.data = weight.data, mean.data

    def write(self, checkpoint: Path) -> None:
        torch.save(self._means, checkpoint / _FILE)

    def read(self, checkpoint: Path) -> None:
        device = self._weights[0].device
        self._means = torch.load(checkpoint / _FILE, map_location=device, weights_only=True)
