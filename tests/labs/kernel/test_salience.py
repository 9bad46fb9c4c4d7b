from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

from saved_engine.errors import InputError
from saved_engine.labs.kernel import conjunctions, salience
from saved_engine.labs.kernel.tasks import grid


def multi_hot(items):
    return np.hstack([conjunctions.one_hot(items, (c,)) for c in range(items.shape[1])])


def test_features_built_from_saliences_give_them_back():
    items = grid(2, 6, 6)
    features = conjunctions.features(items, np.array([0.2, 0.1, 0.1]))
    found = salience.measure(features, items)
    assert features.shape[1] == 146
    assert found.kappa == approx([0, 0.2, 0.5, 1])
    assert found.saliences == approx([0.2, 0.1, 0.1])
    assert found.structure == approx(1)


@pytest.mark.parametrize(
    ("weight", "kappa", "structure"), [(1, [0, 1, 2], 1), (2, [0, 2.5, 5], 0.735294)]
)
def test_multi_hot_is_additive(weight, kappa, structure):
    items = grid(3, 3)
    found = salience.measure(multi_hot(items) * np.repeat([weight, 1], 3), items)
    assert found.kappa == approx(kappa)
    assert found.saliences == approx([0.5, 0])
    assert found.structure == approx(structure, abs=1e-5)


def test_quadratic_kernel():
    assert salience.from_kappa(np.array([1.0, 4, 9, 16])) == approx([0.2, 0.133333, 0], abs=1e-5)


@pytest.mark.parametrize("n_components", [2, 3, 4, 5])
def test_saliences_ignore_the_scale_and_shift_of_a_kernel(n_components):
    rng = np.random.default_rng(n_components)
    shares = rng.dirichlet(np.ones(n_components)) / salience.multiplicities(n_components)
    kappa = salience.to_kappa(salience.checked(shares, n_components))
    assert (kappa[0], kappa[-1]) == approx((0, 1))
    assert salience.from_kappa(7 * kappa - 3) == approx(shares)


def test_image_noise_is_not_taken_for_salience_of_the_whole_item():
    rng = np.random.default_rng(0)
    items = grid(4, 4).repeat(12, axis=0)
    sources = 5 * items + rng.integers(5, size=items.shape) + [0, 20]
    features = np.hstack([multi_hot(items), np.eye(40)[sources].sum(axis=1)])
    assert salience.measure(features, items, sources).saliences == approx([0.5, 0])
    assert salience.measure(features, items).kappa[2] > 2.2


def test_negative_estimates_are_reported_and_clipped_only_for_the_theory():
    items = grid(3, 3)
    kernel = np.array([0, 0.6, 1])[salience.overlaps(items, items)]
    repeated = np.linalg.cholesky(np.kron(kernel, np.ones((2, 2))) + 2 * np.eye(18))
    found = salience.measure(repeated, items.repeat(2, axis=0))
    assert found.saliences == approx([0.6, -0.2])
    assert salience.nearest_valid(found.saliences) == approx([0.5, 0])


def test_undefined_salience_says_why():
    with pytest.raises(InputError, match="no more alike"):
        salience.measure(np.ones((9, 3)), grid(3, 3))
    with pytest.raises(InputError, match="exactly 1 of the 2"):
        salience.measure(np.eye(2), np.array([[0, 0], [1, 1]]))


@pytest.mark.parametrize(
    ("depth", "two", "three"),
    [
        (0, 0.5, [0.333333, 0, 0]),
        (1, 0.426422, [0.270680, 0.055877, 0.020329]),
        (3, 0.337326, [0.203501, 0.094238, 0.106783]),
        (10, 0.203256, [0.114946, 0.099892, 0.355486]),
        (100, 0.036223, [0.019151, 0.027150, 0.861096]),
    ],
)
def test_salience_against_depth(depth, two, three):
    assert salience.relu_saliences(depth, 2)[0] == approx(two, abs=1e-5)
    assert salience.relu_saliences(depth, 3) == approx(three, abs=1e-5)


def test_a_sampled_network_is_close_to_the_infinite_one():
    rng, items = np.random.default_rng(0), grid(2, 6, 6)
    hidden = multi_hot(items)
    for depth in (1, 2, 3):
        hidden = np.maximum(hidden @ rng.standard_normal((hidden.shape[1], 2048)), 0)
        expected = salience.relu_saliences(depth, 3)
        assert salience.measure(hidden, items).saliences == approx(expected, abs=0.04)


@pytest.mark.parametrize("n_components", [2, 3, 4, 5])
def test_depth_gives_valid_saliences_that_tend_to_a_look_up_table(n_components):
    depths = (0, 1, 2, 5, 100, salience.MAX_DEPTH)
    found = [
        salience.checked(salience.relu_saliences(d, n_components), n_components) for d in depths
    ]
    assert all(before[-1] < after[-1] for before, after in pairwise(found))
    assert found[-1][-1] > 0.95
