"""Each step shows what its words say."""

import itertools

import numpy as np
import pytest
from scipy.stats import binom

from saved_engine.bounds import Rate
from saved_engine.contract import Contract, margins
from saved_engine.errors import InputError
from saved_engine.lesson import learning
from saved_engine.lesson.catalogue import lesson_of, refinement_of
from saved_engine.lesson.coverage import redraw
from saved_engine.lesson.prepared import CUTS, DEEP_CUT, FILMED, KIND, OVERLAPS, TWINS, lesson_id
from saved_engine.lesson.toys import CLASS_COUNTS, REACH, SHAPES, Toy
from saved_engine.lesson.walk import TOLERANCE, typical_start, walk
from saved_engine.storage.folders import digest


@pytest.mark.parametrize("toy", [Toy(*each) for each in itertools.product(SHAPES, CLASS_COUNTS)])
def test_every_toy_is_shipped_and_makes_the_lessons_points(store, toy):
    assert store.is_shipped(store.get(KIND, lesson_id(toy)))
    lesson = lesson_of(store, toy)
    assert (np.abs(lesson.held_out.points) < REACH).all(1).mean() > 0.95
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
    start, end, cut = map(lesson.compare, (lesson.at(0), lesson.learned, lesson.deep_cut))
    assert end.on_boundary < min(start.on_boundary, cut.on_boundary)


def test_an_unknown_toy_is_refused():
    with pytest.raises(InputError, match="2 to 5 classes"):
        Toy("spirals", 6)


def test_a_toy_that_is_not_shipped_is_learned(store, monkeypatch):
    monkeypatch.setattr("saved_engine.lesson.prepared.RECIPE", -1)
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
        points = np.array([move.point for move in found.moves], np.float32)
        assert np.linalg.norm(points - points[0], axis=1).max() <= 1 + 1e-5
        assert found.reached == (margins(lesson.reference(points[-1:]))[0] <= TOLERANCE)
        halving = points[[move.phase == "bisection" for move in found.moves]]
        gaps = np.linalg.norm(np.diff(halving, axis=0), axis=1)
        np.testing.assert_allclose(gaps[1:], gaps[:-1] / 2, atol=1e-5)


def test_a_walk_that_cannot_reach_the_boundary_says_so(lesson):
    surest = lesson.held_out.points[margins(lesson.logits).argmax()]
    found = walk(lesson, tuple(surest), 0.2)
    assert not found.reached
    assert {move.answer for move in found.moves} == {found.moves[0].answer}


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
def test_the_bound_of_step_7_covers_the_true_rate_of_step_6(store, shape):
    lesson = lesson_of(store, Toy(shape))
    low, high = lesson.verdict(lesson.deep_cut, DEEP_CUT).interval
    assert low <= lesson.population.mean() <= high


def test_the_sliders_start_at_a_fail_and_can_reach_a_pass(lesson):
    assert lesson.verdict(lesson.deep_cut, DEEP_CUT).status == "fail"
    contract = Contract(gamma=0.8, eta=0.2)
    first, second = (learning.refine(lesson, contract) for _ in range(2))
    assert lesson.verdict(first, contract).status == "pass"
    np.testing.assert_array_equal(first.masks, second.masks)


@pytest.mark.parametrize("toy", [Toy(shape, count) for shape in SHAPES for count in CLASS_COUNTS])
def test_every_stop_of_the_sliders_is_shipped_and_meets_its_limits(store, toy):
    assert store.find(KIND, digest(lesson_id(toy), OVERLAPS, CUTS))
    for gamma, eta in itertools.product(OVERLAPS, CUTS):
        split = refinement_of(store, toy, gamma, eta)
        assert split.overlap <= gamma + 1e-9 and split.size <= 1 - eta + 1e-9
