"""Calibration, prices and the refit, each against a plain computation."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from saved_engine.data import Dataset
from saved_engine.errors import InputError
from saved_engine.masks.compensation import calibration, surgeon
from saved_engine.masks.compensation.refit import changes_for, compensated
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import Heads, Ridge
from tests import tiny
from tests.diagnosis import planted
from tests.masks.test_baselines import pool_of

ROWS, WIDTH = 120, 8  # one batch


def calibrated(pool, **settings):
    """On every row, for every class."""
    found = calibration.calibrate(pool, 10**6, np.random.default_rng(0))
    return replace(found, **{"damping": 0, "blend": 0} | settings)


def network_of(*between, classes=3, seed=0):
    """A layer of units, and a second layer that reads them. Its gradient is the same everywhere."""
    torch.manual_seed(seed)
    module = nn.Sequential(nn.Linear(12, WIDTH), *between, nn.Linear(WIDTH, classes))
    points = torch.randn(ROWS, 12) @ torch.randn(12, 12) / 3
    return module.requires_grad_(False), points


def pool_for(module, points):
    labels = np.arange(len(points)) % module[-1].out_features
    return pool_of(module, Dataset.from_arrays(points.numpy(), labels))


def scores(pool, found):
    return np.hstack([pool.inputs.outputs(c, pool.sources) for c in found.components(pool.network)])


def least_squares(read, target):
    """The weights, with the bias last, and the sum of squared errors."""
    read = np.column_stack([read, np.ones(len(read))]).astype(float)
    weights, errors, *_ = np.linalg.lstsq(read, target.astype(float))
    return weights, errors[0]


def test_a_duplicated_unit_is_the_one_to_go_and_is_cut_at_no_loss():
    module, points = network_of(nn.ReLU())
    module[0].weight[5], module[0].bias[5] = 2 * module[0].weight[1], 2 * module[0].bias[1]
    pool = pool_for(module, points)
    found = calibrated(pool, damping=1e-6)
    masks = surgeon.choose_units(found, 1 - 1 / WIDTH, 1.0, np.random.default_rng(0))
    assert (masks.sum(1) == WIDTH - 1).all() and (masks[:, 1] ^ masks[:, 5]).all()
    frozen = scores(pool, Decomposition(masks, Heads.of(pool.network)))
    assert np.abs(frozen - pool.logits).max() > 0.01
    np.testing.assert_allclose(scores(pool, compensated(found, masks)), pool.logits, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_refit_is_a_plain_least_squares(seed):
    module, points = network_of(nn.Tanh(), seed=seed)
    pool, read = pool_for(module, points), module[:2](points).numpy()
    masks = np.random.default_rng(seed).random((3, WIDTH)) < 0.6
    heads = compensated(calibrated(pool), masks).heads
    for index, mask in enumerate(masks):
        expected, _ = least_squares(read[:, mask], pool.logits[:, index])
        fitted = np.append(heads.weight[index, mask], heads.bias[index])
        np.testing.assert_allclose(fitted, expected, atol=2e-4)


@pytest.mark.parametrize(
    "options", [{"padding": 1, "stride": 2}, {"padding": "same", "dilation": 2}]
)
def test_a_convolution_is_refitted_on_its_patches(options, monkeypatch):
    """By weighted least squares, where a position counts by its squared gradient."""
    monkeypatch.setattr(calibration, "POSITIONS", 10**6)
    module = tiny.shaken(
        lambda: nn.Sequential(
            *(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.Conv2d(4, 5, 3, **options), nn.Tanh()),
            *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(5, 3)),
        )
    )
    data = tiny.images(rows=30, side=8)
    pool, mask = pool_of(module, data), np.array([1, 0, 1, 0, 1, 1, 1, 1, 1], bool)
    changes = changes_for(calibrated(pool), 0, mask, torch.tensor(~mask).float())
    added = next(one for one in changes.values() if one.dim() == 4)

    read = module[:2](pool.inputs.batch(pool.sources).points)
    output = module[2](read)
    (slope,) = torch.autograd.grad(module[3:](output)[:, 0].sum(), output)
    padded = options | {"padding": options.get("dilation", 1)}
    patches = nn.functional.unfold(read[:, mask[:4]], 3, **padded).mT.flatten(0, 1)
    weights = slope.norm(dim=1).flatten()[:, None]
    known = nn.functional.pad(patches, (0, 1), value=1) * weights
    target = output.flatten(2).mT.flatten(0, 1) * weights
    expected = torch.linalg.lstsq(known.double(), target.double()).solution[:-1].T.float()
    refitted = (module[2].weight + added)[:, mask[:4]].flatten(1)
    torch.testing.assert_close(refitted, expected, atol=5e-3, rtol=0)


def test_prices_match_brute_force_on_a_linear_network(monkeypatch):
    monkeypatch.setattr(surgeon, "OWN_CORRECTION", 0)
    module, points = network_of()
    pool, read = pool_for(module, points), module[0](points).numpy()
    prices, kept = surgeon.Prices(calibrated(pool), 0, 3), np.ones((3, WIDTH), bool)

    def error(index, mask):
        return least_squares(read[:, mask], pool.logits[:, index])[1]

    for going in ([[0], [1, 2], []], [[3, 4], [], [5]], [[], [], []]):
        for index, mask in enumerate(kept):
            units = np.flatnonzero(mask)
            each = [error(index, mask & (np.arange(WIDTH) != unit)) for unit in units]
            expected = np.array(each) - error(index, mask)
            np.testing.assert_allclose(prices.current()[index, units], expected, 0.01, 1e-3)
        cut = np.array([np.isin(np.arange(WIDTH), units) for units in going])
        prices.cut(cut)
        kept &= ~cut


def test_units_that_no_layer_can_make_up_for_are_ranked_by_their_effect(monkeypatch):
    monkeypatch.setattr("saved_engine.masks.compensation.consumers.WIDEST", WIDTH - 1)
    module, points = network_of(nn.Tanh())
    module[-1].weight[:, :4] *= 1e-3
    found = calibrated(pool_for(module, points))
    masks = surgeon.choose_units(found, 0.5, 1.0, np.random.default_rng(0))
    assert not found.consumers and masks[:, 4:].all() and not masks[:, :4].any()


@pytest.mark.parametrize("seed", range(4))
def test_the_chosen_units_keep_within_size_and_overlap(seed):
    rng = np.random.default_rng(seed)
    size, gamma = rng.uniform(0.15, 0.35), rng.uniform(0.3, 1)
    module = tiny.shaken(
        lambda: nn.Sequential(
            nn.Linear(6, 40), nn.ReLU(), nn.Linear(40, 30), nn.ReLU(), nn.Linear(30, 4)
        )
    )
    pool = pool_of(module, tiny.blobs(200))
    masks = surgeon.choose_units(calibrated(pool, damping=0.01), size, gamma, rng)
    largest, overlap = Decomposition(masks, Heads.of(pool.network)).size_and_overlap(pool.network)
    assert 0.8 * size < largest <= size and overlap <= gamma


def test_the_ridge_takes_the_penalty_of_least_error_on_rows_left_out(monkeypatch):
    monkeypatch.setattr("saved_engine.masks.heads.RIDGES", np.array([1e-3, 0.3, 100]))
    rng = np.random.default_rng(0)
    features = rng.normal(size=(30, 20))
    targets = features @ rng.normal(size=20) / 3 + rng.normal(size=30)

    def fitted(rows, penalty):
        centred = features[rows] - features[rows].mean(0)
        weight = np.linalg.solve(
            centred.T @ centred + penalty * np.eye(20), centred.T @ targets[rows]
        )
        return weight, targets[rows].mean() - features[rows].mean(0) @ weight

    def left_out(penalty):
        fits = [fitted(np.arange(30) != at, penalty) for at in range(30)]
        return sum((features[at] @ w + b - targets[at]) ** 2 for at, (w, b) in enumerate(fits))

    best = min(np.array([1e-3, 0.3, 100]) * features.var(0).sum(), key=left_out)
    weight, _ = Ridge(features, targets).fit(targets)
    np.testing.assert_allclose(weight, fitted(slice(None), best)[0], atol=1e-5)


def test_statistics_do_not_grow_as_classes_times_width_squared():
    def needed(classes):
        module = nn.Sequential(nn.Linear(12, 1024), nn.ReLU(), nn.Linear(1024, classes))
        return calibration.memory_needed(pool_for(module, torch.randn(classes, 12)).network)

    assert needed(1000) < 0.1 * 4 * 1000 * 1024**2


def test_too_little_memory_is_said_before_the_work(monkeypatch):
    pool = pool_for(*network_of(nn.ReLU()))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=100))
    with pytest.raises(InputError, match=r"needs .* GB of memory.*--method lbmask"):
        calibrated(pool)


@pytest.mark.parametrize("seed", range(3))
def test_the_last_copy_of_a_unit_is_kept(store, seed):
    run = planted.decompose(
        store, built=planted.redundant, seed=seed, eta=0.7, gamma=1, method="obs", steps=900
    )
    assert run.masks[:, :72].reshape(planted.CLASSES, 6, 12).any(1).all()
