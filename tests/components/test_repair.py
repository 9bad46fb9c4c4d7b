import json
import shlex

import numpy as np
import pandas as pd
import pytest
import torch

import saved_engine
from saved_engine import repair
from saved_engine.cli import main
from saved_engine.components.repairs import Change, repair_command
from saved_engine.data import Dataset, concat
from saved_engine.errors import InputError
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.storage.store import Store
from tests import tiny
from tests.components.conftest import awkward_blobs


def new_cluster(count=24, seed=0, label=None):
    """Points far from all the data, which a model can learn without forgetting anything."""
    points = np.random.default_rng(seed).normal(size=(count, 6)) * 0.3 + [7, -7, 7, -7, 7, -7]
    return Dataset.from_arrays(points, None if label is None else [label] * count)


def neglected_class(run):
    said = LoadedRun.of(run).score(new_cluster()).decomposed
    return int(np.bincount(said, minlength=len(run.classes)).argmin())


def same_tensors(first, second):
    return all(torch.equal(one, second.tensors[name]) for name, one in first.tensors.items())


def test_one_component_learns_the_examples_and_no_other_changes(run_of, tmp_path):
    run = run_of("mlp")
    at, reference = neglected_class(run), LoadedRun.of(run).model.network
    weights = {name: tensor.clone() for name, tensor in reference.tensors.items()}
    done = repair(run, run.classes[at], new_cluster())
    assert all(torch.equal(weights[name], one) for name, one in reference.tensors.items())

    elsewhere = saved_engine.open_run(
        done.run.save(tmp_path / "run.zip"), Store(tmp_path / "other")
    )
    old, new = LoadedRun.of(run), LoadedRun.of(elsewhere)
    assert elsewhere.plan.parent == run.id and elsewhere.summary()["exploratory"]
    same = [same_tensors(*pair) for pair in zip(old.components, new.components, strict=True)]
    assert same == [index != at for index in range(4)] == done.digests()["Bit-identical"].tolist()
    assert ((run.evidence.scores == elsewhere.evidence.scores).all(0) == same).all()

    assert (new.score(new_cluster(seed=1)).decomposed == at).mean() > 0.9  # unseen, and alike
    for way in ("component", "whole"):
        examples = getattr(done.record, way).examples
        assert examples.fixed == examples.wrong_before > 12
    right = [one.decomposed == one.labels for one in (run.evidence, elsewhere.evidence)]
    held_out = done.record.component.held_out
    assert held_out.regressed == (right[0] & ~right[1]).sum() < 0.03 * held_out.inputs
    assert held_out.fixed == (~right[0] & right[1]).sum()
    assert len(done.moved()) == held_out.fixed + held_out.regressed
    assert held_out.elsewhere == 0


def test_held_out_examples_are_left_out_and_said_to_be(run_of, tmp_path, capsys):
    run = run_of("mlp")
    judged = run.data.subset(run.evidence.rows[run.evidence.labels == 1][:5])
    with pytest.raises(InputError, match="held-out row"):
        repair(run, None, judged)

    clean = new_cluster(label=run.classes[1])
    mixed = concat(judged, clean)
    table = pd.DataFrame(mixed.items, columns=list("abcdef")).assign(label=mixed.rows["label"])
    table.to_csv(tmp_path / "fixes.csv", index=False)
    command = ["repair", run.id, "--data", str(tmp_path / "fixes.csv"), "--steps", "5", "--json"]
    assert main([*command, "--out", str(tmp_path / "repaired")]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["held_out_left_out"] == 5
    assert "5 of the examples are held-out rows" in printed.err
    without = repair(run, None, clean, steps=5).run
    repaired = saved_engine.open_run(tmp_path / "repaired")
    np.testing.assert_array_equal(repaired.evidence.scores, without.evidence.scores)

    assert main([*shlex.split(repair_command(without))[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["run"] == without.id


def test_a_second_repair_keeps_the_first(run_of):
    run = run_of("mlp")
    first = repair(run, "0", steps=5).run
    second = repair(first, "2", steps=5).run
    same = (first.evidence.scores == second.evidence.scores).all(0)
    assert same.tolist() == [True, True, False, True]
    assert set(first.plan.edit.keys) < set(second.plan.edit.keys)
    judged = run.data.rows["key"].to_numpy()[run.evidence.rows]
    assert not set(second.plan.edit.keys) & set(judged.tolist())


@pytest.mark.parametrize("family", ["bert", "resnet", "deit"])
def test_every_family_can_be_repaired(run_of, family):
    run = run_of(family)
    fresh = tiny.images(3, side=20, seed=5)
    if family == "bert":
        fresh = Dataset.from_texts(["the bread is very near the river of the cat", "soup"])
    done = repair(run, run.classes[1], fresh, steps=3)
    assert done.digests()["Bit-identical"].tolist() == [True, False, True]
    changed = [way.parameters_changed for way in (done.record.component, done.record.whole)]
    assert 0 < changed[0] < changed[1]


def test_weights_that_wanda_zeroed_stay_zero(run_of):
    base = run_of("mlp")
    run = saved_engine.decompose(
        LoadedRun.of(base).model, awkward_blobs(), method="wanda", store=base.store, **tiny.QUICK
    )
    old, new = (LoadedRun.of(one).components[0] for one in (run, repair(run, "0", steps=5).run))
    for name in LoadedRun.of(run).decomposition.weight_masks:
        assert (old.tensors[name] == 0).any()
        assert torch.equal(old.tensors[name] == 0, new.tensors[name] == 0)
    assert not same_tensors(old, new)


def test_examples_that_cannot_be_used_are_refused_with_the_reason(run_of):
    run = run_of("mlp")
    twice = concat(*(new_cluster(label=name) for name in run.classes[:2]))
    for name, examples, reason in (
        (None, None, "--class"),
        (None, new_cluster(), "--class"),
        ("0", new_cluster(label="zebra"), "'zebra'"),
        ("0", twice, "two labels"),
        ("0", Dataset.from_texts(["words"]), "reads vector inputs"),
        ("0", Dataset.from_arrays(np.ones((2, 3))), "columns"),
    ):
        with pytest.raises(InputError, match=reason):
            repair(run, name, examples)


def test_a_change_is_counted_by_hand():
    labels, before, after = np.array([[0, 0, 1, 1, 2], [1, 0, 1, 2, 2], [0, 0, 0, 1, 2]])
    assert Change.of(labels, before, after, 0) == Change(5, 2, 2, 1, 0.5, 1.0, 1)
