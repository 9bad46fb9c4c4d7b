"""What needs a device whose memory and rules can be watched. `test_stand_in` runs this file."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import saved_engine as saved
from saved_engine import devices
from saved_engine.data import Dataset, read_data
from saved_engine.estimates import costs
from saved_engine.masks.lbmask import Learner
from saved_engine.models.inputs import Inputs
from saved_engine.models.loading import load_model
from saved_engine.training.loop import seeded
from tests import tiny
from tests.devices.conftest import BRIEF, subject_of
from tests.devices.stand_in import CARD, DEVICE, NAME

AN_IMAGE = 8 * 16 * 16 * 4  # bytes of the convolutional model's widest activations


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    store = saved.Store(tmp_path_factory.mktemp("stand-in"), with_shipped=False)
    return saved.decompose(*subject_of("resnet"), store=store, device="cpu", **BRIEF)


@contextmanager
def cramped(largest):
    CARD.largest, CARD.refusals = largest, 0
    try:
        yield
    finally:
        CARD.largest = np.inf
    assert CARD.refusals


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda error: error * torch.ones(1), "same device"),
        (lambda error: error.where(error > 0, float(error.detach())), "capturing"),
    ],
    ids=["host tensor", "sync"],
)
def test_a_planted_fault_in_the_learning_step_is_caught(run, monkeypatch, fault, message):
    scale = Learner.error_scale
    monkeypatch.setattr(Learner, "error_scale", lambda self, error: scale(self, fault(error)))
    with pytest.raises(RuntimeError, match=message):
        saved.refine(run, eta=0.9, steps=3)


@pytest.mark.parametrize(
    "work",
    [
        lambda run: saved.refine(run, eta=0.6, steps=2),
        lambda run: saved.refine(run, eta=0.7, steps=2, budget=600),
        lambda run: saved.inspect(*subject_of("resnet")[::-1], store=run.store),
        lambda run: saved.compact(run, classes=["0"], flops=0.8, steps=4),
        lambda run: saved.repair(run, "1", tiny.images(3, seed=5), steps=2),
        lambda run: saved.train(
            None, run.data, model=subject_of("resnet")[0], aware=saved.AwareOptions(steps=2)
        ),
    ],
    ids=["refine", "budget", "inspect", "compact", "repair", "aware"],
)
def test_a_batch_that_does_not_fit_is_halved(run, store, work):
    with cramped(12 * AN_IMAGE):
        work(run)


def test_restoring_a_layer_halves_its_batch(store):
    run = saved.decompose(*subject_of("mlp"), device="cpu", batch=1024, **BRIEF)
    saved.diagnose(run, device="cpu")
    with cramped(512 * 16 * 4):
        assert saved.diagnose(run, restore=run.layout.layers[0])["new_runs"]


def test_training_in_parts_of_a_batch_learns_the_same_weights(store, monkeypatch):
    monkeypatch.setenv("SAVED_PRECISION", "float32")
    options = {"arch": "mlp", "data": tiny.blobs(300), "epochs": 1, "width": 0.25}
    whole = saved.train(**options)
    with cramped(20 * 16 * 4):
        in_parts = saved.train(**options)
    torch.testing.assert_close(in_parts.network.tensors, whole.network.tensors, atol=1e-4, rtol=0)


def test_a_seed_repeats_the_devices_numbers_and_leaves_the_callers_alone(store):
    def trained(callers_seed):
        before = CARD.generator.manual_seed(callers_seed).get_state()
        model = saved.train("resnet", tiny.images(40, side=12), epochs=1, width=0.1)
        with seeded(0):  # which is the CPU's alone
            assert torch.equal(CARD.generator.get_state(), before)
        return model.id

    assert trained(1) == trained(2)


def learns_in(model, data):
    inputs = Inputs(model.to(DEVICE), data)
    with inputs.precision():
        return inputs.network(inputs.batch(np.arange(2))).dtype


def test_bfloat16_is_for_hardware_that_has_it_unless_the_user_chooses(store, monkeypatch):
    data = read_data("example:wordnet").subset(np.arange(0, 4000, 100))
    subject = load_model("example:wordnet-bert", data, store), data
    assert learns_in(*subject) == torch.bfloat16
    with monkeypatch.context() as patch:
        patch.setenv("SAVED_PRECISION", "float32")
        assert learns_in(*subject) == torch.float32
    older = replace(devices.ABILITIES[NAME], has_bfloat16=lambda _: False)
    monkeypatch.setitem(devices.ABILITIES, NAME, older)
    assert learns_in(*subject) == torch.float32
    monkeypatch.setenv("SAVED_PRECISION", "bfloat16")
    assert learns_in(*subject) == torch.bfloat16


def test_tables_and_models_that_rounding_changes_learn_in_float32():
    assert learns_in(*subject_of("mlp")) == torch.float32
    pixels = np.random.default_rng(0).integers(200, 203, (40, 4, 4, 1), np.uint8)
    data = Dataset.from_arrays(pixels, np.arange(40) % 3)
    module = tiny.shaken(
        lambda: nn.Sequential(nn.Flatten(), nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 3))
    )
    assert learns_in(load_model(module, data, None), data) == torch.float32


def test_a_budget_prices_replayed_steps(monkeypatch):
    """On a clock that counts launches, of which a step that is not replayed takes hundreds."""
    model, data = subject_of("mlp")
    pool = costs.trial_pool(model.to(DEVICE), data, np.arange(len(data)))
    monkeypatch.setattr(costs.time, "perf_counter", CARD.launches.total)
    assert 1 < 8 * costs.Rates.measure(pool, 0.5, 8).learning < 20


def test_the_manual_names_what_keeps_masks_from_repeating_on_cuda(run):
    CARD.launches.clear()
    saved.refine(run, eta=0.8, steps=2)
    manual = (Path(__file__).parents[2] / "docs" / "performance.md").read_text()
    is_unordered = any(name.startswith("index_add") for name in CARD.launches)
    assert is_unordered == ("`index_add`" in manual)
