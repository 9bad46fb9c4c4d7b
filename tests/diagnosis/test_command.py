import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

import saved_engine
from saved_engine.cli import main
from saved_engine.diagnosis.commands import describe
from saved_engine.diagnosis.figures import gallery
from saved_engine.diagnosis.findings import findings
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.run import StoredRun
from saved_engine.storage.store import Store
from tests.diagnosis import planted


@pytest.fixture
def run(entangled, home, monkeypatch):
    monkeypatch.setenv("SAVED_HOME", str(home.home))
    return entangled[0]


def test_the_command_names_the_layer_and_makes_the_run(run, capsys):
    assert main(["diagnose", run.id, "--restore", "second", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert max(result["layers"], key=lambda name: result["layers"][name]["error_share"]) == "second"
    assert sum(pair["flips"] for pair in result["pairs"]) == run.verdict().disagreeing
    assert stored_run(result["new_runs"][0]["run"], run.store).plan.parent == run.id
    assert main(["diagnose", run.id]) == 0
    text = capsys.readouterr().out
    assert "1. What limits it? Size" in text and result["passes_at"][0]["command"] in text


@pytest.mark.parametrize(("flag", "known"), [("--restore", "first, second"), ("--try", "longer")])
def test_a_wrong_name_is_answered_with_the_right_ones(run, capsys, flag, known):
    assert main(["diagnose", run.id, flag, "fourth"]) == 2
    assert known in capsys.readouterr().err


def test_other_masks_under_the_same_plan_do_not_inherit_the_diagnosis(run, tmp_path):
    def with_other_masks(folder):
        manifest = run.copier(digest="other")(folder)
        safetensors.numpy.save_file(
            run.arrays | {"masks": ~run.masks}, folder / "masks.safetensors"
        )
        return manifest

    other = Store(tmp_path).ensure("runs", run.id, with_other_masks)
    assert Diagnosis.read(run).finished
    assert not Diagnosis.read(StoredRun.of(other, run.store)).trials


def test_an_empty_boundary_set_is_explained(entangled):
    run = entangled[0].under(entangled[0].contract.changed(kappa=1e-6))
    assert "no inputs to judge on" in findings(Diagnosis.read(run.stored))[0].text
    assert not np.any(gallery(Diagnosis.read(run))["flips-by-pair"].data[0].z)
    result = saved_engine.diagnose(run)
    assert (result["finished"], result["seconds_left"]) == (True, 0)


def test_every_example_ships_diagnosed(store):
    for name in store.examples("runs"):
        run = stored_run(f"example:{name}", store)
        diagnosis = Diagnosis.read(run)
        assert diagnosis.finished and len(diagnosis.passes_at) == 2, name


def test_a_stored_diagnosis_is_read_without_torch(run):
    code = (
        "import sys, saved_engine.diagnosis.figures; from saved_engine.cli import main;"
        f"assert main(['diagnose', '{run.id}']) == 0; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_answers_come_as_they_are_found_and_a_budget_can_be_resumed(home):
    run, said = planted.decompose(home, "first", seed=9), []
    early = saved_engine.diagnose(run, budget=1e-3)
    assert (early["finished"], early["limited_by"]) == (False, "unknown")
    assert early["next_step"]["action"] == "measure"
    assert describe(early).startswith("Unfinished") and "None was found" not in describe(early)
    result = saved_engine.diagnose(run, on_finding=said.append)
    assert result["finished"] and "What is left of the diagnosis takes" in said[0]
    assert result["seconds_left"] == 0 < early["seconds_left"]
    assert said[1].startswith("Size") and said[2].startswith("Passes with")
