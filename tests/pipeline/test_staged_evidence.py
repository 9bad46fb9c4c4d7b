"""A verdict first, and the rest of the evidence when it is asked for."""

import numpy as np
import pytest

import saved_engine
from saved_engine.core_jobs import EvidenceJob, RefineJob
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import LEARNING
from saved_engine.registry import SPARE_TIME_TASKS
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.jobs import Queue
from saved_engine.runs.run import MissingPart
from saved_engine.worker import run_job
from tests import tiny


@pytest.fixture
def blob_run(store, blob_model):
    return saved_engine.decompose(blob_model, tiny.blobs(), verdict_only=True, **tiny.QUICK)


def ask(queue, request):
    return queue.submit(request.task, request.params, label="", visitor="ann", slot=request.task)


def test_early_verdicts_are_those_of_the_whole_evidence(blob_run):
    early = {kappa: blob_run.verdict(kappa=kappa) for kappa in (0.001, 0.07, 0.2)}
    assert not blob_run.is_complete
    with pytest.raises(MissingPart):
        stored_run(blob_run.id, blob_run.store).verdict(kappa=0.21)
    early |= {kappa: blob_run.verdict(kappa=kappa) for kappa in (0.21, 1)}
    held_out = blob_run.evidence
    assert len(held_out) == blob_run.record.split["held_out"]
    for verdict in early.values():
        plain = tiny.counted(held_out.logits, held_out.scores, verdict.contract.kappa)
        assert (verdict.disagreeing, verdict.samples) == plain
        assert verdict == blob_run.verdict(verdict.contract)


@pytest.mark.parametrize("name", ["run", "run.zip"])
def test_what_is_saved_holds_everything(blob_run, tmp_path, name):
    saved = saved_engine.refine(blob_run, eta=0.7, out=tmp_path / name)
    opened = saved_engine.open_run(tmp_path / name, saved_engine.Store(tmp_path / "other"))
    assert opened.is_complete and opened.key == saved.key
    assert opened.controls == saved.controls and len(opened.thresholds) == 4
    assert {"evidence", "stress", "controls"} < set(opened.seconds)


def test_controls_and_boundary_inputs_are_not_computed_twice(blob_run):
    def stages(**changes):
        seen = set()
        note = lambda stage, *_, **__: seen.add(stage.split(":")[0])  # noqa: E731
        saved_engine.refine(blob_run, progress=note, **changes).complete(progress=note)
        return seen & {"Random masks", "No units", "Finding boundary inputs"}

    assert stages(eta=0.7) == {"Random masks", "No units"}
    assert stages(eta=0.8) == {"Random masks"}
    assert stages(eta=0.8, gamma=0.4) == set()
    assert "Finding boundary inputs" not in stages(eta=0.8, seed=1)


def test_deleting_a_run_deletes_its_evidence(blob_run):
    tiny.delete(blob_run.complete())
    assert not list((blob_run.store.home / "parts").iterdir())


def test_the_rest_of_the_evidence_steps_aside_for_a_slider(blob_run):
    queue = Queue(blob_run.store, spare_time=SPARE_TIME_TASKS)
    evidence, started = ask(queue, EvidenceJob(blob_run.id)), queue.take()
    slider = ask(queue, RefineJob(blob_run.id, 0.2, 0.5, 0.7))
    assert queue.get(slider).ahead == 0
    run_job(queue, started)
    assert queue.get(evidence).state == "queued" and not blob_run.is_complete
    for expected in (slider, evidence):
        job = queue.take()
        run_job(queue, job)
        assert (job.id, queue.get(job.id).state) == (expected, "done")
    assert blob_run.is_complete


def test_a_job_shows_its_masks_and_can_be_stopped(blob_run):
    queue = Queue(blob_run.store)
    name = ask(queue, RefineJob(blob_run.id, 0.2, 0.5, 0.7))
    queue.ask_to_stop(name)
    run_job(queue, queue.take())
    job = queue.get(name)
    run = stored_run(job.result["run"], blob_run.store)
    assert run.plan.settings.stopped_at == 0 and len(job.report.preview) == 4
    assert np.mean(job.report.preview[0]) / 255 == pytest.approx(run.masks[0].mean(), abs=0.1)


def test_the_provisional_disagreement_is_that_of_the_validation_slice(store, blob_model):
    shown = []

    def note(stage, done, total, **metrics):
        if stage == LEARNING and metrics:
            shown.append(metrics)

    contract = saved_engine.Contract(eta=0.9)
    run = saved_engine.decompose(blob_model, tiny.blobs(9_000), contract, steps=200, progress=note)
    last, validation = (
        shown[-1],
        LoadedSubject.open(store, run.plan.subject).validation(0.2, as_held_out=True),
    )
    low, high = run.verdict().interval  # both are samples, so their intervals have only to meet
    assert last["estimate_low"] < high and low < last["estimate_high"]
    assert (flips := last["estimate"] * len(validation.rows)) == pytest.approx(round(flips))
    assert "disagreement" not in last


def test_bfloat16_learns_as_well_and_leaves_the_evidence_exact(tmp_path, monkeypatch):
    runs = []
    for precision in ("float32", "bfloat16"):
        monkeypatch.setenv("SAVED_PRECISION", precision)
        options = {"tokenizer": tiny.tokenizer(), "store": saved_engine.Store(tmp_path / precision)}
        runs.append(
            saved_engine.decompose(
                tiny.encoder(), tiny.sentences(), device="cpu", **options, **tiny.QUICK
            )
        )
    exact, fast = (run.record.curve[0]["loss"] for run in runs)
    assert fast != exact and fast == pytest.approx(exact, rel=0.25)
    assert runs[1].record.surgery_error < 1e-4
    assert (runs[0].nearest.logits == runs[1].nearest.logits).all()
