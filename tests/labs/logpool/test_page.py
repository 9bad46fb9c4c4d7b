import pytest
from streamlit.testing.v1 import AppTest


def request_form():
    from pages.logpool_sections import request

    request.draw()


@pytest.mark.parametrize(("read_only", "controls"), [("1", 0), ("0", 1)])
def test_a_classroom_takes_no_files_and_no_models(store, monkeypatch, read_only, controls):
    monkeypatch.setenv("SAVED_READ_ONLY", read_only)
    app = AppTest.from_function(request_form, default_timeout=60).run()
    assert not app.exception
    assert len(app.selectbox) == len(app.get("file_uploader")) == len(app.button) == controls
