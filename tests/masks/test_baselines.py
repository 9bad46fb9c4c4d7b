"""Each pruning baseline against its definition, written out with plain loops."""

import numpy as np
import pytest
import torch
from torch import nn

from saved_engine.masks import baselines
from saved_engine.masks.pool import TrainingPool
from saved_engine.models.inputs import Inputs
from saved_engine.models.loading import load_model
from tests import tiny


def pool_of(module, data):
    inputs, rows = Inputs(load_model(module, data, None), data), np.arange(len(data))
    return TrainingPool(inputs, rows, inputs.logits(rows), 0.2, None)


def centred(module, points):
    """So that every class is predicted for some inputs."""
    with torch.no_grad():
        module[-1].bias -= module(points).mean(0)
    return module.requires_grad_(False)


@pytest.fixture(scope="module")
def dense():
    data = tiny.blobs(rows=120, classes=3)
    points = torch.tensor(np.asarray(data.items))
    module = tiny.shaken(lambda: nn.Sequential(nn.Linear(6, 12), nn.Tanh(), nn.Linear(12, 3)))
    return centred(module, points), points, pool_of(module, data)


@pytest.fixture(scope="module")
def convolutional():
    data = tiny.images(rows=60)
    points = torch.tensor(data.pixels(data.native_spec())) / 255
    module = tiny.shaken(
        lambda: nn.Sequential(
            *(nn.Conv2d(3, 6, 3), nn.Tanh(), nn.Conv2d(6, 8, 3), nn.Tanh()),
            *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3)),
        )
    )
    return centred(module, points), points, pool_of(module, data)


def top(values, count):
    return sorted(np.argsort(-np.asarray(values))[:count])


def inputs_by_class(module, points):
    groups = [points[module(points).argmax(1) == index] for index in range(3)]
    assert all(len(group) for group in groups)
    return groups


def test_magnitude_keeps_the_heaviest_neurons_for_every_class(dense):
    module, _, pool = dense
    first, _, head = module
    weights = [
        first.weight[u].square().sum() + first.bias[u] ** 2 + head.weight[:, u].square().sum()
        for u in range(12)
    ]
    for mask in baselines.magnitude_masks(pool.network, 3, 0.5):
        assert list(np.flatnonzero(mask)) == top(weights, 6)


def test_structured_wanda_scores_a_neuron_by_its_class_activation_and_outgoing_weight(dense):
    module, points, pool = dense
    masks = baselines.structured_wanda_masks(pool, 0.5, np.random.default_rng(0))
    for index, own in enumerate(inputs_by_class(module, points)):
        hidden = module[:2](own)
        scores = [hidden[:, u].norm() * module[2].weight[index, u].abs() for u in range(12)]
        assert list(np.flatnonzero(masks[index])) == top(scores, 6)
    assert len(np.unique(masks, axis=0)) > 1


def test_wanda_keeps_each_rows_best_weights_by_weight_times_input_norm(convolutional):
    module, points, pool = convolutional
    masks = baselines.wanda_masks(pool, 0.5, np.random.default_rng(0))
    for index, own in enumerate(inputs_by_class(module, points)):
        for at, keep in zip((0, 2), masks.values(), strict=True):
            norms = [channel.norm() for channel in module[:at](own).unbind(1)]
            for row, kept in zip(module[at].weight, keep[index], strict=True):
                scores = torch.stack([k.abs() * n for k, n in zip(row, norms, strict=True)])
                assert list(np.flatnonzero(kept)) == top(scores.flatten(), kept.sum())


@pytest.mark.parametrize("size", [0.2, 0.5, 0.8])
def test_every_baseline_uses_most_of_the_budget_and_no_more(convolutional, size):
    pool, rng = convolutional[2], np.random.default_rng(0)
    layout = pool.network.layout
    weights = baselines.wanda_masks(pool, size, rng)
    zeroed = sum((~keep).reshape(3, -1).sum(1) for keep in weights.values())
    for kept in (
        layout.parameters(baselines.magnitude_masks(pool.network, 3, size)),
        layout.parameters(baselines.structured_wanda_masks(pool, size, rng)),
        layout.total - zeroed,
    ):
        assert (kept / layout.total <= size).all()
        assert (kept / layout.total > size - 0.15).all()


def test_overlap_of_weight_masks_counts_a_weight_between_two_layers_once(convolutional):
    pool = convolutional[2]
    masks = baselines.wanda_masks(pool, 0.5, np.random.default_rng(0))
    shared = baselines.weight_statistics(pool.network, masks)["shared"].sum(0)
    for first, second in np.ndindex(3, 3):
        assert shared[first, second] == sum((m[first] & m[second]).sum() for m in masks.values())
