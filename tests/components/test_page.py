"""What needs no browser: every tab draws, and a classroom is offered no upload."""

import pytest
from streamlit.testing.v1 import AppTest

from saved_engine import repair
from saved_engine.paths import DASHBOARD


@pytest.fixture(autouse=True)
def no_worker(monkeypatch):
    monkeypatch.setattr("saved_engine.worker.Worker.ensure_running", lambda self: None)


def opened(tool, **query):
    app = AppTest.from_file(str(DASHBOARD / "app.py"), default_timeout=60)
    app.query_params.update(query)
    app.run().switch_page("pages/components.py")
    app.query_params.update(tool=tool, **query)
    app.run()
    assert not app.exception and not app.error
    return app


@pytest.mark.parametrize("classroom", ["0", "1"])
def test_a_classroom_is_offered_no_upload(store, monkeypatch, classroom):
    monkeypatch.setenv("SAVED_READ_ONLY", classroom)
    (source,) = opened("Repair").segmented_control
    assert "Typed sentences" in source.options
    assert ("A file" in source.options) == (classroom == "0")


def test_a_repair_draws_and_its_class_names_stay_text(run_of):
    done = repair(run_of("mlp"), "2", steps=20)
    assert done.name.startswith("<img") and len(done.moved())
    app = opened("Repair", run=done.run.id)
    assert app.info[0].value == done.in_words
    shown = [one.value for one in (*app.subheader, *app.caption, *app.markdown)]
    assert any("\\<img" in text for text in shown)
    assert not any("<img" in text.replace("\\<", "") for text in shown)


@pytest.mark.parametrize("classroom", ["0", "1"])
def test_a_form_is_kept_through_a_reload(store, monkeypatch, classroom):
    monkeypatch.setenv("SAVED_READ_ONLY", classroom)
    app = opened("Repair", examples="Typed sentences")
    app.main.selectbox[0].select("plant")
    app.main.slider[0].set_value(40)
    app.text_area[0].input("a tall oak").run()
    assert ("a tall oak" in app.query_params.values()) == (classroom == "1")
    again = opened(**dict(app.query_params)).main
    shown = again.selectbox[0], again.slider[0], again.text_area[0]
    assert [one.value for one in shown] == ["plant", 40, "a tall oak"]
