from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from saved_engine.labs.kernel import conjunctions, salience, tasks
from saved_engine.labs.kernel.readouts import fit

SINGLES, WITH_CONTEXT = [(0,), (1,)], [(0, 1), (0, 2)]


@pytest.mark.parametrize(
    ("task", "sizes", "seen", "solvable", "family", "exact", "determined"),
    [
        (tasks.addition(), (17, 64), 36, True, SINGLES, True, 64),
        (tasks.context("CD-1"), (70, 2), 144, True, WITH_CONTEXT, True, 2),
        (tasks.context("CD-2"), (64, 8), 135, True, WITH_CONTEXT, True, 8),
        (tasks.context("CD-3"), (54, 18), 120, True, WITH_CONTEXT, True, 18),
        (tasks.context("CD-3"), (54, 18), 120, True, conjunctions.subsets(3, 2), True, 0),
        (tasks.equivalence((5, 5), 1), (36, 64), 57, False, SINGLES, False, 0),
        (tasks.ordering(7), (12, 30), 27, True, SINGLES, True, 12),
    ],
)
def test_reference_table(task, sizes, seen, solvable, family, exact, determined):
    found = conjunctions.determination(task, family)
    assert (task.train.sum(), task.test.sum()) == sizes
    assert conjunctions.seen_design(task).shape[1] == seen
    assert conjunctions.solvable(task) is solvable
    assert (found.exact_fit, found.determined[task.test].sum()) == (exact, determined)


def random_task(seed, sizes, share):
    rng, items = np.random.default_rng(seed), tasks.grid(*sizes)
    names = tuple(tuple(map(str, range(size))) for size in sizes)
    targets, train = rng.normal(size=len(items)), rng.random(len(items)) < share
    return tasks.Task(items, targets, train, False, tuple("abcd"[: len(sizes)]), names)


@pytest.mark.parametrize("sizes", [(6, 7), (3, 4, 5), (3, 3, 3, 3)])
def test_predictions_are_sums_of_seen_terms_and_match_an_explicit_readout(sizes):
    task, shares = random_task(1, sizes, 0.3), salience.relu_saliences(4, len(sizes))
    fitted = fit(task, shares)
    for item, prediction in enumerate(fitted.predictions):
        terms = conjunctions.terms(fitted, item)
        assert sum(term.value for term in terms) == approx(prediction)
        assert all(term.value == 0 for term in terms if not term.seen_in)
    # The oracle: the smallest weights on centred features that fit, with a free intercept.
    features, targets = conjunctions.features(task.items, shares), task.targets[task.train]
    centred = features - features[task.train].mean(axis=0)
    weights = np.linalg.lstsq(centred[task.train], targets - targets.mean(), rcond=1e-10)[0]
    assert fitted.predictions == approx(centred @ weights + targets.mean())


@pytest.mark.parametrize("seed", range(10))
def test_determined_means_connected_through_training_items(seed):
    task = random_task(seed, (7, 7), 0.15)
    rows, columns = (task.items + np.array([0, 7])).T
    edges = coo_array(
        (np.ones(task.train.sum()), (rows[task.train], columns[task.train])), (14, 14)
    )
    part = connected_components(edges, directed=False)[1]
    found = conjunctions.determination(task, SINGLES)
    assert found.determined.tolist() == (part[rows] == part[columns]).tolist()


def test_a_product_cannot_be_solved():
    task = tasks.addition()
    assert not conjunctions.solvable(replace(task, targets=(task.items - 4.0).prod(axis=1)))


def test_additivity_tells_a_kernel_from_noise_and_knows_when_it_says_nothing():
    task, rng = tasks.addition(), np.random.default_rng(0)
    assert conjunctions.additivity(task, fit(task, [0.3, 0.4]).predictions) == approx(1)
    assert conjunctions.additivity(task, rng.normal(size=81)) < 0.5
    assert conjunctions.additivity(task, np.ones(81)) is None
    assert conjunctions.additivity(tasks.context("CD-1"), rng.normal(size=72)) is None
