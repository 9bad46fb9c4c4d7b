import itertools
import json

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import saved_engine
from saved_engine import api
from saved_engine.aware import lineage, terms
from saved_engine.aware.feature import AwareJob
from saved_engine.aware.options import AwareOptions
from saved_engine.aware.training import train_aware
from saved_engine.aware.trunk import split_off_trunk
from saved_engine.cli import main
from saved_engine.contract import Contract
from saved_engine.data import Dataset
from saved_engine.errors import InputError
from saved_engine.models.inputs import Inputs
from saved_engine.models.loading import load_model
from saved_engine.models.options import ORIGIN, ModelOptions
from saved_engine.progress import silent
from saved_engine.runs.catalogue import all_runs, stored_run
from saved_engine.storage.store import Store
from saved_engine.training import architectures
from saved_engine.training.loop import seeded
from tests import tiny


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    store, data = Store(tmp_path_factory.mktemp("home"), with_shipped=False), tiny.blobs(rows=3000)
    model = saved_engine.train("mlp", data, epochs=4, store=store)
    return api.decompose(model, data, Contract(eta=0.85), store=store, steps=60, points=0)


@pytest.fixture(scope="module")
def after(before):
    made = AwareJob(before.id, before.contract, AwareOptions(steps=300)).perform(
        before.store, silent
    )
    return stored_run(made["run"], before.store)


def test_a_cold_decomposition_of_the_new_model_is_more_faithful(before, after):
    assert after.plan.parent is None
    assert after.plan.settings == before.plan.settings
    assert after.verdict().disagreement < 0.7 * before.verdict().disagreement
    assert after.controls.random.disagreement > 2 * after.verdict().disagreement
    old, new = (run.evidence.accuracies()["reference_accuracy"] for run in (before, after))
    assert new > old - 0.02


def test_before_and_after_share_their_held_out_rows_and_find_each_other(before, after):
    assert sorted(after.evidence.rows) == sorted(before.evidence.rows)
    runs = all_runs(before.store)
    for run in (before, after):
        assert [one.id for one in lineage.before_and_after(run, runs)] == [before.id, after.id]
    assert lineage.before_and_after(before, [before]) == []


def test_the_shipped_aware_resnet_passes_within_a_point_while_random_masks_fail(store):
    plain, aware = (stored_run(f"example:fashion-resnet{end}", store) for end in ("", "-aware"))
    assert aware.verdict(Contract()).status == "pass"
    assert aware.controls.random.disagreement > 2 * Contract.epsilon
    old, new = (run.evidence.accuracies()["reference_accuracy"] for run in (plain, aware))
    assert new >= old - 0.01
    assert lineage.before_and_after(plain, all_runs(store))[1].id == aware.id


def family(name):
    if name == "bert":
        frame = tiny.sentences(60)
        data = Dataset.from_texts(frame["text"].tolist(), frame["label"].tolist())
        return load_model(
            tiny.encoder(), data, None, ModelOptions(tokenizer=tiny.tokenizer())
        ), data
    data = tiny.images(rows=40)
    module = tiny.shaken(lambda: getattr(architectures, name)(data.native_spec(), 3))
    return load_model(module, data, None), data


@pytest.mark.parametrize("name", ["bert", "resnet", "deit"])
def test_every_family_trains_a_copy_repeatably_and_records_its_rows(name):
    model, data = family(name)
    saved = {key: tensor.clone() for key, tensor in model.network.tensors.items()}
    first, second = (
        train_aware(model, data, AwareOptions("both", 2, batch=10), Contract()) for _ in "12"
    )
    assert all(torch.equal(saved[key], tensor) for key, tensor in model.network.tensors.items())
    assert first.id == second.id
    assert not torch.equal(saved["head/weight"], first.network.tensors["head/weight"])
    assert set(first.trained_on) == set(data.rows["key"])
    assert first.network.config[ORIGIN]["earlier_rows_known"] is False


@pytest.mark.parametrize(("share", "units"), [(0.01, 0), (0.15, 48), (0.25, 80)])
def test_trunk_and_rest_compute_what_the_whole_network_does_under_masks(share, units):
    model, data = family("resnet")
    network, batch = model.network, Inputs(model, data).batch(np.arange(4))
    parts = split_off_trunk(network, share)
    assert parts.units == units
    with seeded(0):
        gates = torch.rand(4, 2, network.layout.units).round()
    gates[..., :units] = 1
    features = parts.rest.features(parts.past_trunk(batch), gates[..., units:])
    torch.testing.assert_close(features, network.features(batch, gates))


def test_co_activation_is_the_mean_cosine_between_class_profiles():
    with seeded(0):
        groups, labels = [torch.rand(12, 5), torch.rand(12, 7)], torch.arange(12) % 3 * 2
    expected = 0
    for group in groups:
        profiles = [group[labels == label].mean(0) for label in (0, 2, 4)]
        for one, other in itertools.combinations(profiles, 2):
            expected += torch.cosine_similarity(one, other, 0) / 6
    assert terms.co_activation(groups, labels) == pytest.approx(float(expected))
    apart = nn.functional.one_hot(labels).float()
    assert terms.co_activation([apart], labels) == 0


def test_the_co_activation_penalty_lowers_co_activation(store):
    data = tiny.blobs()
    plain = saved_engine.train("mlp", data, epochs=3)
    trained = train_aware(plain, data, AwareOptions("co-activation", 80), Contract())

    def measured(model):
        activity = terms.Activity()
        model.network.features(Inputs(model, data).batch(np.arange(900)), probe=activity)
        labels = torch.tensor(data.label_indices(model.classes))
        return terms.co_activation(activity.groups, labels)

    assert measured(trained) < 0.7 * measured(plain)


def test_images_are_not_mirrored_when_their_side_tells_the_class():
    pixels, labels = np.zeros((40, 12, 12, 1), np.uint8), np.arange(40) % 2
    pixels[labels == 0, :, :6] = pixels[labels == 1, :, 6:] = 255
    data = Dataset.from_arrays(pixels, labels)
    module = nn.Sequential(nn.Flatten(), nn.Linear(144, 2, bias=False), nn.Linear(2, 2, bias=False))
    module[1].weight.data = torch.tensor(pixels[:2].reshape(2, -1) / 255).float()
    module[2].weight.data = torch.eye(2)
    inputs = Inputs(load_model(module, data, None), data)
    with seeded(0):
        assert terms.harmless_augmentation(inputs, np.arange(40), labels) is terms.shifted


def test_the_command_trains_from_scratch_and_from_a_given_model(store, tmp_path, capsys):
    data = tiny.blobs(rows=300)
    table = pd.DataFrame(data.items).add_prefix("x").assign(label=data.rows["label"])
    table.to_csv(tmp_path / "blobs.csv", index=False)
    common = ["train", "--data", str(tmp_path / "blobs.csv"), "--aware", "--steps=3", "--json"]
    assert main([*common, "--arch=mlp", "--epochs=2", f"--out={tmp_path / 'a'}"]) == 0
    first = json.loads(capsys.readouterr().out)
    assert main([*common, f"--model={tmp_path / 'a'}", f"--out={tmp_path / 'b'}"]) == 0
    assert json.loads(capsys.readouterr().out)["earlier_accuracy"] == first["accuracy"]
    manifests = [json.loads((tmp_path / name / "manifest.json").read_text()) for name in "ab"]
    assert manifests[1]["config"][ORIGIN]["model"] == manifests[0]["id"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Give --arch"),
        (["--model=example:fashion-resnet"], "--model with --aware"),
        (["--arch=mlp", "--model=example:fashion-resnet", "--aware"], "Give --arch"),
        (["--arch=mlp", "--alpha=2"], "Add --aware"),
        (["--arch=mlp", "--aware", "--alpha=nan"], "above 0"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(store, tmp_path, capsys, flags, message):
    assert main(["train", "--data=example:fashion", f"--out={tmp_path / 'm'}", *flags]) == 2
    assert message in capsys.readouterr().err


def test_an_unknown_penalty_is_named():
    with pytest.raises(InputError, match="no penalty 'dropout'"):
        AwareOptions("dropout")
