"""Work that was cut short is shown, and goes on from where it was."""

import pytest

import saved_engine
from saved_engine.core_jobs import DecomposeJob
from saved_engine.pipeline.repeat import repeat
from saved_engine.progress import LEARNING, StopAndJudge
from saved_engine.runs import catalogue
from saved_engine.runs.jobs import Queue
from saved_engine.runs.plan import Settings
from tests import tiny
from tests.pages.driving import button, control, link, opened, press, text_of, work


@pytest.fixture
def asked(blob_run):
    """A decomposition that another tab has asked for."""
    subject, queue = blob_run.plan.subject, Queue(blob_run.store)
    sources = {"model": f"stored:{subject.model}", "data": f"stored:{subject.data}"}
    job = DecomposeJob(sources, Settings(seed=3, steps=12), blob_run.contract, budget=600)
    queue.submit(job.task, job.params, label="Decomposing", visitor="other", slot="setup")
    return queue, job.id


def test_another_tabs_job_is_listed_with_its_settings_cancelled_and_resumed(store, asked):
    (queue, job), app = asked, opened("setup")
    assert "seed: 3 · steps: 12" in text_of(app)
    press(app, "Cancel")
    assert queue.get(job).state == "cancelled"
    press(app, "Resume")
    work(store)
    assert queue.unfinished() == []
    made = catalogue.stored_run(queue.get(job).result["run"], store)
    assert (made.plan.settings.seed, made.plan.settings.steps) == (3, 12)
    assert app.run().session_state["view"].run == made.id


def test_a_restart_is_told_of_on_every_page_until_it_is_dismissed(store, asked):
    queue, job = asked
    queue.take()
    queue.take()  # by the next server's worker, which finds the job of the last
    assert link(opened(), "was interrupted") == {}
    app = opened("setup")
    assert "The worker stopped" in text_of(app)
    press(app, "Dismiss")
    assert queue.get(job) is None
    assert not [one for one in opened().get("page_link") if "interrupted" in one.proto.label]


def test_a_stopped_run_goes_on_learning_from_its_step(store, blob_run):
    def stop(stage, done, total, **_):
        if (stage, done) == (LEARNING, 20):
            raise StopAndJudge(done)

    stopped = saved_engine.refine(blob_run, eta=0.7, steps=40, progress=stop)
    app = opened(run=stopped.id)
    assert "stopped after 20 of 40 steps" in text_of(app)
    assert button(press(app, "Go on learning"), "Go on learning").disabled
    work(store)
    (job,) = (one for one in Queue(store).recent() if one.task == "finish")
    assert [row["done"] for row in job.report.history] in ([], [30], [30, 40])
    finished = saved_engine.refine(blob_run, eta=0.7, steps=40)
    assert app.run().query_params["run"] == job.result["run"] == finished.id
    assert repeat(finished.stored)["same_units"] == 1


def test_the_verdict_says_what_a_budget_cut(store, blob_model, tmp_path):
    run = saved_engine.decompose(blob_model, tiny.blobs(), steps=10**6, budget=3)
    cut = f"1,000,000 steps became {run.plan.settings.steps:,}"
    assert cut in text_of(opened(run=run.id))
    assert cut in " ".join(saved_engine.open_run(run.save(tmp_path / "copy")).stored.budget_notes)


def test_a_picker_whose_labels_change_is_a_new_one(blob_run):
    app = opened("overlap", run=blob_run.id)
    before = control(app, "run").key
    catalogue.rename(blob_run, "mine")
    assert control(app.run(), "run").key != before and control(app, "run").value == blob_run.id


def test_the_menu_leads_to_an_example_once_the_last_run_is_deleted(blob_run):
    app = opened(run=blob_run.id).switch_page("pages/setup.py").run()
    tiny.delete(blob_run)
    app.query_params.clear()  # as the menu does
    app.switch_page("pages/overview.py").run()
    assert not app.error and "has been deleted" in app.toast[0].value
    assert app.query_params["run"] == blob_run.store.examples("runs")["wordnet-bert"]
    assert "It may have been deleted" in text_of(opened(run=blob_run.id))
