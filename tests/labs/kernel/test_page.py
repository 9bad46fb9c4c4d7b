import pytest

from saved_engine.labs.kernel import item_figures, readouts, representation, task_tables
from saved_engine.labs.kernel.deep import figures, sweeps
from saved_engine.runs.jobs import Queue
from tests.labs.visits import after_a_reload_on_another_tab, upload, visit, widget
from tests.pages.driving import press, text_of

pytestmark = pytest.mark.usefixtures("no_worker")
TASK = "a,b,c,target\nx,u,p,1\nx,v,p,2\ny,u,p,4\ny,v,q,\n"


def shown(app):
    return {metric.label: metric.value for metric in app.metric}


def revisited(app):
    return after_a_reload_on_another_tab(app, "kernel", "topic", "Depth")


def test_the_other_salience_is_lowered_when_nothing_is_left():
    app = visit("kernel", topic="Context")
    app.slider[0].set_value(0.3).run()
    assert not app.error and [slider.value for slider in revisited(app).slider] == [0.3, 0.03]
    assert not visit("kernel", topic="Context", s1of3="0.3", s2of3="0.3").error


def test_the_components_of_a_task_are_kept_for_that_file_only():
    app = visit("kernel", topic="Your task", way="Upload a table")
    upload(app, "table", "mine.csv", TASK)
    assert shown(app)["Test items determined"] == "0 of 1"
    widget(app, "multiselect", "Components").unselect("c").run()
    app = revisited(app)
    assert shown(app)["Test items determined"] == "1 of 1"
    assert app.dataframe[0].value["prediction"].tolist() == pytest.approx([27 / 7])
    upload(app, "table", "other.csv", TASK.replace("1", "3"))
    assert widget(app, "multiselect", "Components").value == ["a", "b", "c"]


def test_marked_cells_are_kept_and_may_be_none():
    app = visit("kernel", topic="Your task", cells="none")
    assert "no training items" in text_of(app)
    app.menu_button("pattern").click("Cross").run()
    assert shown(revisited(app))["Test items determined"] == "25 of 25"


def test_feature_columns_are_named_chosen_and_kept():
    app = visit("kernel", topic="Your representation", features="Upload features")
    upload(app, "representation", "bad.csv", "a,b,f\nx,u,1\nx,v,oops\ny,u,2\n")
    assert "'f' is 'oops'" in text_of(app)
    table = representation.example_table().assign(price=range(9), target=range(9))
    upload(app, "representation", "good.csv", table.to_csv(index=False))
    assert not app.error and "f15, price. Left out (1): target." in text_of(app)
    widget(app, "multiselect", "Leave out").select("price").run()
    assert list(shown(revisited(app)).values()) == ["0.400", "0.200", "1.000"]


def test_the_layer_is_kept():
    app = visit("kernel", topic="Your representation")
    widget(app, "selectbox", "Layer").set_value("conv 1").run()
    assert shown(revisited(app))["Single components, S(1;2)"] == "0.479"


def test_the_training_form_is_kept(store):
    app = visit("kernel", topic="Deep networks", view="One experiment")
    assert dict(app.table[0].value.values)["Slope on new images of test items"] == "0.551 ± 0.046"
    widget(app, "selectbox", "Task").set_value("CD-2")
    widget(app, "slider", "Distance").set_value(8)
    widget(app, "number_input", "Epochs").set_value(2).run()
    press(revisited(app), "Train")
    asked = Queue(store).recent()[0].params["experiment"]
    assert (asked["task"], asked["distance"], asked["epochs"]) == ("CD-2", 8, 2)


def test_a_sweep_draws_every_network_above_its_setting(store):
    results = sweeps.load_sweeps(store)["context-distance"]
    test_items = figures.sweep(results).data[1]
    assert list(test_items.x[-6:]) == ["8", *["14"] * 5]
    assert list(test_items.y[-5:]) == [trial.novel.quality for trial in results[-1].trials]


def test_a_small_prediction_keeps_its_digits():
    table = task_tables.read_items(b"a,b,target\nx,p,0.005\nx,q,0.02\ny,p,0.02\ny,q,\n", "t.csv")
    fit = readouts.fit(task_tables.to_task(table, "t.csv"), [0.5, 0])
    assert item_figures.prediction_grid(fit).data[-1].text == ("0.005", "0.02", "0.02", "0.035")
