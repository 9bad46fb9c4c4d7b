"""Each command that a diagnosis prints is run as printed, and does what was promised."""

import numpy as np
import pytest

import saved_engine
from saved_engine import Contract
from saved_engine.aware.options import AwareOptions
from saved_engine.data.copies import known_keys
from saved_engine.diagnosis.full_runs import restore_layer
from saved_engine.models.model import Model
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.runs.catalogue import stored_run
from tests.diagnosis import planted


def remedy(run, action, **thresholds):
    offered = saved_engine.diagnose(run, **thresholds)["remedies"]
    return next(one for one in offered if one["action"] == action)["command"]


def test_a_promise_keeps_the_whole_contract_and_any_path(entangled, printed, tmp_path):
    folder = entangled[0].save(tmp_path / "men's wear")
    unusual = {"bound": "hoeffding", "delta": 0.2, "judged_on": "stress"}
    for promise in saved_engine.diagnose(folder, **unusual)["passes_at"]:
        kept = printed(promise["command"])
        assert (kept["status"], kept["bound"]) == ("pass", promise["bound"])
        assert (kept["bound_method"], kept["judged_on"]) == ("hoeffding", "stress")


def test_the_trials_finish_an_unfinished_diagnosis(home, printed):
    run = planted.decompose(home, "second", seed=1)
    result = saved_engine.diagnose(run, kappa=0.25, budget=1e-3)
    assert not result["finished"] and printed(result["next_step"]["command"])["finished"]
    assert saved_engine.diagnose(run, kappa=0.25, budget=1e-3)["finished"]


def test_masks_are_learned_for_other_limits(disjoint, printed):
    assert printed(remedy(disjoint[0], "refine", eta=0.9, budget=1e-3))["size"] <= 0.1


def test_the_exact_bound_passes(disjoint, printed):
    command = remedy(disjoint[0], "bound", epsilon=0.04, bound="hoeffding", budget=1e-3)
    assert printed(command)["status"] == "pass"


def test_more_data_settles_it(home, printed, tmp_path):
    fresh = planted.data(20_000)
    np.savez(file := tmp_path / "new.npz", x=np.asarray(fresh.items)[400:])
    command = remedy(planted.decompose(home, rows=400, seed=0), "data")
    assert printed(command.replace("NEW_DATA", str(file)))["status"] == "pass"


def test_components_that_pass_are_exported(disjoint, printed, tmp_path):
    printed(remedy(disjoint[0], "reuse").replace("COMPONENTS", str(tmp_path / "out")))
    assert len(list((tmp_path / "out").glob("*.pt2"))) >= planted.CLASSES


def test_a_full_run_is_made_and_then_reported_and_not_advised_again(home, printed):
    run = planted.decompose(home, method="random", seed=4)
    (full,) = (one for one in saved_engine.diagnose(run)["remedies"] if one["action"] == "follow")
    assert full["argument"] == "lbmask" and full["gain"] > 0.2
    (made,) = printed(full["command"])["new_runs"]
    assert made["status"] == "pass"
    now = saved_engine.diagnose(run, tried=["second-seed"])
    assert (now["outcomes"][0]["change"], now["next_step"]["argument"]) == ("better", made["run"])
    assert "follow" not in [one["action"] for one in now["remedies"]]


def test_an_edit_is_compared_with_its_parent(entangled, printed):
    edited = restore_layer(entangled[0], "second")
    compared = printed(remedy(edited, "compare", budget=1e-3))
    assert [one["run"] for one in compared["runs"]] == [entangled[0].id, edited.id]


@pytest.mark.parametrize("method", ["lbmask", "obs"])
def test_aware_training_never_sees_the_held_out_rows(home, printed, monkeypatch, method):
    monkeypatch.setattr(AwareOptions.__init__, "__defaults__", ("components", 20, 8.0, 32))
    data = planted.data(4_000)
    parts = {"held_out": data.subset(np.arange(3_000, 4_000)), "method": method, "store": home}
    model, fit = planted.Planted("second"), data.subset(np.arange(3_000))
    run = saved_engine.decompose(model, fit, Contract(eta=0.8), steps=30, points=0, **parts)
    result = printed(remedy(run, "aware"))
    new = stored_run(result["new_runs"][0]["run"], home)
    assert (new.record.held_out, new.plan.weights) == (run.record.held_out, run.plan.weights)
    loaded = LoadedSubject.open(home, run.plan.subject, "cpu")
    trained_on = Model.read(home.get("models", new.plan.subject.model)).trained_on
    assert np.array_equal(trained_on, np.unique(known_keys(loaded.data.subset(loaded.split.train))))
    assert result["outcomes"][0]["title"] == "Aware training"
    assert "aware" in [one["action"] for one in result["remedies"]]  # so short a trial is no trial
