import json

import numpy as np
import pytest
from scipy import stats

import saved_engine
from saved_engine import api
from saved_engine.cli import main
from saved_engine.comparison import questions, side_by_side
from saved_engine.comparison.cases import CASES
from saved_engine.comparison.figures import plane
from saved_engine.comparison.paper_study import SHIPPED_STUDY, CaseResult, PaperStudy
from saved_engine.comparison.results import RunFigures, Series
from saved_engine.contract import Contract
from saved_engine.runs.catalogue import distinct_names, stored_run
from tests import tiny


def result(rate, overlap=0.4):
    return RunFigures("", round(2000 * rate), 2000, overlap, 0.5, 0.9, 0.9, 0.3, 0.5)


@pytest.mark.parametrize(
    ("failing", "results", "agreement"),
    [
        ((), [result(0.02), result(0.03)], "agrees"),
        ((), [result(0.02), result(0.09)], "unsettled"),
        ((), [result(0.02, 0.9)], "differs"),
        (("fidelity",), [result(0.05)], "differs"),
        (("fidelity",), [result(0.05, 0.9)], "differs"),
        (("fidelity",), [result(0.11)], "unsettled"),
        (("overlap",), [result(0.02, 0.9)], "agrees"),
        (None, [result(0.3), result(0.02, 0.9)], "agrees"),
    ],
)
def test_a_claim_is_borne_out_only_by_every_seed_on_the_claimed_clause(failing, results, agreement):
    answer = questions.Answer(questions.Claim("", "", "", failing), Series("It", results))
    assert answer.agreement == agreement
    assert ("differs from the paper" in answer.sentence) == (agreement == "differs")


def test_a_series_never_mixes_seeds_of_unlike_setups():
    record = PaperStudy()
    for case, seed, steps in [("deit", 0, 5), ("resnet", 0, 5), ("resnet", 1, 5), ("resnet", 1, 5)]:
        record.add(CaseResult(case, "lbmask", seed, result(0.1)), {"steps": steps})
    assert len(record.series("resnet").results) == 2
    record.add(CaseResult("resnet", "lbmask", 2, result(0.2)), {"steps": 9})
    assert [(trial.case, trial.seed) for trial in record.trials] == [("deit", 0), ("resnet", 2)]


def test_the_plane_draws_each_bound_and_the_contracts_region():
    contract = Contract(epsilon=0.2, gamma=0.3)
    figure = plane([Series("<b>x</b>", [result(0.1, 0.7)])], contract)
    (trace,), region = figure.data, figure.layout.shapes[0]
    assert (trace.x, trace.y, region.x1, region.y1) == ((0.7,), (0.1,), 0.3, 0.2)
    assert trace.error_y.array[0] == pytest.approx(stats.beta.ppf(0.95, 201, 1800) - 0.1)
    assert "<b>" not in trace.name + trace.hovertemplate


def test_only_differing_settings_are_listed_and_names_stay_apart(store):
    data = tiny.blobs(rows=200)
    model = saved_engine.train("mlp", data, epochs=1)
    runs = [api.decompose(model, data, Contract(eta=eta), steps=2, points=0) for eta in (0.5, 0.7)]
    table = side_by_side.differing_settings(runs, distinct_names(runs))
    assert table.to_numpy().tolist() == [["0.5", "0.7"]]
    figures, verdict = RunFigures.of(runs[0].stored), runs[0].verdict()
    assert (figures.bound, figures.clauses) == (verdict.bound, verdict.statuses)


def test_the_command_records_the_runs_and_carries_on_without_repeating(
    store, tmp_path, capsys, monkeypatch
):
    for seed, name in enumerate(("train", "test")):
        data = tiny.images(rows=60, side=8, classes=2, seed=seed)
        pixels = data.pixels(data.native_spec()).transpose(0, 2, 3, 1)
        np.savez(tmp_path / name, images=pixels, labels=data.label_indices(data.classes))
    study = ["study", "--only=resnet", "--steps=2", "--points=0", "--json"]
    study += [f"--cifar-{name}={tmp_path / name}.npz" for name in ("train", "test")]
    assert main([*study, "--seeds=1"]) == 0
    first, _ = json.loads(capsys.readouterr().out)["trials"]
    monkeypatch.delattr("saved_engine.comparison.run_cases.train")
    assert main([*study, "--seeds=2"]) == 0
    trials = PaperStudy.read(store.home / "study.json").trials
    assert [(trial.method, trial.seed) for trial in trials] == [
        (method, seed) for method in ("lbmask", "obs") for seed in (0, 1)
    ]
    assert trials[0].result == RunFigures.of(stored_run(first["result"]["run"], store))


def test_a_file_that_is_no_study_is_left_alone(store, tmp_path, capsys):
    (tmp_path / "notes.json").write_text("[1]")
    assert main(["study", f"--out={tmp_path / 'notes.json'}"]) == 2
    assert "already exists" in capsys.readouterr().err
    assert (tmp_path / "notes.json").read_text() == "[1]"


@pytest.mark.parametrize(
    "flags", ["--capacity --seeds=2", "--capacity --dbpedia=mine.csv", "--resnet-weights=mine.pt"]
)
def test_a_flag_that_the_study_would_ignore_is_refused(store, capsys, flags):
    assert main(["study", *flags.split()]) == 2
    assert "has no effect" in capsys.readouterr().err


def test_the_shipped_study_was_made_with_the_commands_defaults():
    record = PaperStudy.read(SHIPPED_STUDY)
    assert record.setups
    for name, setup in record.setups.items():
        assert (setup["steps"], setup["points"]) == (CASES[name].steps, CASES[name].points)


def test_a_case_that_was_left_out_is_named():
    record = PaperStudy(trials=[CaseResult("dbpedia", "lbmask", 0, result(0.02))])
    measured, missing = (one.sentence for one in questions.QUESTIONS[0].answers(record))
    assert "passes, with 2.0%" in measured
    assert "AG News: not measured" in missing
