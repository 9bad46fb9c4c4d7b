"""Anyone's masks are judged as given. The oracle is the user's own module, with outputs zeroed."""

import copy
import json

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch import nn

import saved_engine
from pages.common.view_model import Moved, Switched, View, change
from saved_engine import InputError
from saved_engine.cli import main
from saved_engine.data import Dataset
from saved_engine.masks.given import by_layer, by_unit
from saved_engine.pipeline.repeat import repeat
from saved_engine.runs.catalogue import stored_run
from tests import tiny
from tests.models.test_families import build

QUICKLY = {"steps": 20, "points": 32, "verdict_only": True}


@pytest.fixture
def given():
    rng = np.random.default_rng(0)
    module = tiny.shaken(
        lambda: nn.Sequential(
            nn.Linear(6, 20), nn.ReLU(), nn.Linear(20, 12), nn.ReLU(), nn.Linear(12, 3)
        )
    )
    points = torch.tensor(rng.normal(size=(900, 6)), dtype=torch.float32)
    with torch.no_grad():
        module[4].bias -= module(points).mean(0)
    data = Dataset.from_arrays(points.numpy(), module(points).argmax(1).numpy())
    return module, data, {"0": rng.random((3, 20)) < 0.9}


def test_masks_over_the_limits_are_judged_as_they_are(store, given):
    module, data, masks = given
    run = saved_engine.decompose(module, data, masks=masks, **QUICKLY)
    back = run.masks_by_layer()
    assert (back["0"] == masks["0"]).all() and back["2"].all() and list(back) == ["0", "2"]
    assert run.verdict().statuses["size"] == run.verdict().statuses["overlap"] == "fail"
    assert saved_engine.decompose(module, data, masks=back, **QUICKLY).id == run.id
    assert saved_engine.decompose(module, data, masks={"0": ~back["0"]}, **QUICKLY).id != run.id
    assert saved_engine.inspect(data, module)["layers"] == {"0": 20, "2": 12}
    assert repeat(run.stored)["same_units"] == 1


def test_neither_limits_nor_refitting_change_given_masks(store, given):
    module, data, masks = given
    run = saved_engine.decompose(module, data, masks=masks, **QUICKLY)
    loose = saved_engine.refine(run, eta=0, gamma=1)
    assert loose.stored.record.digest == run.stored.record.digest
    assert loose.verdict().statuses["size"] == "pass"
    refitted = saved_engine.decompose(module, data, masks=masks, compensate=True, **QUICKLY)
    frozen = saved_engine.refine(refitted, compensate=False)
    assert (refitted.summary()["weights"], frozen.summary()["weights"]) == ("refitted", "frozen")
    assert (refitted.masks == run.masks).all() and (frozen.masks == run.masks).all()
    assert saved_engine.refine(run, method="obs").sizes.max() <= 0.5
    for event in (Switched("refitted"), Moved("eta", 0.7)):
        job = change(View.of(run.stored), event, lambda name: stored_run(name, store)).start
        assert (job.method, job.compensate) == ("given", isinstance(event, Switched))


@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
def test_the_command_reads_a_file(blob_run, tmp_path, capsys, suffix):
    masks, file = saved_engine.Run(blob_run).masks_by_layer(), tmp_path / f"masks{suffix}"
    np.savez(file, **masks) if suffix == ".npz" else safetensors.numpy.save_file(masks, file)
    subject = blob_run.plan.subject
    sources = ["--model", f"stored:{subject.model}", "--data", f"stored:{subject.data}"]
    assert main(["decompose", *sources, "--masks", str(file), "--steps=9", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["method"], result["overlap"]) == ("given", blob_run.overlap)
    file.write_text("0,1")
    assert main(["decompose", *sources, "--masks", str(file)]) == 2
    assert "cannot be read as masks" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["Bert", "timm-vit", "handmade", "residual-resnet", "electra"])
def test_a_layers_mask_means_that_layers_outputs(name):
    """Whatever an output that is cut holds, the component's features stay the same."""
    model, batch, _, module, _ = build(name)
    network, rng = model.network, np.random.default_rng(0)
    masks = rng.random((2, network.layout.units)) < 0.7
    layers = by_layer(network, masks)
    assert (by_unit(network, layers, 2) == masks).all()
    changed = copy.deepcopy(module)
    for path, mask in layers.items():
        changed.get_submodule(path).weight.data[~mask[0]] += 1
    other = build.__wrapped__(name, changed)[0].network
    expected, actual = (one.cut(masks[0])(batch) for one in (network, other))
    torch.testing.assert_close(actual, expected)
    assert not torch.allclose(other(batch), network(batch))


@pytest.mark.parametrize(
    ("model", "masks", "message"),
    [
        ("handmade", {"hiden": np.ones((3, 7))}, "'hiden'.* nearest names are hidden"),
        ("handmade", {"hidden": np.ones((7, 3))}, r"'hidden' has the shape \[7, 3\]. Give \[3, 7"),
        ("handmade", {"hidden": np.full((3, 7), 0.5)}, "'hidden' has other values"),
        ("handmade", {"b": np.eye(3, 8)}, "'b'.* --residual-channels"),
        ("handmade", {"a": np.eye(3, 6)}, "'depthwise' is coupled to an output of 'a'"),
        ("timm-vit", {"blocks.0.attn.qkv": 1 - np.eye(3, 72)}, "Output 24 of 'blocks.0.attn.qkv'"),
        ("handmade", {}, "name no layer"),
    ],
)
def test_a_wrong_mask_is_refused_by_its_layer(model, masks, message):
    with pytest.raises(InputError, match=message):
        by_unit(build(model)[0].network, masks, 3)
