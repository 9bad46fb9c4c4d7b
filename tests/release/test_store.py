"""A store that a release wrote opens whole, predicts the same and can be worked on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import saved_engine
from saved_engine.runs import catalogue
from saved_engine.runs.jobs import Queue
from saved_engine.worker import Worker
from tests.release import interface, tour

FIXTURES = Path(__file__).parents[1] / "fixtures"


class Release:
    def __init__(self, folder):
        stored = json.loads((folder / "store.json").read_bytes())
        self.number = int(folder.name.removeprefix("release-"))
        self.ids, self.printed = stored["ids"], stored["printed"]
        self.links = stored["links"]


@pytest.fixture(params=sorted(FIXTURES.glob("release-*")), ids=lambda folder: folder.name)
def release(request, store, tmp_path, monkeypatch):
    """Its store is `store`, and what it wrote with `--out` is in the current folder."""
    shutil.unpack_archive(request.param / "store.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Worker, "ensure_running", lambda self: None)
    return Release(request.param)


def assert_holds(now, before, where):
    """Keys may have been added."""
    if isinstance(before, dict):
        for key in before:
            assert_holds(now[key], before[key], f"{where}.{key}")
    elif isinstance(before, list):
        for item, earlier in zip(now, before, strict=True):
            assert_holds(item, earlier, where)
    else:
        assert now == (pytest.approx(before) if isinstance(before, float) else before), where


# Before release 3 a try took no share of δ, so those bounds and all that follows may differ.
JUDGED = ("status", "explanation", "bound", "lower_bound", "samples_needed", "clauses", "warnings")
NOT_COMPARED = (*JUDGED, "exploratory", "runs_scored_on_held_out", "seconds", "bound_method")
DIAGNOSED = ("run", "layers", "margins", "blamed_units", "trial_inputs")


def test_commands_print_what_was_measured(release):
    for command, before in release.printed.items():
        now = interface.printed(command)
        kept = [key for key in before if key not in NOT_COMPARED]
        if release.number >= 3:
            kept = list(before)
        elif command.startswith("diagnose"):
            kept = [key for key in kept if key in DIAGNOSED[: 3 if release.number == 1 else None]]
        elif command.startswith("check"):
            assert now["risk"] == 0.05 / (now["try"] * (now["try"] + 1))
            assert now["try"] > 1 or not before["exploratory"]
            if "restored" in catalogue.name_of(saved_engine.open_run(command.split()[1])):
                kept.remove("controls")  # they were its parent's
        assert_holds(now, {key: before[key] for key in kept}, command)


def test_every_entry_is_intact_and_every_run_is_listed(release, store):
    for path in store.home.glob("*/*/manifest.json"):
        assert store.get(path.parent.parent.name, path.parent.name).verified()
    names = {run["run"]: run["name"] for run in interface.printed("runs")["runs"]}
    assert {path.name for path in (store.home / "runs").iterdir()} <= set(names)
    assert names[release.ids["mlp"]] == "Blobs, première"
    assert names[release.ids["repaired"]].endswith("c0 repaired")


def test_each_run_predicts_the_same_and_can_be_refined(release):
    for name in sorted(release.ids.keys() - {"study"}):
        assert_predicts_and_refines(saved_engine.open_run(release.ids[name]), name)


def assert_predicts_and_refines(run, name):
    stored = run.evidence[:: max(1, len(run.evidence) // 200)]
    predicted = saved_engine.predict(run, run.data.subset(stored.rows), device="cpu")
    assert predicted["decomposed"].tolist() == [run.classes[at] for at in stored.decomposed]
    np.testing.assert_allclose(predicted["margin"], stored.margins, atol=1e-4)
    assert run.figures()["masks"].data[0].z.shape[0] == len(run.classes)
    if name == "given":  # such masks are never trimmed
        np.testing.assert_array_equal(saved_engine.refine(run, eta=0.8).masks, run.masks)
    elif name != "refined_example":  # the tour refines an example, which takes far longer
        refined = saved_engine.refine(run, eta=0.8, steps=5, device="cpu")
        assert refined.summary()["parent"] == run.root.id
        assert refined.verdict().size <= 0.2


def test_written_folders_still_serve(release):
    assert saved_engine.refine("run-folder", eta=0.7).summary()["parent"] == release.ids["mlp"]
    assert saved_engine.inspect("blobs.csv", "mlp")["accuracy"] > 0.5


def test_links_lead_where_they_led(release):
    for link, shown in release.links.items():
        if "?" not in link and link not in ("", "compare", "setup", "kernel", "logpool"):
            continue  # it shows an example, and nothing from the store
        # A cause's wording, and the default bound, have changed.
        shown = [text for text in shown if not text.startswith(("1\\. ", "hoeffding"))]
        if link.startswith("logpool?study="):  # earlier releases passed over the id
            shown = [release.ids["study"]]
        if "example:fashion-deit" in link and release.number < 3:  # it now names a newer run
            assert saved_engine.open_run(shown[0]).record.model_name == "deit"
            shown[0] = saved_engine.open_run("example:fashion-deit").id
        assert set(shown) <= interface.shown(interface.opened(link)), link


def test_pages_find_what_was_derived_and_start_no_job(release, store):
    def page(link):
        return interface.opened(link.format(**release.ids))

    if release.number == 2:
        trials = page("diagnose?run={mlp}&section=Model, method or settings").dataframe[-1].value
        assert "Every unit kept" in trials["Trial"].tolist()
    assert "decomposed model was" in page("components?run={mlp}&tool=Verify").info[0].value
    assert "The repair fixed" in page("components?run={repaired}&tool=Repair").info[0].value
    assert page("compare").button_group[0].value == "Yours"
    assert Queue(store).recent() == []


def test_the_kernel_lab_reuses_its_entries(release, store):
    before = sorted((store.home / "kernel").iterdir())
    model = saved_engine.open_run(release.ids["resnet"]).record.model
    for name in ("kernel-layers", "kernel-train"):
        assert interface.printed(tour.COMMANDS[name].format(resnet_model=model))
    assert len(before) == 2
    assert sorted((store.home / "kernel").iterdir()) == before
