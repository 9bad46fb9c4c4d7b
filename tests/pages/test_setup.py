"""What /setup starts is what its form says, and what it deletes is what it listed."""

import json

import pandas as pd
import pytest

import saved_engine as saved
from saved_engine.cli import main
from saved_engine.data.reading import read_data
from saved_engine.runs.jobs import Queue
from tests import tiny
from tests.pages.driving import control, opened, press, reloaded, text_of, work


def table(seed=0):
    data = tiny.blobs(seed=seed)
    return pd.DataFrame(data.items).add_prefix("x").assign(label=data.rows["label"])


def labels(app):
    return [one.label for one in app.button]


def upload(app, name, frame):
    return (
        app.file_uploader("data-upload")
        .set_value((name, frame.to_csv(index=False).encode(), "text/csv"))
        .run()
    )


def done(app, store):
    for _ in range(2):  # training goes straight on to a check
        work(store)
        assert not app.run().exception
    return app


def test_decompose_is_offered_only_for_the_form_as_it_stands(store):
    app = upload(opened("setup", arch="mlp", epochs=1), "first.csv", table())
    done(press(done(press(app, "Check"), store), "Train"), store)
    again = reloaded(app, "setup")
    assert "Decompose" in labels(app) and "Decompose" in labels(again)
    estimates = set()
    for steps in (10, 90_000):
        next(one for one in again.number_input if "steps" in one.label).set_value(steps).run()
        estimates.add(next(one.value for one in again.markdown if "That takes" in one.value))
    assert len(estimates) == 2

    app.session_state["reference"] = "Use a trained one"
    assert "Decompose" not in labels(upload(app, "second.csv", table(1)))
    model = f"stored:{next(e.id for e in store.entries('models') if not store.is_shipped(e))}"
    control(app, "setup-model").set_value(model).run().slider("share").set_value(0.5).run()
    press(done(press(app, "Check"), store), "Decompose")
    asked = Queue(store).recent()[0].params
    assert asked["sources"]["data"].endswith("second.csv") and asked["sources"]["model"] == model
    assert asked["contract"]["kappa"] == 0.5


def test_the_settings_come_from_the_address_and_refitting_can_be_chosen(store, blob_model):
    form = {"reference": "Use a trained one", "model": f"stored:{blob_model.store_in(store)}"}
    form |= {"method": "Random masks", "steps": 400, "seed": 3, "budget": 70}
    app = done(press(upload(opened("setup", **form), "a.csv", table()), "Check"), store)
    press(app, "Decompose")
    job = Queue(store).recent()[0]
    asked = job.params["settings"] | job.params
    assert [asked[key] for key in ("method", "steps", "seed", "budget")] == ["random", 400, 3, 70]

    app = done(press(app.toggle("refit").set_value(True).run(), "Check"), store)
    assert "calibration" in text_of(app)  # the estimate is that of refitting
    press(app, "Decompose")
    assert Queue(store).recent()[0].params["settings"]["method"] == "obs"


def test_a_text_model_is_refused_for_numbers_at_the_check(store):
    app = done(press(upload(opened("setup"), "numbers.csv", table()), "Check"), store)
    assert "bert-tiny does not read vector data. Use mlp" in text_of(app)
    assert "Train" not in labels(app)


def test_a_file_that_has_grown_is_checked_and_trained_on_again(store, tmp_path):
    table()[:300].to_csv(path := tmp_path / "grows.csv", index=False)
    app = opened("setup", source="Path or name", data=path, arch="mlp", epochs=1)
    assert "Decompose" in labels(done(press(done(press(app, "Check"), store), "Train"), store))
    table().to_csv(path, index=False)
    assert "Train" in labels(done(press(app.run(), "Check"), store))
    assert app.metric[0].value == "900"


def test_an_earlier_files_error_goes_with_that_file(store):
    app = upload(opened("setup", arch="mlp"), "bad.csv", table().assign(label="same"))
    assert "only one class" in text_of(done(press(app, "Check"), store))
    assert "only one class" not in text_of(upload(app, "good.csv", table()))


def test_a_deleted_import_stays_deleted(store, tmp_path, blob_model):
    there = saved.Store(tmp_path / "there")
    run = saved.decompose(blob_model, tiny.blobs(), store=there, **tiny.QUICK)
    content = run.save(tmp_path / "run.zip").read_bytes()
    app = (
        opened("setup")
        .file_uploader("zip-0")
        .set_value(("run.zip", content, "application/zip"))
        .run()
    )
    tiny.delete(saved.open_run(run.id))
    assert not app.run().exception and not store.find("runs", run.id)


def test_storage_is_previewed_and_frees_only_what_no_run_needs(store, blob_run, blob_model, capsys):
    def storage(*flags):
        capsys.readouterr()
        assert main(["storage", *flags, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    others = [saved.decompose(blob_model, tiny.blobs(seed=n), **tiny.QUICK) for n in (1, 2)]
    child, only_copy = saved.refine(others[0], eta=0.6), saved.train("mlp", tiny.blobs(), epochs=1)
    only_copy.store_in(store)
    saved.diagnose(others[1], epsilon=0.001)
    upload(opened("setup"), "unused.csv", table())
    before, preview = storage()["bytes"], storage("--delete", others[0].id, "--dry-run")
    assert preview["bytes"] == before
    assert [item["id"] for item in preview["items"]] == [child.id, *[others[0].id] * 2]
    after = storage("--delete", ",".join(run.id for run in others), "--clean")
    assert {item["kind"] for item in after["items"]} == {"runs", "parts", "stages"}
    assert sum(before.values()) - sum(after["bytes"].values()) == after["freed"] > 0
    assert [path.name for path in store.home.glob("parts/*")] == [blob_run.id]
    assert [item["kind"] for item in after["unused"]] == ["models", "data", "data", "uploads"]
    assert storage("--clean")["items"] == [] and store.has("models", only_copy.id)
    assert storage("--delete", ",".join(item["id"] for item in after["unused"]))["unused"] == []
    assert main(["storage", "--delete", blob_run.record.model]) == 2
    assert saved.refine(blob_run.id, eta=0.7).verdict().samples == blob_run.verdict().samples

    app = upload(opened("setup"), "unused.csv", table())
    app.session_state["storage"] = True
    assert any("unused.csv" in str(one.options) for one in app.run().multiselect)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_text_file_of_one_sentence_a_line_needs_no_header(tmp_path, ending):
    lines = ["Well, it is a dog", 'he said "bark", twice; loudly', "a cat"]
    (tmp_path / "a.txt").write_text(ending.join([*lines, ""]), newline="")
    (tmp_path / "b.txt").write_text("text\tlabel\na dog\tanimal\n")
    assert read_data(tmp_path / "a.txt", labelled=False).rows["text"].tolist() == lines
    assert read_data(tmp_path / "b.txt", labelled=False).rows["label"].tolist() == ["animal"]
