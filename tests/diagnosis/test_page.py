"""Every section, with and without measurements, on a model that is not an example."""

import json
from urllib.parse import parse_qsl

import pytest
from streamlit.testing.v1 import AppTest

import saved_engine
from pages.diagnose_sections.actions import TITLES
from saved_engine.paths import DASHBOARD
from tests.diagnosis import planted


def visit(run, monkeypatch):
    monkeypatch.setenv("SAVED_HOME", str(run.store.home))
    monkeypatch.setattr("saved_engine.worker.Worker.ensure_running", lambda self: None)
    app = AppTest.from_file(str(DASHBOARD / "app.py"), default_timeout=60)
    app.query_params["run"], app.session_state["visitor"] = run.id, "visitor"
    app.run().switch_page("pages/diagnose.py")
    for section, title in TITLES.items():
        app.query_params["section"] = app.session_state["section"] = title
        assert not app.run().exception and not app.error, title
        yield section, app


@pytest.mark.parametrize("read_only", ["0", "1"])
def test_a_measured_run_has_charts_and_a_classroom_makes_no_runs(entangled, monkeypatch, read_only):
    monkeypatch.setenv("SAVED_READ_ONLY", read_only)
    monkeypatch.setenv("SAVED_SHARE", json.dumps([entangled[0].id]))
    for section, app in visit(entangled[0], monkeypatch):
        assert section in ("aware", "shared") or app.get("plotly_chart"), section
        if section == "controls":
            full = [button.disabled for button in app.button if button.label.startswith("Full run")]
            assert set(full) == {read_only == "1"}


def test_an_unmeasured_run_offers_the_trials(home, monkeypatch):
    run = planted.decompose(home, "second", seed=7)
    for section, app in visit(run, monkeypatch):
        assert any("Not known yet" in text.value for text in app.markdown)
        offered = any(button.key == "measure-here" for button in app.button)
        assert offered == (section not in ("where", "aware")), section


def test_the_first_screen_shows_what_the_library_finds(entangled, monkeypatch):
    result = saved_engine.diagnose(entangled[0])
    _, app = next(visit(entangled[0], monkeypatch))
    bars = json.loads(app.get("plotly_chart")[0].proto.spec)["data"][0]
    assert bars["y"][-1] == f"Size  <b>{100 * result['parts']['size']['value']:.1f}</b>"
    links = [dict(parse_qsl(link.proto.query_string)) for link in app.get("page_link")[:2]]
    for link, promise in zip(links, result["passes_at"], strict=True):
        assert link["run"] == promise["run"]
        assert [float(link[key]) for key in ("epsilon", "eta")] == [
            promise["epsilon"],
            promise["eta"],
        ]
