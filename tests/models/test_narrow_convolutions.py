"""A strided 1 × 1 convolution of few channels must get the right gradient. See `safe_to_train`."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from saved_engine.models.convert import with_residual_channels
from saved_engine.models.inputs import Inputs
from saved_engine.models.loading import load_model
from saved_engine.models.options import ModelOptions
from saved_engine.progress import silent
from saved_engine.training.loop import Schedule, fit
from tests import tiny


def narrow(channels):
    layers = [nn.Conv2d(3, channels, 3, padding=1), nn.Tanh()]
    layers += [nn.Conv2d(channels, 8, 1, stride=2), nn.Tanh(), nn.Flatten(), nn.Linear(512, 3)]
    return nn.Sequential(*layers)


@pytest.mark.parametrize("channels", [4, 7, 8, 12, 20])
def test_training_on_channels_last_pixels_equals_training_in_float64(channels):
    module = tiny.shaken(lambda: narrow(channels))
    exact = copy.deepcopy(module).double()
    pixels = torch.rand(64, 16, 16, 3, generator=torch.manual_seed(0)).permute(0, 3, 1, 2)
    labels, schedule = np.arange(64) % 3, Schedule(epochs=2, learning_rate=0.01, batch=32)
    fit(module, lambda rows: module(pixels[rows]), labels, np.ones(64, int), schedule, silent, 0)
    fit(
        exact,
        lambda rows: exact(pixels[rows].double()),
        labels,
        np.ones(64, int),
        schedule,
        silent,
        0,
    )
    torch.testing.assert_close(module[2].weight, exact[2].weight.float(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("general", [False, True], ids=["graph", "general"])
def test_a_stored_network_has_the_originals_gradient(general, store):
    data, module = tiny.images(32), tiny.shaken(lambda: narrow(4))
    model = load_model(module, data, store, ModelOptions(mean=[0], std=[1]))
    model = with_residual_channels(model) if general else model
    (weight,) = (one for one in model.network.weights.values() if one.shape == (8, 4, 1, 1))
    batch, labels = Inputs(model, data).batch(np.arange(32)), torch.arange(32) % 3
    weight.requires_grad_()
    F.cross_entropy(model.network(batch), labels).backward()
    F.cross_entropy(module.double()(batch.points.double()), labels).backward()
    torch.testing.assert_close(weight.grad, module[2].weight.grad.float(), atol=1e-5, rtol=1e-3)
