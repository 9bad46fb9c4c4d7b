"""Runs with refitted weights, through the library: all that works on other runs works on them."""

import shutil

import numpy as np
import pytest
import torch

import saved_engine as saved
from saved_engine.contract import Contract
from saved_engine.pipeline import loaded_subject
from saved_engine.report.document import render
from saved_engine.runs.record import CHANGES
from saved_engine.storage.store import Store
from tests.diagnosis import planted


@pytest.fixture(scope="module")
def made(tmp_path_factory, blob_home):
    home = Store(tmp_path_factory.mktemp("refitted"))
    shutil.copytree(blob_home.store.home, home.home, dirs_exist_ok=True)
    return saved.refine(saved.open_run(blob_home.id, home), eta=0.8, method="obs")


@pytest.fixture
def run(made, store):
    shutil.copytree(made.store.home, store.home, dirs_exist_ok=True)
    return saved.open_run(made.id, store)


def error(run):
    return np.abs(run.stored.nearest.margin_errors).mean()


def test_refitting_is_named_inherited_and_better(run):
    frozen = saved.refine(run, method="lbmask")
    assert [saved.check(one)["weights"] for one in (run, frozen)] == ["refitted", "frozen"]
    assert error(run) < error(frozen)
    assert saved.refine(run, eta=0.7).stored.plan.settings.method == "obs"
    assert "refitted" in render(run.stored.complete()).lower()


def test_compensate_keeps_the_masks_and_refits_the_random_control_too(blob_run):
    crude = saved.refine(blob_run, eta=0.8, method="magnitude")
    refitted = saved.refine(crude, compensate=True)
    assert np.array_equal(refitted.masks, crude.masks) and error(refitted) < error(crude)
    controls = [one.stored.complete().controls.random.disagreement for one in (refitted, crude)]
    assert controls[0] < controls[1]
    assert saved.refine(refitted, eta=0.7).stored.plan.settings.compensate
    with pytest.raises(saved.InputError, match="wanda cuts none"):
        saved.refine(crude, method="wanda", compensate=True)


def test_a_slider_does_not_calibrate_again_and_stores_little(run, monkeypatch):
    loaded_subject._open.cache_clear()
    monkeypatch.setattr(loaded_subject, "calibrate", None)
    moved = saved.refine(run, eta=0.6, gamma=0.4).stored
    reference = 4 * moved.record.counts.reference.parameters
    assert 0 < moved.entry.file(CHANGES).stat().st_size < 0.25 * len(moved.classes) * reference


def test_a_zip_and_an_export_answer_as_the_run_does(run, tmp_path):
    data, stored = run.stored.data, run.stored.nearest
    rows = data.subset(stored.rows)
    run.save(tmp_path / "run.zip")
    opened = saved.open_run(tmp_path / "run.zip", Store(tmp_path / "elsewhere"))
    answers = saved.predict(opened, rows)["decomposed"].tolist()
    assert answers == np.array(run.classes)[stored.decomposed].tolist()

    folder = saved.export(run, tmp_path / "export", classes=["c1"]).path
    (file,) = folder.glob("*.pt2")
    scores = torch.export.load(file).module()(torch.tensor(np.asarray(rows.items)))
    np.testing.assert_allclose(scores.detach().flatten(), stored.scores[:, 1], atol=1e-4)
    assert "refitted" in (folder / "c1.card.json").read_text()


def test_compact_and_repair_start_from_the_refitted_weights(run):
    compact = saved.compact(run, classes=["c0", "c1"], steps=20)
    assert compact.manifest["exported"][0]["agreement"] > 0.9
    repaired = saved.repair(run, "c0", steps=5).run
    assert repaired.plan.weights == "refitted"
    np.testing.assert_allclose(repaired.nearest.scores[:, 1:], run.stored.nearest.scores[:, 1:])


def test_the_curve_spends_no_try_and_shows_what_the_slider_gives(run):
    tries = len(run.stored.tries.on_rows_of(run.stored.this_try))
    curve = run.curve()
    assert len(curve) == 10 and curve["sparsity"][2:].is_monotonic_increasing
    assert len(run.stored.tries.on_rows_of(run.stored.this_try)) == tries
    point = curve.iloc[4]
    verdict = saved.refine(run, eta=point["eta"]).verdict()
    assert (1 - verdict.size, verdict.overlap) == pytest.approx((point.sparsity, point.overlap))


@pytest.mark.parametrize("method", ["lbmask", "obs"])
def test_loosening_a_slider_does_as_well_as_a_run_from_scratch(store, method):
    """All classes need the same units, which the tight limits kept from three of them."""
    tight = Contract(gamma=0.05, eta=0.8)
    root = saved.decompose(
        *planted.sharing(), tight, method=method, steps=150, points=64, verdict_only=True
    )
    assert root.verdict().disagreement > 0.15
    assert saved.refine(root, gamma=1).verdict().disagreement < 0.01
