"""Each step shows what its words say."""

import numpy as np
import pytest
from scipy.stats import binom

from saved_engine.bounds import Rate
from saved_engine.contract import Contract, margins
from saved_engine.lesson import learning
from saved_engine.lesson.catalogue import KIND, TOYS, entry_ids, lesson_of, refinements_of
from saved_engine.lesson.coverage import redraw
from saved_engine.lesson.prepared import ARRAYS, DEEP_CUT, FILMED, TWINS
from saved_engine.lesson.toys import REACH, SHAPES, Toy
from saved_engine.lesson.walk import TOLERANCE, typical_start, walk
from saved_engine.storage.arrays import read_arrays


@pytest.mark.parametrize("toy", TOYS)
def test_every_toy_is_shipped_and_makes_the_lessons_points(shipped, toy):
    assert all(shipped.is_shipped(shipped.get(KIND, name)) for name in entry_ids(toy))
    lesson = lesson_of(shipped, toy)
    assert (np.abs(lesson.points) < REACH).all(1).mean() > 0.95
    for number in range(1, TWINS + 1):
        twins = lesson.compare(lesson.network(number))
        assert twins.accuracy == pytest.approx(twins.reference_accuracy, abs=0.03)
        assert twins.on_boundary > 2 * twins.everywhere > 0
    copies, cut = (lesson.verdict(split, Contract()) for split in (lesson.copies, lesson.deep_cut))
    assert [*copies.statuses.values()] == ["pass", "fail", "fail"]
    assert [*cut.statuses.values()][1:] == ["pass", "pass"]
    assert lesson.learned.overlap <= Contract.gamma
    assert lesson.learned.size <= 1 - FILMED.eta


def test_learning_beats_its_random_start_and_the_deep_cut(lesson):
    start, end, cut = map(lesson.compare, (lesson.film[0], lesson.learned, lesson.deep_cut))
    assert end.on_boundary < min(start.on_boundary, cut.on_boundary)


def test_a_toy_that_is_not_shipped_is_learned(store, monkeypatch):
    monkeypatch.setattr("saved_engine.lesson.catalogue.RECIPE", -1)
    monkeypatch.setattr("saved_engine.lesson.prepared.TWINS", 0)
    monkeypatch.setattr(learning, "SCHEDULE", learning.Schedule(60, 0.02, 500))
    monkeypatch.setattr(learning, "SETTINGS", learning.Settings(steps=20, points=64))
    monkeypatch.setattr(learning, "MOMENTS", (0, 10, 20))
    monkeypatch.setattr(learning, "REFINEMENT_STEPS", 10)
    lesson = lesson_of(store, Toy("blobs", 2))
    assert lesson.compare(lesson.learned).reference_accuracy > 0.9
    assert lesson.learned.overlap <= Contract.gamma
    assert lesson.deep_cut.size <= 1 - DEEP_CUT.eta


def test_the_walk_stays_in_its_circle_and_lands_on_the_boundary(lesson):
    starts = [typical_start(lesson), *np.random.default_rng(0).uniform(-2.5, 2.5, (12, 2))]
    walks = [walk(lesson, tuple(start), 1.0) for start in starts]
    assert walks[0].reached
    for found in walks:
        points = found.points
        assert np.linalg.norm(points - points[0], axis=1).max() <= 1 + 1e-5
        assert found.reached == (margins(lesson.reference(points[-1:]))[0] <= TOLERANCE)
        halving = points[found.moves_until(len(points) - 1)[1]]
        gaps = np.linalg.norm(np.diff(halving, axis=0), axis=1)
        np.testing.assert_allclose(gaps[1:], gaps[:-1] / 2, atol=1e-5)


def test_a_walk_that_cannot_reach_the_boundary_says_so(lesson):
    surest = lesson.points[lesson.margins.argmax()]
    found = walk(lesson, tuple(surest), 0.2)
    assert not found.reached
    assert len(set(found.answers)) == 1 and found.phase(len(found.points) - 1) == "Out of reach"


@pytest.mark.parametrize("method", ["hoeffding", "clopper-pearson", "none"])
def test_bounds_are_wrong_as_often_as_the_binomial_law_says(method):
    population = np.arange(1000) < 305
    draws = redraw(population, samples=100, draws=4000, delta=0.2, method=method)
    counts = np.arange(101)
    bounds = [k / 100 if method == "none" else Rate(k, 100).bounds(0.2, method)[1] for k in counts]
    chance = binom.pmf(counts, 100, 0.305)[np.array(bounds) < 0.305].sum()
    assert draws.wrong.mean() == pytest.approx(chance, abs=4 * np.sqrt(chance / 4000))
    assert (chance <= 0.2) == (method != "none")


def test_drawing_again_keeps_the_earlier_draws(lesson):
    few, more = (
        redraw(lesson.population, samples=25, draws=count, delta=0.05, method="hoeffding")
        for count in (3, 8)
    )
    np.testing.assert_array_equal(few.measured, more.measured[:3])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_bound_of_step_7_covers_the_true_rate_of_step_6(shipped, shape):
    lesson = lesson_of(shipped, Toy(shape))
    low, high = lesson.verdict(lesson.deep_cut, DEEP_CUT).interval
    assert low <= lesson.population.mean() <= high


def test_the_sliders_start_at_a_fail_and_can_reach_a_pass(lesson, shipped, tmp_path, monkeypatch):
    assert lesson.verdict(lesson.deep_cut, DEEP_CUT).status == "fail"
    contract, stored = Contract(gamma=0.8, eta=0.2), refinements_of(shipped, lesson.toy)[0.8, 0.2]
    monkeypatch.setattr("saved_engine.lesson.prepared.STOPS", [(0.8, 0.2)])
    learning.prepare_refinements(lesson, tmp_path)
    arrays = read_arrays(tmp_path / ARRAYS)
    fresh = lesson.components(*(arrays[name][0] for name in ("masks", "head_weight", "head_bias")))
    assert [lesson.verdict(split, contract).status for split in (stored, fresh)] == ["pass"] * 2


@pytest.mark.parametrize("toy", TOYS)
def test_every_stop_of_the_sliders_meets_its_limits(shipped, toy):
    for (gamma, eta), split in refinements_of(shipped, toy).items():
        assert split.overlap <= gamma + 1e-9 and split.size <= 1 - eta + 1e-9
