import json

import numpy as np
import pytest
from scipy import stats
from streamlit.testing.v1 import AppTest

import saved_engine
from saved_engine.analysis.capacity import (
    SHIPPED_CAPACITY,
    TRUSTED_CORRELATION,
    CapacityStudy,
    ModelResult,
)
from saved_engine.cli import main
from saved_engine.comparison.capacity_answers import sentences
from saved_engine.estimates import costs, spare_capacity, wording
from saved_engine.estimates.spare_capacity import halving_error
from saved_engine.paths import DASHBOARD
from tests import tiny


def simulated(image_factor, noise=0.05):
    """Image models have less to spare, and at equal capacity disagree `image_factor` times more."""
    rng, results = np.random.default_rng(0), []
    for at in range(20):
        kind = "image" if at % 2 else "text"
        error = rng.uniform(0.2, 0.5) * (2 if kind == "image" else 1)
        rate = 0.3 * error * (image_factor if kind == "image" else 1) * rng.lognormal(0, noise)
        results.append(
            ModelResult(
                str(at),
                str(at),
                str(at % 4),
                kind,
                1_000 + at,
                0.9,
                error,
                rate,
                10**6,
                "fail",
                2,
                1,
            )
        )
    return CapacityStudy(results)


@pytest.mark.parametrize("factor", [1, 1.5])
def test_modality_is_told_apart_from_capacity(factor):
    study = simulated(factor)
    _, low, high = study.image_penalty("error")
    assert low < factor < high < 1.3 * low
    table = study.plain
    plain = stats.ttest_ind(*(table["rate"][table["kind"] == kind] for kind in ("image", "text")))
    assert study.image_penalty()[1:] == pytest.approx(np.exp(plain.confidence_interval()))
    (frozen,) = sentences(study)
    assert f"({low:.1f} to {high:.1f}) with as much to spare" in frozen


def test_a_forecast_is_trusted_only_where_it_ranks_families_that_it_has_not_seen():
    assert simulated(1).forecast(0.4) == pytest.approx(0.12, rel=0.05)
    assert simulated(1).correlation > TRUSTED_CORRELATION > simulated(1, noise=1).correlation


def test_a_wider_network_has_more_to_spare(store):
    data = tiny.blobs(1_500)
    narrow, wide = (saved_engine.train("mlp", data, epochs=8, width=width) for width in (0.1, 2))
    assert (narrow.network.layout.units, wide.network.layout.units) == (12, 256)
    rows = np.arange(len(data))
    assert halving_error(wide, data, rows) < halving_error(narrow, data, rows) / 2


def test_width_is_refused_for_a_pretrained_model(store):
    with pytest.raises(saved_engine.InputError, match="scales only"):
        saved_engine.train("bert-tiny", tiny.sentences(), width=2)


def test_the_command_adds_each_model_to_the_record(store, capsys):
    quick = ["study", "--capacity", "--steps=2", "--points=0", "--max-rows=150", "--json"]
    for name in ("fashion-mnist-resnet-0.5", "fashion-mnist-resnet-0.25"):
        assert main([*quick, "--only", name]) == 0
        results = json.loads(capsys.readouterr().out)["results"]
    narrow, wider = (one["unit_parameters"] for one in results)
    assert wider / narrow == pytest.approx(4, rel=0.02)


def test_the_page_shows_the_shipped_study(store, monkeypatch):
    monkeypatch.setattr("saved_engine.worker.Worker.ensure_running", lambda self: None)
    study, app = (
        CapacityStudy.read(SHIPPED_CAPACITY),
        AppTest.from_file(str(DASHBOARD / "app.py"), default_timeout=60),
    )
    app.run().switch_page("pages/compare.py").session_state["comparison"] = "Why vision?"
    assert app.run().table[0].value["Frozen weights"].tolist() == [
        f"{one.disagreement:.1%}, {one.status}" for one in study.results
    ]
    assert len(study.results) >= 16 and sentences(study)[0] in app.markdown[-1].value


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"eta": 0.7}, "default limits"),
        ({"max_rows": 500}, "1,000 held-out rows"),
        ({"model": "example:fashion-resnet-aware"}, "aware training"),
        ({}, "`saved inspect --forecast` waits"),
    ],
)
def test_a_missing_forecast_has_its_reason(store, monkeypatch, changes, reason):
    monkeypatch.setattr(spare_capacity, "PROBE_SECONDS", 0)
    monkeypatch.setattr(costs, "TIMED_SECONDS", 0)
    sources = {"data": "example:fashion", "model": "example:fashion-resnet-narrow"}
    (said,) = wording.forecast(saved_engine.inspect(**sources | changes))
    assert said.startswith("There is no forecast") and reason in said


def test_a_slow_model_is_forecast_on_request_and_the_range_holds_its_run(store, monkeypatch):
    monkeypatch.setattr(spare_capacity, "PROBE_SECONDS", 0)
    monkeypatch.setattr(costs, "TIMED_SECONDS", 0)
    name = "example:fashion-resnet-narrow"
    forecast = saved_engine.inspect("example:fashion", name, forecast=True)["forecast"]
    assert forecast["low"] < saved_engine.open_run(name).verdict().disagreement < forecast["high"]
