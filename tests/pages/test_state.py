"""A page never shows the wrong run, verdict or job."""

import json

import pytest
from streamlit import config

import saved_engine as saved
from pages.common import services
from pages.common.glossary import explain
from saved_engine.runs import catalogue
from saved_engine.runs.jobs import WORKER_LOST, Queue
from saved_engine.worker import run_job
from tests import tiny
from tests.pages.driving import control, link, opened, press, reloaded, text_of, verdict_of, work


def states(store):
    return [(job.task, job.state) for job in Queue(store).recent()]


def test_links_keep_the_whole_contract_and_compare_can_change_it():
    app = opened(epsilon=0.07, bound="clopper-pearson", sample=5)
    query = link(app, "how far it can shrink")
    assert "Pass" in verdict_of(app) and query["sample"] == "5"
    assert "[Pass]" in text_of(opened("tradeoff", **query))
    compare = opened("compare", runs="example:wordnet-bert", epsilon=0.07, bound="clopper-pearson")
    assert "PASS" in str(compare.table[0].value).upper()
    control(compare, "bound").set_value("hoeffding").run()
    assert "INCONCLUSIVE" in str(compare.table[0].value).upper()
    assert link(compare, "Open")["epsilon"] == "0.07"


@pytest.mark.parametrize(
    ("url", "message"),
    [({"run": "0" * 16}, "no run"), ({"eta": "2"}, "eta is"), ({"sample": "x"}, "mistyped")],
)
def test_a_bad_link_shows_no_verdict_and_offers_the_runs(url, message):
    app = opened(**url)
    assert message in app.error[0].value and "Pass" not in text_of(app) and not app.title
    narrow = saved.open_run("example:fashion-resnet-narrow")
    assert narrow.verdict().explanation in verdict_of(
        control(app, "run").set_value(narrow.id).run()
    )


def test_a_run_that_is_deleted_while_it_is_shown_is_not_replaced(blob_run):
    app = opened(run=blob_run.id)
    tiny.delete(blob_run)
    assert "no run" in app.run().error[0].value and not app.title


def test_a_search_that_ends_after_the_visitor_has_left_takes_nothing_over(store, blob_run):
    app, example = opened(run=blob_run.id, epsilon=0.001), saved.open_run("example:wordnet-bert")
    control(press(app, "Search"), "run").set_value(example.id).run()
    assert states(store) == [("search", "queued")] and "going on" in text_of(app)
    work(store)
    assert example.verdict().explanation in verdict_of(app.run())
    app.query_params.update(link(app, "Go there"))
    found = saved.refine(blob_run, epsilon=0.001, search=True)
    assert found.id != blob_run.id and found.verdict().explanation in verdict_of(app.run())


def test_a_search_is_made_once_and_its_masks_are_pointed_to(store, blob_model):
    run = saved.decompose(blob_model, tiny.blobs(), saved.Contract(eta=0.9), steps=4, points=0)
    app = press(opened(run=run.id, epsilon=0.001), "Search")
    work(store)
    found, before = app.run().query_params["run"], len(catalogue.all_runs(store))
    app = opened(run=run.id, epsilon=0.001)
    assert not any("Search" in one.label for one in app.button)
    assert {key: link(app, "masks")[key] for key in ("run", "epsilon")} == {
        "run": found,
        "epsilon": "0.001",
    }
    again = saved.refine(run, epsilon=0.001, search=True, progress=lambda *_: pytest.fail("again"))
    assert (again.id, len(catalogue.all_runs(store))) == (found, before)


def test_two_tabs_leave_each_others_jobs_alone(store, blob_run):
    first, second = (opened(run=blob_run.id, names={"visitor": "ann"}) for _ in range(2))
    control(first, "eta").set_value(0.6).run()
    assert "Refining" not in text_of(second.run())
    control(second, "eta").set_value(0.7).run()
    assert states(store) == [("refine", "queued")] * 2
    press(reloaded(first), "Cancel")
    assert [(job.params["eta"], job.state) for job in Queue(store).recent()] == [
        (0.7, "queued"),
        (0.6, "cancelled"),
    ]


def test_no_verdict_is_shown_before_the_stress_set_that_it_is_judged_on(store, blob_run):
    app, queue = opened(run=blob_run.id, judged_on="stress"), Queue(store)
    control(app, "eta").set_value(0.6).run()
    run_job(queue, queue.take())
    assert "No verdict yet" in text_of(app.run())
    work(store)
    expected = saved.refine(blob_run, eta=0.6, judged_on="stress").verdict()
    assert expected.explanation in verdict_of(app.run())


def test_a_killed_job_can_be_tried_again_or_dismissed(store, blob_run):
    app, queue = opened(run=blob_run.id), Queue(store)
    control(app, "eta").set_value(0.6).run()
    for label, state in (("Try again", "queued"), ("Dismiss", "failed")):
        queue.update(queue.take().id, state="failed", error=WORKER_LOST)
        press(app.run(), label)
        assert states(store) == [("refine", state)]
    assert control(app, "eta").value == 0.5


def test_a_button_uses_what_was_typed_just_before_it(store, blob_run):
    app = opened("diagnose", run=blob_run.id, section="Aware training")
    next(one for one in app.number_input if "steps" in one.label).set_value(5000)
    press(app, "Train a decomposition")
    assert Queue(store).recent()[0].params["options"]["steps"] == 5000


def test_runs_are_named_by_what_differs_and_a_name_reaches_the_header(blob_run, blob_model):
    longer = saved.decompose(blob_model, tiny.blobs(), steps=40, points=64)
    sparser = saved.decompose(blob_model, tiny.blobs(), saved.Contract(eta=0.7), **tiny.QUICK)
    names = [
        name.partition("(")[2] for name in catalogue.distinct_names([blob_run, longer, sparser])
    ]
    assert names == ["η 0.5, 30 steps)", "η 0.5, 40 steps)", "η 0.7)"]
    catalogue.rename(blob_run, "Blobs, first try")
    assert "Blobs, first try" in text_of(opened(run=saved.refine(blob_run, eta=0.6).id))


def test_the_whole_held_out_set_has_no_margin_threshold():
    for page in ("overview", "boundary"):
        app = opened(page, kappa=1)
        shown = [
            text_of(app),
            *(one.proto.body for one in app.get("html")),
            *(one.proto.spec for one in app.get("plotly_chart")),
        ]
        assert not any("= inf" in text for text in shown)


def test_the_glossary_is_found_under_a_base_path():
    config.set_option("server.baseUrlPath", "tools/saved")
    try:
        assert "(/tools/saved/learn?step=glossary" in explain("kappa")
    finally:
        config.set_option("server.baseUrlPath", "")


def test_a_classroom_shows_each_visitor_their_own(store, blob_run, monkeypatch):
    monkeypatch.setenv("SAVED_READ_ONLY", "1")
    monkeypatch.setenv("SAVED_SHARE", json.dumps([blob_run.id]))
    ann, room = opened("tradeoff", run=blob_run.id), services.room().store
    control(ann, "eta").set_value(0.6).run()
    work(room)
    control(ann.run(), "eta").set_value(0.5).run()
    assert "of 2 runs" in text_of(reloaded(ann, "tradeoff"))
    assert "of 1 runs" in text_of(opened("tradeoff", run=blob_run.id))
    (room.home / "runs" / blob_run.id / "manifest.json").write_text("")
    message = opened(run=blob_run.id).error[0].value.replace("\\", "")
    assert "the store/runs" in message and str(store.home) not in message
