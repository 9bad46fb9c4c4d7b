import math

import numpy as np
import pytest
from scipy import stats

from saved_engine import Contract, InputError, Verdict
from saved_engine.bounds import Rate, risk_of_try
from saved_engine.contract import boundary_set, margins


def verdict(disagreeing, samples, overlap=0.4, size=0.4, **thresholds):
    return Verdict(Contract(**thresholds), disagreeing, samples, 1.0, overlap, size)


@pytest.mark.parametrize(("samples", "slack"), [(200, 0.0865), (2000, 0.0274)])
def test_hoeffding_matches_its_closed_form(samples, slack):
    lower, upper = Rate(samples // 5, samples).bounds(0.05, "hoeffding")
    assert (lower, upper) == pytest.approx((0.2 - slack, 0.2 + slack), abs=1e-4)


@pytest.mark.parametrize("count", [0, 7, 50])
def test_clopper_pearson_matches_scipy(count):
    test = [stats.binomtest(count, 50, alternative=side) for side in ("greater", "less")]
    expected = test[0].proportion_ci(0.95).low, test[1].proportion_ci(0.95).high
    assert Rate(count, 50).bounds(0.05) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["hoeffding", "clopper-pearson"])
@pytest.mark.parametrize("rate", [0.02, 0.1, 0.5])
def test_each_bound_is_wrong_at_most_delta_of_the_time(method, rate):
    bounds = np.array([Rate(count, 300).bounds(0.05, method) for count in range(301)])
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


@pytest.mark.parametrize("bound", ["hoeffding", "clopper-pearson"])
def test_the_samples_that_are_said_to_settle_it_do(bound):
    for count, outcome in ((90, "pass"), (110, "fail")):
        undecided = verdict(count, 1000, bound=bound)
        needed, rate = undecided.samples_needed, undecided.disagreement
        assert f"{needed:,} samples" in undecided.explanation
        assert verdict(rate * needed, needed, bound=bound).status == outcome
        assert verdict(rate * (needed - 1), needed - 1, bound=bound).status == "inconclusive"


def test_the_exact_bound_needs_fewer_samples():
    assert verdict(96, 1000).samples_needed == pytest.approx(15_400, rel=0.01)
    assert "too near" in verdict(96, 1000, bound="hoeffding").explanation


@pytest.mark.parametrize("shares", [(0, 1), (0, 0.5), (0.05, 1)])
def test_the_bound_on_groups_holds_for_shares_of_two_values(shares):
    """Exactly, by the binomial law. The true mean is 10%."""
    chance, groups = (0.1 - shares[0]) / (shares[1] - shares[0]), 120
    totals = groups * shares[0] + np.arange(groups + 1) * (shares[1] - shares[0])
    ends = np.array([Rate(total, groups, of_groups=True).bounds(0.05) for total in totals])
    chances = stats.binom.pmf(range(groups + 1), groups, chance)
    assert max(chances[ends[:, 1] < 0.1].sum(), chances[ends[:, 0] > 0.1].sum()) <= 0.05


def test_a_group_counts_by_its_own_rate():
    rate = Rate.by_group(np.array([1, 1, 1, 0, 0, 1], bool), np.array([7, 7, 7, 7, 3, 9]))
    assert (rate.flips, rate.samples) == (0.75 + 0 + 1, 3)


def test_all_tries_together_stay_within_delta():
    assert sum(risk_of_try(0.05, k) for k in range(1, 10_000)) == pytest.approx(0.05 * 0.9999)


def test_the_boundary_set_is_the_lowest_share_of_margins():
    logits = np.column_stack([np.zeros(10), np.arange(10.0)[::-1] + 1, np.full(10, -5)])
    assert margins(logits).tolist() == list(range(10, 0, -1))
    near, tau = boundary_set(margins(logits), 0.3)
    assert (np.flatnonzero(near).tolist(), tau) == ([7, 8, 9], 4)
    assert boundary_set(margins(logits)[5:], 0.3, inputs=10)[1] == 4
    assert boundary_set(margins(logits), 1.0)[1] == math.inf


def test_tied_margins_are_all_in_or_all_out():
    assert not boundary_set(np.ones(50), 0.2)[0].any()


@pytest.mark.parametrize(
    "wrong",
    [{"epsilon": -0.1}, {"kappa": 0}, {"gamma": 2}, {"eta": 1}, {"delta": 1}, {"eta": math.nan}],
)
def test_a_threshold_out_of_range_is_named(wrong):
    with pytest.raises(InputError, match=f"{next(iter(wrong))} is .* must be"):
        Contract(**wrong)
