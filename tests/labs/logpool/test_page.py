import pytest

from saved_engine.labs.logpool.study import catalogue
from saved_engine.runs.jobs import Queue
from tests.labs.visits import after_a_reload_on_another_tab, upload, visit, widget
from tests.pages.driving import press, text_of, work

pytestmark = pytest.mark.usefixtures("no_worker")


def revisited(app):
    return after_a_reload_on_another_tab(app, "logpool", "section", "Paper and method")


def test_a_shipped_study_shows_its_numbers_and_keeps_the_chosen_token():
    app = visit("logpool", section="Other texts", texts="code")
    scores = app.table[0].value["Held-out score [95%]"].tolist()
    assert scores == ["+1.48 [+1.32, +1.68]", "-2.78 [-3.27, -2.46]"]
    transfer = app.dataframe[0].value.iloc[0].tolist()
    assert transfer == ["trained", "prose", "+1.59 [+1.48, +1.72]", "0.47", "100%"]
    app = visit("logpool", section="Token by token", texts="code")
    app.selectbox[3].set_value(21).run()
    before = app.slider[0].set_value(2).run().code[0].value
    app = revisited(app)
    assert (app.selectbox[3].value, app.slider[0].value, app.code[0].value) == (21, 2, before)


def test_a_link_opens_its_study_and_a_choice_goes_into_the_link(store):
    studies, pythia = catalogue(store), store.example("logpool", "pythia-70m").id
    for asked in (pythia, studies[pythia]):
        app = visit("logpool", study=asked, section="Paper and method")
        assert app.table[0].value["Held-out score [95%]"][0] == "+0.52 [+0.29, +0.66]"
    first = next(iter(studies))
    app.selectbox[0].set_value(first).run()
    assert first in str(app.query_params["study"]) and "+1.83" in str(app.table[0].value.values)


def test_the_form_is_kept_with_its_texts(store):
    app = visit("logpool", section="Run your own", convention="normalised", **{"study-draws": "7"})
    widget(app, "text_area", "Paste").set_value("a secret\nand another").run()
    upload(app, "corpus0", "notes.txt", "a = 1\nb = 2")
    assert "secret" not in str(app.query_params)
    press(revisited(app), "Run the study")
    (job,) = Queue(store).recent()
    texts = {corpus["name"]: corpus["texts"] for corpus in job.params["corpora"]}
    assert texts == {"pasted": ["a secret", "and another"], "notes": ["a = 1", "b = 2"]}
    settings = job.params["settings"]
    assert [settings[name] for name in ("convention", "draws", "seed")] == ["normalised", 7, 0]


def test_a_files_error_goes_with_the_file(store, folders, monkeypatch):
    monkeypatch.setattr("pages.logpool_sections.request.MODELS", [folders["gpt2"]])
    app = visit("logpool", section="Run your own")
    upload(app, "corpus0", "short.txt", "only one")
    press(app, "Run the study")
    work(store)
    assert "short has only one distinct text" in text_of(app.run())
    upload(app, "corpus0", "longer.txt", "one\nand two")
    assert not app.error


def test_a_classroom_takes_no_files_and_no_models(monkeypatch):
    monkeypatch.setenv("SAVED_READ_ONLY", "1")
    app = visit("logpool", section="Run your own")
    assert "Visitors can load no models" in text_of(app)
    assert not (app.file_uploader or app.text_area or app.button)
