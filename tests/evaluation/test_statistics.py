import random

import pytest
from scipy import stats

from callwright.evaluation.statistics import mcnemar, mean_difference, rate


@pytest.mark.parametrize(("right", "n"), [(0, 10), (10, 10), (1, 2), (7, 20), (343, 400)])
def test_independent_rows_get_wilsons_interval(right, n):
    got = rate((row, row < right) for row in range(n))
    expected = stats.binomtest(right, n).proportion_ci(method="wilson")
    assert (got.low, got.high) == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.parametrize("right", [0, 7, 20])
def test_copies_within_a_group_add_no_confidence(right):
    got = rate((row, row < right) for row in range(20) for _ in range(5))
    expected = stats.binomtest(right, 20).proportion_ci(method="wilson")
    assert (got.low, got.high, got.n) == pytest.approx((*expected, 100), abs=1e-6)


@pytest.mark.parametrize("groups", [6, 7, 30, 201, 202, 2000])
@pytest.mark.parametrize("size", [1, 3])
def test_a_difference_gets_the_t_interval_of_the_group_means(groups, size):
    rng = random.Random(groups)
    moves = [[rng.choice([-1, 0, 0, 0, 1]) for _ in range(size)] for _ in range(groups)]
    got = mean_difference((group, move) for group, row in enumerate(moves) for move in row)
    low, high = stats.ttest_1samp([sum(row) / size for row in moves], 0).confidence_interval()
    assert (got.low, got.high) == pytest.approx((max(low, -1), min(high, 1)), abs=1e-6)


@pytest.mark.parametrize(("fixed", "broken"), [(0, 1), (5, 5), (12, 3), (0, 40), (2100, 1950)])
def test_mcnemar_is_the_exact_binomial_test(fixed, broken):
    assert mcnemar(fixed, broken) == pytest.approx(stats.binomtest(fixed, fixed + broken).pvalue)


def test_nothing_to_go_on_claims_nothing():
    assert (mcnemar(0, 0), rate([]).value) == (1, None)
    alone = mean_difference([("g", -1), ("g", -1)])
    assert (alone.low, alone.high) == (-1, 1)


@pytest.mark.parametrize("groups", [2, 5, 6, 12, 500])
def test_groups_that_all_moved_alike_do_not_give_certainty(groups):
    unseen = stats.binomtest(0, groups).proportion_ci().high
    same = mean_difference((group, 0) for group in range(groups))
    assert (same.low, same.high) == pytest.approx((-unseen, unseen), abs=1e-6)
    lost = mean_difference((group, -1) for group in range(groups))
    assert lost.low == -1 and (lost.high < 0) == (mcnemar(0, groups) < 0.05)
