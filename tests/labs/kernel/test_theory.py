import numpy as np
import pytest
from pytest import approx

from saved_engine.labs.kernel import conjunctions, maps, salience, tasks, theory
from saved_engine.labs.kernel.readouts import UnfittableError, fit


def two(single):
    return salience.completed([single])


@pytest.mark.parametrize(
    ("anchors", "sizes", "slopes", "offset"),
    [
        ([0], (17, 64), [0.111111, 0.333333, 0.666667, 1], 0),
        ([-4, 4], (32, 49), [0.2, 0.5, 0.8, 1], 0),
        ([-2, 2], (32, 49), [0.2, 0.5, 0.8, 1], 0),
        ([-1, 0, 1], (45, 36), [0.272727, 0.6, 0.857143, 1], 0),
        ([-4], (17, 64), [0.111111, 0.333333, 0.666667, 1], -1.980952),
    ],
)
def test_memorisation_leak(anchors, sizes, slopes, offset):
    task = tasks.addition(anchors=anchors)
    assert (task.train.sum(), task.test.sum()) == sizes
    for single, slope in zip([0.1, 0.25, 0.4, 0.5], slopes, strict=True):
        assert fit(task, two(single)).line.slope == approx(slope, abs=1e-5)
        assert theory.predicted_slope(single, len(anchors)) == approx(slope, abs=1e-5)
    assert fit(task, two(0.4)).line.offset == approx(offset, abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_the_slope_formula_holds_for_any_values_and_anchors(seed):
    rng = np.random.default_rng(seed)
    values = range(rng.integers(-9, 0), rng.integers(5, 9))
    anchors, single = rng.choice(values, rng.integers(1, 4), replace=False), rng.uniform(0, 0.5)
    line = fit(tasks.addition(values, anchors.tolist()), two(single)).line
    assert line.slope == approx(theory.predicted_slope(single, len(anchors)))


@pytest.mark.parametrize(
    ("saliences", "svm", "min_norm"),
    [
        ([0.1, 0.15, 0.25], [0.7125, 0.6018, 0.2183], 0.4121),
        ([0.2, 0.1, 0.1], [0.8055, 0.6252, -0.1886], 0.5596),
        ([0.1, 0.05, 0.55], [0.2625, 0.1313, -0.0740], -0.0740),
        ([0.1, 0.01, 0.67], [0.0376, -0.0558, -0.2286], -0.2286),
    ],
)
def test_context_margins(saliences, svm, min_norm):
    for name, margin in zip(tasks.CONTEXT_TASKS, svm, strict=True):
        assert fit(tasks.context(name), saliences, "svm").margins == approx(margin, abs=1e-3)
    assert theory.context_margin("CD-3", saliences, "min-norm") == approx(min_norm, abs=1e-4)


def test_the_shortcut_term_by_term():
    fitted = fit(tasks.context("CD-3"), [0.2, 0.1, 0.1], "svm")
    terms = conjunctions.terms(fitted, 3)
    assert fitted.task.describe(3) == "context = 0, a = 0, b = 3"
    expected = [0, 0.4597, -0.5422, 0.5422, -0.2711, 0, 0, 0]
    assert [term.value for term in terms] == approx(expected, abs=1e-3)
    assert [term.seen_in for term in terms] == [54, 27, 6, 6, 3, 3, 0, 0]
    assert fitted.predictions[3] == approx(0.1886, abs=1e-3)


def test_phase_maps_and_their_shipped_copy(store):
    shipped = maps.stored_margins(store, "svm")
    for name, solved, ties in (("CD-1", 171, 0), ("CD-2", 162, 0), ("CD-3", 88, 1)):
        margins = maps.phase_map(name, "svm")
        counts = np.isfinite(margins).sum(), (margins > 0).sum(), (margins == 0).sum()
        assert counts == (171, solved, ties)
        np.testing.assert_allclose(shipped[name], margins, atol=1e-4)


def test_cd3_is_solved_only_at_middling_depths(store):
    margins = maps.depth_margins("CD-3")
    assert margins[[0, 1, 3, 10, 100]] == approx([-1, -0.5589, -0.2167, 0.0478, -0.0710], abs=1e-3)
    assert np.flatnonzero(margins > 0).tolist() == list(range(8, 25))
    assert maps.stored_margins(store, "depth")["CD-3"] == approx(margins, abs=1e-4)


@pytest.mark.parametrize("design", [((2, 2), 1), ((5, 5), 1), ((5, 5), 4)])
@pytest.mark.parametrize("single", [0, 0.25, 0.49])
def test_balanced_equivalence_ties(design, single):
    fitted = fit(tasks.equivalence(*design), two(single))
    assert (fitted.ties, fitted.accuracy) == (fitted.task.test.sum(), 0.5)


def test_unbalanced_equivalence_does_not_tie():
    fitted = fit(tasks.equivalence((3, 3, 3), 1), two(0.4))
    assert fitted.predictions[fitted.task.test] == approx([-0.333333] * 36, abs=1e-5)


@pytest.mark.parametrize(
    ("single", "first"),
    [
        (0.4, [0.976744, 0.465116, 0.186047]),
        (0.25, [0.365854, 0.097561, 0.024390]),
        (0.5, [3, 2, 1]),
        (0, [0, 0, 0]),
    ],
)
def test_ordering_learns_ranks(single, first):
    ranks, task = np.array([*first, 0, *(-rank for rank in first[::-1])]), tasks.ordering(7)
    fitted, (i, j) = fit(task, two(single)), task.items[task.test].T
    assert fitted.predictions[task.test] == approx(ranks[i] - ranks[j], abs=1e-5)
    assert fitted.accuracy == (1 if single else 0.5)


@pytest.mark.parametrize("readout", ["svm", "min-norm"])
def test_an_unfittable_training_set_is_refused(readout):
    with pytest.raises(UnfittableError, match="cannot fit the training set"):
        fit(tasks.equivalence((2, 2), 1), two(0.5), readout)
