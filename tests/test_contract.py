import math

import numpy as np
import pytest
from scipy import stats

from saved_engine import Contract, InputError, Verdict
from saved_engine.contract import judge, margin_threshold, margins, rate_bounds


def verdict(disagreeing, samples, overlap=0.4, size=0.4, **thresholds):
    return Verdict(Contract(**thresholds), disagreeing, samples, 1.0, overlap, size)


@pytest.mark.parametrize(("samples", "slack"), [(200, 0.0865), (2000, 0.0274)])
def test_hoeffding_matches_its_closed_form(samples, slack):
    lower, upper = rate_bounds(samples // 5, samples, 0.05, "hoeffding")
    assert (lower, upper) == pytest.approx((0.2 - slack, 0.2 + slack), abs=1e-4)


@pytest.mark.parametrize("count", [0, 7, 50])
def test_clopper_pearson_matches_scipy(count):
    test = [stats.binomtest(count, 50, alternative=side) for side in ("greater", "less")]
    expected = test[0].proportion_ci(0.95).low, test[1].proportion_ci(0.95).high
    assert rate_bounds(count, 50, 0.05, "clopper-pearson") == pytest.approx(expected)


@pytest.mark.parametrize("method", ["hoeffding", "clopper-pearson"])
@pytest.mark.parametrize("rate", [0.02, 0.1, 0.5])
def test_each_bound_is_wrong_at_most_delta_of_the_time(method, rate):
    bounds = np.array([rate_bounds(count, 300, 0.05, method) for count in range(301)])
    chances = stats.binom.pmf(range(301), 300, rate)
    assert chances[bounds[:, 1] < rate].sum() <= 0.05
    assert chances[bounds[:, 0] > rate].sum() <= 0.05


@pytest.mark.parametrize(
    ("given", "status"),
    [
        (verdict(100, 2000), "pass"),
        (verdict(180, 2000), "inconclusive"),
        (verdict(220, 2000), "inconclusive"),
        (verdict(300, 2000), "fail"),
        (verdict(0, 2000, overlap=0.501), "fail"),
        (verdict(0, 2000, size=0.501), "fail"),
        (verdict(0, 2000, size=0.3, eta=0.7), "pass"),
        (verdict(0, 0, epsilon=1), "inconclusive"),
    ],
)
def test_status(given, status):
    assert given.status == status


def test_the_samples_that_are_said_to_settle_it_do():
    for count, outcome in ((70, "pass"), (130, "fail")):
        undecided = verdict(count, 1000)
        needed = undecided.samples_needed
        assert f"{needed:,} samples" in undecided.explanation
        assert verdict(undecided.disagreement * needed, needed).status == outcome
        assert verdict(undecided.disagreement * (needed - 1), needed - 1).status == "inconclusive"


def test_the_boundary_set_is_the_lowest_share_of_margins():
    logits = np.column_stack([np.zeros(10), np.arange(10.0)[::-1] + 1, np.full(10, -5)])
    scores = logits.copy()
    scores[[0, 8], 0] = 99  # wrong at the highest margin, and at the second lowest
    result = judge(Contract(kappa=0.3), logits, scores, overlap=0, size=0)
    assert margins(logits).tolist() == list(range(10, 0, -1))
    assert (result.samples, result.disagreeing, result.margin_threshold) == (3, 1, 4)
    assert margin_threshold(margins(logits), 1.0) == math.inf
    assert (
        judge(Contract(kappa=1), logits, scores, overlap=0, size=0).to_json()["margin_threshold"]
        is None
    )


def test_tied_margins_are_all_in_or_all_out():
    assert (
        judge(Contract(), np.eye(2)[[0] * 50], np.eye(2)[[0] * 50], overlap=0, size=0).samples == 0
    )


@pytest.mark.parametrize(
    "wrong",
    [{"epsilon": -0.1}, {"kappa": 0}, {"gamma": 2}, {"eta": 1}, {"delta": 1}, {"eta": math.nan}],
)
def test_a_threshold_out_of_range_is_named(wrong):
    with pytest.raises(InputError, match=f"{next(iter(wrong))} is .* must be"):
        Contract(**wrong)
