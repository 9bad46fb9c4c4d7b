import json
import shlex
import subprocess
import sys

import pytest

from saved_engine.cli import main
from saved_engine.diagnosis import stored
from saved_engine.diagnosis.figures import gallery
from saved_engine.diagnosis.findings import findings
from saved_engine.run import Run
from saved_engine.runs.catalogue import stored_run
from saved_engine.storage.store import Store


@pytest.fixture
def run(entangled, home, monkeypatch):
    monkeypatch.setenv("SAVED_HOME", str(home.home))
    return entangled[0]


def test_the_command_names_the_layer_and_makes_the_run(run, capsys):
    assert main(["diagnose", run.id, "--restore", "second", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert any(finding["title"].startswith("Restoring second") for finding in result["findings"])
    assert sum(pair["flips"] for pair in result["pairs"]) == run.verdict().disagreeing
    assert stored_run(result["new_runs"][0]["run"], run.store).plan.parent == run.id
    assert main(["diagnose", run.id]) == 0
    assert "second restored" in capsys.readouterr().out


def test_the_suggested_command_can_be_run(run, capsys):
    main(["diagnose", run.id, "--eta", "0.9", "--json"])
    words = shlex.split(json.loads(capsys.readouterr().out)["next_step"]["command"])
    assert main([*words[1:], "--steps", "4", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["size"] <= 0.1


@pytest.mark.parametrize(("flag", "known"), [("--restore", "first, second"), ("--try", "longer")])
def test_a_wrong_name_is_answered_with_the_right_ones(run, capsys, flag, known):
    assert main(["diagnose", run.id, flag, "fourth"]) == 2
    assert known in capsys.readouterr().err


def test_other_masks_under_the_same_plan_do_not_inherit_the_diagnosis(run, tmp_path):
    def with_other_masks(folder):
        manifest = run.entry.copier()(folder)
        (folder / "masks.safetensors").write_bytes(b"other")
        return manifest

    other = Store(tmp_path).ensure("runs", run.id, with_other_masks)
    assert stored.find_diagnosis(run) and not stored.find_diagnosis(Run.of(other, run.store))


def test_an_empty_boundary_set_is_explained(entangled):
    run = entangled[0].under(entangled[0].contract.changed(kappa=1e-6))
    assert "no inputs to judge on" in findings(run, entangled[1])[0].text
    assert not gallery(run, entangled[1])["flips-by-margin"].data[0].y


def test_every_example_ships_diagnosed(store):
    for name in store.examples("runs"):
        run = stored_run(f"example:{name}", store)
        assert stored.find_diagnosis(run) and stored.find_maps(run), name
    assert stored.text_example(stored_run("example:fashion-resnet", store))


def test_a_stored_diagnosis_is_read_without_torch(run):
    code = (
        "import sys, saved_engine.diagnosis.figures; from saved_engine.cli import main;"
        f"assert main(['diagnose', '{run.id}']) == 0; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
