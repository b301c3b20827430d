from collections import Counter

import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from callwright.render.samples import DecisionToken
from callwright.training.calibration import best_shift, spare_shift
from callwright.training.decisions import DecisionLoss, decision_weights
from callwright.training.examples import Example, Tokens
from callwright.training.settings import choose_settings, fitted_to

CALL, SORRY, WHICH = 1, 2, 3


@pytest.mark.parametrize(
    ("others", "calls", "weights"),
    [(5, 5, (2, 2)), (1, 4, (5, 1.25)), (1, 999, (10, 1000 / 999)), (0, 9, (0, 0))],
)
def test_the_two_decisions_weigh_the_same_within_a_limit(others, calls, weights):
    assert decision_weights(3, Counter({False: others, True: calls})) == pytest.approx(weights)


@pytest.mark.parametrize(
    ("others", "calls", "rate", "shift"),
    [
        pytest.param([-2] * 10, [3] * 20, 0.95, 0, id="already right"),
        pytest.param([1] * 10, [2] * 20, 0.95, -1.1, id="always calls"),
        pytest.param([-2] * 10, [-1] * 20, 0.95, 1.1, id="never calls"),
        pytest.param([1] * 10, [0.5, *[2] * 19], 0.95, -1.1, id="one call may go"),
        pytest.param([1] * 10, [0.5, 0.5, *[2] * 18], 0.95, 0, id="two may not"),
        pytest.param([1, *[-2] * 19], [2] * 20, 0.95, 0, id="one turn is noise"),
        pytest.param([1] * 9, [2] * 20, 0.95, 0, id="too few others"),
        pytest.param([], [-1] * 20, 0.95, 1.1, id="calls alone"),
        pytest.param([-2] * 10, [-1] * 19, 0.95, 0, id="too few calls"),
        pytest.param([-9] * 10, [-6] * 20, 0.95, 0, id="too far"),
        pytest.param([-2] * 10, [-1] * 20, 0, 0, id="off"),
    ],
)
def test_the_line_is_drawn_on_val(others, calls, rate, shift):
    assert best_shift(others, calls, rate) == pytest.approx(shift)


def test_the_lowest_shift_spends_the_calls_that_may_go():
    others, calls = [-2] * 10, [1, 2, *[4] * 18]
    assert best_shift(others, calls, 0.95, lowest=True) == pytest.approx(-1.9)
    assert best_shift(others, calls, 0.9, lowest=True) == pytest.approx(-3.9)
    assert best_shift(others[1:], calls, 0.9, lowest=True) == best_shift(others, calls, 0.9) == 0


def turn(opener, decision):
    tokens = Tokens(np.array([0, opener]), np.array([False, True]))
    return Example("r", "g", None, (tokens,), (DecisionToken(1, CALL, decision),))


def gradient(example, train):
    settings = fitted_to(
        choose_settings(), None, fixed=True, new_syntax=False, call_rate_given=False
    )
    logits = torch.zeros(1, 5, requires_grad=True)
    DecisionLoss(settings, train).of(logits, example).backward()
    return logits.grad[0]


def test_a_question_is_pulled_away_from_the_refusals_opening():
    refusal, question, alike = turn(SORRY, "refuse"), turn(WHICH, "clarify"), turn(SORRY, "clarify")
    train = [turn(CALL, "call"), refusal, refusal, question, alike]
    asking, refusing, unclear = (gradient(each, train) for each in (question, refusal, alike))
    assert asking[SORRY] > asking[WHICH] and refusing[SORRY] < refusing[WHICH]
    assert unclear[SORRY] == unclear[WHICH] < 0 < unclear[CALL]
    without_refusals = gradient(question, [turn(CALL, "call"), question])
    assert without_refusals[SORRY] == without_refusals[WHICH]


def test_calls_that_are_well_ahead_give_up_half_of_their_lead():
    others, calls = [-9.0] * 10, [12.0] * 20
    assert spare_shift(others, [*calls, 7.0, 7.0], 0.95) == -3.5
    assert spare_shift(others, calls, 0.95) == -5
    assert spare_shift(others, [*calls, 1.0, 1.0], 0.95) == 0
    assert spare_shift(others[:1], calls, 0.95) == -5
    assert spare_shift([], calls, 0.95) == spare_shift(others, calls[1:], 0.95) == 0


@pytest.mark.parametrize("odd", [-3.0, 0.5, 1.9, 5.0])
def test_one_weak_call_sets_the_threshold_only_if_every_call_must_be_kept(odd):
    others, calls = [-9.0] * 10, [odd, *[7.0] * 19]
    assert spare_shift(others, calls, 0.95) == -3.5
    assert spare_shift(others, calls, 1) == (-2.5 if odd == 5 else 0)


@pytest.mark.parametrize(
    ("given", "fixed", "optimizer", "rate"),
    [
        ({}, True, "muon", 8e-4),
        ({"learning_rate": 1e-4}, True, "muon", 1e-4),
        ({}, False, "adamw", 2e-4),
        ({"full": True}, True, "adamw", 4e-5),
        ({"method": "dpo"}, True, "adamw", 2e-5),
    ],
)
def test_muon_trains_the_adapter_of_a_fixed_catalogue(given, fixed, optimizer, rate):
    chosen = choose_settings(**given)
    settings = fitted_to(chosen, 1024, fixed=fixed, new_syntax=False, call_rate_given=False)
    assert (settings.optimizer, settings.learning_rate) == (optimizer, rate)
