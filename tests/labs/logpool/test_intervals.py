import numpy as np
import pytest

from saved_engine.labs.logpool.intervals import estimate, p_value
from saved_engine.labs.logpool.report import with_interval


def test_p_counts_the_reference_and_its_ties():
    assert p_value(0.1, np.array([-1, 0, 0.1, 2], dtype=np.float32)) == 3 / 5
    assert p_value(9.0, np.zeros(99)) == 1 / 100


def test_gaps_weigh_positions_not_documents():
    assert estimate(np.array([[9.0, 0.0]]), np.array([9, 1]), 0).gaps == pytest.approx([0.9])


def test_intervals_cover_the_truth_when_positions_are_correlated():
    rng, covered = np.random.default_rng(0), 0
    for seed in range(200):
        sizes = rng.integers(10, 30, size=50)
        low, high = estimate(rng.normal(1, 1, size=(1, 50)) * sizes, sizes, seed).score_interval
        covered += low <= 1 <= high
    assert 178 <= covered <= 198


def test_the_minimum_is_taken_inside_a_resample_that_all_groups_share():
    """Mirrored groups: in any one resample one of them is at or below zero."""
    sums = np.linspace(-1, 1.1, 30)
    found = estimate(np.stack([sums, -sums]), np.ones(30), 0)
    assert found.score_interval[1] <= 0 < min(high for _, high in found.gap_intervals)


@pytest.mark.parametrize(
    ("sums", "verdict", "feasible"),
    [
        ([1, 2] * 5, "feasible", True),
        ([-1, -2] * 5, "infeasible", False),
        ([-1, 1.1] * 5, "inconclusive", True),
        ([-5e-7] * 10, "borderline", True),
        ([-5e-4] * 10, "borderline", False),
    ],
)
def test_verdicts(sums, verdict, feasible):
    found = estimate(np.array([sums, [3] * 10]), np.ones(10), 0)
    assert (found.verdict, found.feasible, found.warning) == (verdict, feasible, None)


def test_few_documents_get_a_warning():
    assert "9 texts" in estimate(np.ones((2, 9)), np.ones(9), 0).warning


def test_one_text_gives_no_verdict_and_no_interval():
    found = estimate(np.array([[5.0], [7.0]]), np.array([10]), 0)
    assert (found.score, found.verdict) == (0.5, "inconclusive")
    assert with_interval(found.score, found.score_interval) == "+0.50 [no interval]"
