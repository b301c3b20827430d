"""How well a simple model tells two classes apart, on rows that it was not fitted to."""

from collections.abc import Callable
from math import sqrt
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from callwright.curate.linking import Indexes
from callwright.curate.wording import Labels, Texts

Floats = NDArray[np.float64]

_NEWTON_STEPS = 20
_CONJUGATE_STEPS = 30
_TOLERANCE = 1e-3
_BINS = 10


class _Sparse(NamedTuple):
    """A matrix by rows, none of them empty."""

    starts: Indexes
    lengths: Indexes
    columns: Indexes
    values: Floats
    width: int

    @classmethod
    def of(cls, rows: Indexes, columns: Indexes, values: Floats, width: int) -> Self:
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        return cls(starts, np.diff(starts, append=len(rows)), columns, values, width)

    def times(self, vector: Floats) -> Floats:
        return np.add.reduceat(self.values * vector.take(self.columns), self.starts)

    def transposed_times(self, vector: Floats) -> Floats:
        products = self.values * vector.repeat(self.lengths)
        return np.asarray(np.bincount(self.columns, products, self.width), np.float64)


def auc(scores: Floats, labels: Labels) -> float:
    """The chance that a true row scores above a false one, with ties counting half."""
    others = np.sort(scores[~labels])
    ranks = np.searchsorted(others, scores[labels]) + np.searchsorted(
        others, scores[labels], "right"
    )
    return float(ranks.mean() / (2 * len(others)))


def auc_interval(area: float, trues: int, falses: int) -> tuple[float, float]:
    """A 95% interval: the areas within 1.96 of their own standard errors (Newcombe's method)."""
    areas = np.linspace(0, 1, 1001)
    spread = 1 + ((trues + falses) / 2 - 1) * ((1 - areas) / (2 - areas) + areas / (1 + areas))
    errors = np.sqrt(areas * (1 - areas) * spread / (trues * falses))
    inside = [area, *areas[abs(areas - area) <= 1.96 * errors].tolist()]
    return min(inside), max(inside)


def wording_scores(texts: Texts, labels: Labels, folds: Indexes) -> Floats:
    """Each text's score by logistic regression on TF-IDF of words and pairs, fit on other folds."""
    rows, columns, counts = _terms(texts, len(labels))
    scores = np.zeros(len(labels))
    for fold in np.unique(folds):
        fitted = folds != fold
        used = fitted[rows]
        frequency = np.bincount(columns[used], minlength=columns.max() + 1)
        rarity = (np.log((1 + fitted.sum()) / (1 + frequency)) + 1) * (frequency > 0)
        values = counts * rarity[columns]
        constant = columns == len(frequency) - 1
        norms = np.sqrt(np.bincount(rows, values**2 * ~constant))
        values = np.where(constant, 1, values / np.maximum(norms, 1e-12)[rows])
        matrix = _Sparse.of(rows[used], columns[used], values[used], len(frequency))
        weights = _fit(matrix, labels[fitted], _balanced(labels, fitted)[fitted])
        scores[~fitted] = np.bincount(rows, values * weights[columns])[~fitted]
    # Rounding keeps noise in the last digits from ranking rows that the model cannot tell apart.
    return scores.round(9)


def _terms(texts: Texts, size: int) -> tuple[Indexes, Indexes, Floats]:
    """The row, column and count of each term, by row. Every row has the last column."""
    starts, pairs = texts.longer(np.arange(len(texts.numbers)), texts.numbers, 1)
    terms = np.concatenate([texts.numbers, len(texts.vocabulary) + pairs])
    owners = np.concatenate([texts.owners, texts.owners[starts]])
    cells, counts = np.unique(terms * size + owners, return_counts=True)
    terms, rows = np.divmod(cells, size)
    # The terms that one row has to itself act as a single term, which halves the work.
    alone = np.bincount(terms)[terms] == 1
    own = np.sqrt(np.bincount(rows[alone], counts[alone] ** 2, size))
    shared = np.cumsum(np.diff(terms[~alone], prepend=-1) > 0) - 1
    width, every = shared.max(initial=-1) + 1, np.arange(size)
    rows = np.concatenate([rows[~alone], every, every])
    columns = np.concatenate([shared, width + every, np.full(size, width + size)])
    order = np.argsort(rows, kind="stable")
    return rows[order], columns[order], np.concatenate([counts[~alone], own, np.ones(size)])[order]


def number_auc(values: Floats, labels: Labels, folds: Indexes) -> float:
    """The better of two rules: a cut-off in either direction, or a look-up by range of values.

    The look-up notices a class that keeps to the middle, such as one that always has four tools.
    """
    edges = np.unique(np.quantile(values, np.linspace(0, 1, _BINS + 1)))
    bins = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
    scores = np.zeros(len(values))
    for fold in np.unique(folds):
        fitted = folds != fold
        weights = _balanced(labels, fitted)
        shares = (np.bincount(bins, weights * labels) + 1) / (np.bincount(bins, weights) + 2)
        scores[~fitted] = shares[bins[~fitted]]
    ranked = auc(values, labels)
    return max(ranked, 1 - ranked, auc(scores.round(9), labels))


def _balanced(labels: Labels, fitted: Labels) -> Floats:
    """Weights that give the two classes an equal say, and rows outside ``fitted`` none."""
    sizes = np.maximum(np.bincount(labels[fitted], minlength=2), 1)
    return np.asarray(fitted * fitted.sum() / (2 * sizes[labels.astype(np.int64)]), np.float64)


def _fit(matrix: _Sparse, labels: Labels, weights: Floats) -> Floats:
    """L2-regularised coefficients by Newton's method. The last, the intercept, is not penalised."""
    back = matrix.transposed_times
    penalty = np.append(np.ones(matrix.width - 1), 0)
    fitted = np.zeros(matrix.width)
    for _ in range(_NEWTON_STEPS):
        chances = (1 + np.tanh(matrix.times(fitted) / 2)) / 2
        gradient = back(weights * (chances - labels)) + penalty * fitted
        if sqrt((gradient**2).sum()) < _TOLERANCE * sqrt(len(labels)):
            break
        curvature = weights * chances * (1 - chances)

        def hessian_times(vector: Floats, curvature: Floats = curvature) -> Floats:
            bent: Floats = back(curvature * matrix.times(vector)) + penalty * vector
            return bent

        fitted -= _solve(hessian_times, gradient)
    return fitted


def _solve(times: Callable[[Floats], Floats], target: Floats) -> Floats:
    """Conjugate gradients, until the residual is a tenth of the target."""
    solution, residual, direction = np.zeros_like(target), target, target
    left = start = (target**2).sum()
    for _ in range(_CONJUGATE_STEPS):
        bent = times(direction)
        step = left / (direction * bent).sum()
        solution, residual = solution + step * direction, residual - step * bent
        left, before = (residual**2).sum(), left
        if left < start / 100:
            break
        direction = residual + left / before * direction
    return solution
