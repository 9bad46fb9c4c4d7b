"""The analysis pages, run without a browser."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import saved_engine
from pages.common.display import plain
from saved_engine.analysis import samples
from saved_engine.figures.masks import unit_heatmap
from saved_engine.runs.jobs import Queue
from saved_engine.worker import run_job
from tests import tiny
from tests.pages.driving import charts_of, control, opened, text_of, verdict_of, work

PAGES = ["overview", "boundary", "masks", "overlap", "tradeoff", "setup"]
HOSTILE = ["<img src=x>", "![a](http://x.invalid/a)", "=1+1/../$x$", ":red[%{y}]"]


@pytest.mark.parametrize("page", PAGES[:5])
@pytest.mark.parametrize(
    "url",
    [
        {"run": "example:fashion-resnet", "judged_on": "stress", "kappa": 1},
        {"run": "example:fashion-deit", "kappa": 0.00001, "bound": "clopper-pearson"},
    ],
)
def test_each_page_draws_at_the_extremes(page, url):
    app = opened(page, **url)
    run, charts = saved_engine.open_run(url["run"], kappa=url["kappa"]), charts_of(app)
    assert not app.error
    if page == "overview":
        overall = charts["Accuracy hides the boundary"]["data"][0]["x"][2]
        assert overall == pytest.approx(run.evidence.differs.mean())
    elif page == "boundary":
        assert sum(charts["How close the calls are"]["data"][0]["y"]) >= 0.9 * len(run.evidence)
    elif page == "masks":
        drawn = charts["Which units each class keeps"]["data"][0]["z"]
        assert sorted(drawn.mean(1)) == pytest.approx(sorted(run.masks.mean(1)), abs=0.01)
    elif page == "overlap":
        assert f"overlap by **{run.overlap:.2f}**" in text_of(app)
    else:
        assert app.dataframe[0].value.loc[run.id, "overlap"] == pytest.approx(run.overlap)


def test_the_example_passes_where_random_masks_fail():
    run = saved_engine.open_run("example:wordnet-bert")
    assert run.contract == saved_engine.Contract()
    assert run.verdict().status == "pass"
    assert run.controls.random.disagreement > run.contract.epsilon
    assert run.verdict().explanation in verdict_of(opened())


def test_epsilon_and_kappa_change_the_verdict_without_a_job(store):
    app = opened()
    control(app, "epsilon").set_value(0.01).run()
    assert "Fail" in verdict_of(app)
    low, _ = saved_engine.open_run("example:wordnet-bert").verdict().interval
    assert f"at least {low:.1%}" in verdict_of(app)
    control(app, "kappa").set_value(0.5).run()
    assert f"{len(saved_engine.open_run('example:wordnet-bert').evidence) // 2:,}" in verdict_of(
        app
    )
    assert Queue(store).recent() == []
    app.sidebar.button[0].click().run()
    assert [job.params["kappa"] for job in Queue(store).recent()] == [0.5]


def test_the_latest_position_wins_and_one_seen_before_comes_from_the_cache(blob_run):
    app, queue = opened(run=blob_run.id), Queue(blob_run.store)
    for eta in (0.6, 0.7):
        control(app, "eta").set_value(eta).run()
    assert "old result" in verdict_of(app)
    assert [(job.params["eta"], job.state) for job in queue.recent()] == [
        (0.7, "queued"),
        (0.6, "cancelled"),
    ]
    run_job(queue, queue.take())
    for eta in (0.7, 0.5, 0.7):
        control(app, "eta").set_value(eta).run()
        assert saved_engine.refine(blob_run, eta=eta).verdict().explanation in verdict_of(app)
        assert "old result" not in verdict_of(app)
    assert "Would any masks do?" not in str(app.markdown.values)
    run_job(queue, queue.take())  # the rest of the evidence
    assert "Would any masks do?" in str(app.run().markdown.values)
    assert queue.take() is None


def test_a_url_that_lags_behind_the_slider_does_not_pull_it_back(blob_run):
    app = opened(run=blob_run.id)
    lagging = dict(control(app, "eta").set_value(0.6).run().query_params)
    control(app, "eta").set_value(0.7).run()
    app.query_params.update(lagging)
    control(app, "eta").set_value(0.8).run()
    assert control(app, "eta").value == 0.8
    assert Queue(blob_run.store).take().params["eta"] == 0.8


def test_a_fruitless_search_names_the_nearest_miss(blob_run):
    app, queue = opened(run=blob_run.id, epsilon=0), Queue(blob_run.store)
    next(button for button in app.button if "Search" in button.label).click().run()
    run_job(queue, queue.take())
    assert "nearest miss" in app.run().info[0].value


def test_a_damaged_run_is_explained(blob_run):
    (blob_run.entry.path / "masks.safetensors").write_bytes(b"")
    assert "damaged" in opened(run=blob_run.id).error[0].value


@pytest.mark.parametrize("page", PAGES)
def test_class_names_stay_text(blob_model, page):
    data = tiny.blobs()
    labels = [HOSTILE[at] for at in data.label_indices(data.classes)]
    model = replace(blob_model, classes=tuple(HOSTILE), name=HOSTILE[1])
    run = saved_engine.decompose(model, data.from_arrays(data.items, labels), **tiny.QUICK)
    app = opened(page, run=run.id, pair="0,1")
    shown = [part.value for kind in ("markdown", "caption", "subheader") for part in app.get(kind)]
    shown += [json.dumps(json.loads(chart.proto.spec)) for chart in app.get("plotly_chart")]
    assert not [text for text in shown if re.search(r"(?<!\\)<img|\$x\$|:red\[%\{", text)]
    assert page == "setup" or any(plain(HOSTILE[1]) in text for text in shown)


def test_the_mask_that_is_drawn_is_the_mask_that_is_applied(blob_run):
    charts = charts_of(opened("masks", run=blob_run.id).toggle[0].set_value(False).run())
    assert np.array_equal(charts["Which units each class keeps"]["data"][0]["z"], blob_run.masks)
    figure = unit_heatmap(blob_run, [0, 1], np.arange(4))
    rows = list(map(blob_run.classes.index, figure.layout.yaxis.ticktext))
    cells, clicks = figure.data
    assert np.array_equal(cells.z.ravel(), blob_run.masks[rows][clicks.y, clicks.customdata])


def test_a_card_and_a_plane_are_measured_by_a_job_and_then_drawn(blob_run):
    masks = opened("masks", run=blob_run.id, **{"class": "c2"})
    boundary = opened("boundary", run=blob_run.id, sample=99_999_999)
    assert "Measuring what this class relies on" in text_of(masks)
    assert "sample 99999999 is no held-out input" in boundary.warning[0].value
    work(blob_run.store)
    card = blob_run.class_card("c2")
    bars = charts_of(masks.run())["The units that it relies on most"]["data"][0]
    assert bars["customdata"] == [one.unit for one in card.survey.top]
    assert card.check in text_of(masks) and masks.metric[0].value == f"{blob_run.sizes[2]:.0%}"
    row = samples.chosen(blob_run).rows[0]
    drawn, wanted = charts_of(boundary.run()), blob_run.plane(row=row)
    lines = drawn["The boundary around one input"]["data"][-2]
    np.testing.assert_allclose(lines["x"], wanted.data[-2].x, atol=1e-4)


def test_a_slice_selects_its_inputs_with_their_row_numbers(blob_run):
    table = opened("boundary", run=blob_run.id, slice="c1", list="Table").dataframe[0].value
    assert sorted(table["row"]) == sorted(blob_run.judged.rows[blob_run.judged.reference == 1])
