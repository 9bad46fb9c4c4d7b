import pandas as pd
import pytest

from saved_engine.labs.kernel import custom, item_figures, readouts, representation, salience
from saved_engine.worker import Worker
from tests.pages.driving import opened, reloaded, text_of

TASK = "a,b,target\nx,p,10\nx,q,15\ny,p,15\ny,q,\n"


@pytest.fixture(autouse=True)
def no_worker(store, monkeypatch):
    monkeypatch.setattr(Worker, "ensure_running", lambda self: None)


def shown(app):
    return {metric.label: metric.value for metric in app.metric}


def test_the_other_salience_gives_way_to_a_slider_at_its_top():
    app = opened("kernel", topic="Context")
    app.slider("s1of3").set_value(0.3).run()
    assert not app.error and app.slider("s2of3").value == 0.03
    assert not opened("kernel", topic="Context", s1of3=0.3, s2of3=0.3).error


def test_an_upload_and_marked_cells_survive_another_tab_and_a_reload():
    app = opened("kernel", topic="Your task", way="Upload a table")
    app.file_uploader("table-upload").set_value(("mine.csv", TASK.encode(), "text/csv")).run()
    assert shown(app)["Test items determined"] == "1 of 1"
    again = reloaded(app, "kernel")
    assert shown(again) == shown(app) and "mine.csv" in text_of(again)
    grid = opened("kernel", topic="Your task")
    grid.pills("pattern").set_value("Cross").run()
    assert shown(reloaded(grid, "kernel"))["Test items determined"] == "25 of 25"


def test_two_numbers_stay_numbers_and_an_index_is_no_feature():
    task = custom.table_task(custom.read_items(TASK.encode(), "t.csv"), "t.csv")
    assert not task.binary and task.targets[:3].tolist() == [10, 15, 15]
    table = representation.example_table().astype(str)
    indexed = table.assign(index=pd.Series(range(len(table))).astype(str))
    assert representation.measure_table(indexed, "t") == representation.measure_table(table, "t")


def test_a_small_prediction_keeps_its_digits():
    rows = TASK.replace("10", "0.005").replace("15", "0.02")
    task = custom.table_task(custom.read_items(rows.encode(), "t.csv"), "t.csv")
    figure = item_figures.prediction_grid(readouts.fit(task, salience.completed([0.5])))
    assert "0.035" in figure.to_json()
