"""Tables, signals and modules as their owners mean them. The oracle is the module itself."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

import saved_engine as saved
from saved_engine.boundary.points import default_ball, generate
from saved_engine.data import Dataset, image_files
from saved_engine.data.kinds import SIGNALS
from saved_engine.errors import InputError, InputWarning
from saved_engine.models.inputs import Inputs
from saved_engine.progress import silent
from saved_engine.training import loop, references
from tests import tiny
from tests.explaining.checks import drawn_card, true_plane
from tests.models.test_general import POINTS, close, custom, loaded, logits, plain
from tests.models.test_loading import TEXTS, assert_same

BRIEF = {"steps": 3, "points": 16, "verdict_only": True}
NAMES = ["region", "age", "spend", "calls", "months", "visits"]


def margins(scores):
    top = scores.detach().topk(2).values
    return top[:, 0] - top[:, 1]


def assert_adds_up(why):
    wanted = why.gaps["reference"] - why.baseline_gaps["reference"]
    assert why.attributions["reference"].sum() == pytest.approx(wanted, rel=0.03, abs=0.03)


def test_a_modules_columns_go_by_name_and_its_categories_get_their_share(store):
    def step(net, x):
        hidden = net.first(nn.functional.pad(x[:, 1:], (1, 0))) + net.table(x[:, 0].long())
        return net.head(net.second(hidden.relu()).relu())

    module, values = custom(step), tiny.blobs(200).items
    module.table, values[:, 0] = nn.Embedding(5, 12), np.arange(200) % 5
    scores = module(torch.tensor(values))
    table = pd.DataFrame(values, columns=NAMES).assign(label=scores.argmax(1).numpy())
    run = saved.decompose(module, table, classes=list("0123"), **BRIEF)
    other = table.iloc[:, ::-1].assign(extra=1.5).rename(columns={"age": "Age"})
    np.testing.assert_allclose(saved.predict(run, other)["margin"], margins(scores), atol=1e-4)
    with pytest.raises(InputError, match="lacks the input columns 'spend'"):
        saved.check(run, data=table.drop(columns="spend"))
    why = run.explain(dict(table.iloc[4]))
    assert why.parts == NAMES and why.attributions["reference"][0] != 0
    assert_adds_up(why)
    assert not np.diff(true_plane(run).ends[:, 0])


def test_a_mixed_table_goes_from_training_to_an_export(store, tmp_path, monkeypatch):
    table, columns = tiny.passengers(), ["sex", "age", "fare", "alone", "booked", "deck"]
    model = saved.train("mlp", table)
    assert "until validation stopped improving" in model.notes[0]
    run = saved.decompose(model, table, steps=3, points=16)
    answers = saved.predict(run, table)
    assert len(answers) == len(table) and (answers["label"] == answers["reference"]).mean() > 0.9
    why = run.explain(row=0)
    assert why.parts == columns and np.abs(why.attributions["reference"]).argmax() == 0
    assert_adds_up(why)
    with pytest.warns(InputWarning, match="no input for 'Z' under 'deck'"):
        saved.predict(run, table.assign(deck="Z"))

    inputs, rows = Inputs(model, run.data), np.arange(40)
    search = {"tau": 1.0, "ball": default_ball(inputs, rows), "rng": np.random.default_rng(0)}
    found = generate(inputs, rows, inputs.logits(rows), progress=silent, stage="", **search)
    is_moved = found.directions.any(0)
    owners = np.repeat(columns, [column.width for column in model.columns])
    assert owners[is_moved].tolist() == ["age", "fare", "booked"]
    assert np.array_equal(np.not_equal(*true_plane(run).ends), is_moved)
    notes = drawn_card(run, 1).figures()["top_units"].layout.annotations
    assert all(note.text.startswith("<b>sex") for note in notes)  # units that it quiets included

    saved.export(run, classes=["yes"], out=tmp_path / "out")
    monkeypatch.chdir(tmp_path / "out")
    (card,) = (tmp_path / "out").glob("*.card.json")
    lines = [one for one in json.loads(card.read_text())["example"] if not one.startswith("table")]
    exec("\n".join(lines), scope := {"table": table.iloc[run.evidence.rows]})
    np.testing.assert_allclose(scope["scores"], run.evidence.scores[:, 1], atol=1e-4)


def test_a_table_of_categories_alone_reaches_a_verdict(store):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(list("pqrs"), (400, 5))).add_prefix("c")
    table["label"] = table["c0"] < "r"
    run = saved.decompose(saved.train("mlp", table, epochs=10), table, steps=3, points=16)
    assert run.summary()["reference_accuracy"] > 0.95 and run.verdict().size <= 0.5
    assert "There is no plane" in run.plane(row=0).layout.annotations[0].text


@pytest.mark.parametrize("steps_first", [False, True])
def test_a_signal_model_is_cut_and_explained_step_by_step(store, steps_first):
    signals, labels = tiny.waves()
    data = Dataset.from_arrays(signals.swapaxes(1, 2) if steps_first else signals, labels)
    assert data.kind == SIGNALS
    run = saved.decompose(saved.train("cnn1d", data, epochs=10, width=0.25), data, **BRIEF)
    summary = run.summary()
    assert summary["reference_accuracy"] > 0.9 and summary["surgery_error"] < 1e-4
    assert run.layout.counts == [8, 16, 16] and run.verdict().size <= 0.5
    why = run.explain(data.items[0])
    assert why.attributions["reference"].shape == data.items[0].shape
    assert_adds_up(why)
    assert len(why.figure().layout.images) == 3
    true_plane(run)
    drawn_card(run, 0)


def test_classes_in_another_order_are_refused_with_the_labels_that_fit(store, blob_model):
    data, nameless = tiny.blobs(), replace(blob_model, classes=tuple("0123"))
    labels = np.array([0, 1, 3, 2])[data.label_indices(data.classes)]
    swapped = Dataset.from_arrays(data.items, labels, list("abcd"))
    with pytest.raises(InputError, match="--labels 'a=0,b=1,c=3,d=2'"):
        saved.decompose(nameless, swapped, **BRIEF)
    assert (
        saved.inspect(swapped, nameless, labels=dict(zip("abcd", "0132", strict=True)))["accuracy"]
        > 0.85
    )


@pytest.mark.parametrize(
    "end",
    [
        lambda z: z.log_softmax(1),
        lambda z: 100 * z.softmax(1),
        lambda z: (z.softmax(1) + 1e-12).log(),
        lambda z: z.exp() / z.exp().sum(1, keepdim=True),
        torch.sigmoid,
        nn.functional.logsigmoid,
    ],
)
def test_margins_are_taken_on_logits_whatever_a_module_ends_in(end):
    module = custom(lambda net, x: end(plain(net, x)))
    close(logits(loaded(module)), plain(module, POINTS))


def test_a_module_without_logits_is_refused():
    with pytest.raises(InputError, match="logits"):
        loaded(custom(lambda net, x: (plain(net, x).softmax(1) + plain(net, -x).softmax(1)) / 2))


def test_an_own_head_on_bert_is_copied():
    class Classifier(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.out = tiny.encoder().bert, nn.Linear(24, 3)

        def forward(self, ids, mask):
            return self.out(self.body(ids, mask).pooler_output)

    module, tokenizer = Classifier().eval(), tiny.tokenizer()
    given = tokenizer(TEXTS.rows["text"].tolist(), padding=True, return_tensors="pt")
    model = loaded(module, TEXTS, tokenizer=tokenizer)
    assert_same(model, module(given.input_ids, given.attention_mask))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_what_cannot_be_cut_is_named_with_a_way_forward(tmp_path):
    recurrent = custom(lambda net, x: net.head(net.lstm(x.view(-1, 3, 2))[0][:, -1]))
    recurrent.lstm = nn.LSTM(2, 12, batch_first=True)
    for name in ("net.onnx", "net.keras", "net.joblib", "net.pth"):
        (tmp_path / name).touch()
    for source, message in (
        (recurrent, r"recurrent layer, lstm \(LSTM\)"),
        (torch.jit.script(nn.Linear(6, 4)), "TorchScript.*state_dict"),
        (LogisticRegression(), "scikit-learn.*saved train"),
        (recurrent.state_dict(), "--weights"),
        (tmp_path / "net.onnx", "ONNX"),
        (tmp_path / "net.keras", "Keras"),
        (tmp_path / "net.joblib", "pickle"),
        (tmp_path / "net.pth", "--weights"),
    ):
        with pytest.raises(InputError, match=message):
            loaded(source)


def test_labels_are_matched_before_images_are_decoded(store, tmp_path, monkeypatch):
    for at, image in enumerate(tiny.images(600, side=8).items):
        (folder := tmp_path / "photos" / f"n0{at % 3}").mkdir(parents=True, exist_ok=True)
        image.save(folder / f"{at}.png")
    module = nn.Sequential(nn.Flatten(), nn.Linear(192, 8), nn.ReLU(), nn.Linear(8, 3))
    model = loaded(module, tiny.images(4, side=8))
    opened, real = [], image_files.open_image
    monkeypatch.setattr(image_files, "open_image", lambda data: opened.append(data) or real(data))
    with pytest.raises(InputError, match="match none"):
        saved.inspect(tmp_path / "photos", model)
    assert len(opened) <= 64
    opened.clear()
    saved.inspect(tmp_path / "photos", classes=["n00", "n02"])
    assert len(set(opened)) == 400

    synsets = {f"n0{at}": at for at in range(3)}
    named = replace(model, classes=("tench, Tinca tinca", "pug, pug-dog", "oak"), aliases=synsets)
    run = saved.decompose(named, tmp_path / "photos", classes=["tench", "pug"], **BRIEF)
    assert run.classes == ["tench", "pug"]
    assert {*saved.predict(run, tmp_path / "photos")["label"]} == {"tench", "pug", "n02"}


def test_training_goes_on_while_validation_improves_and_names_its_limit(store, monkeypatch):
    data, slow = tiny.blobs(), loop.Schedule(2, 3e-4, 64)
    monkeypatch.setitem(references.SCHEDULES, "mlp", slow)
    with pytest.warns(InputWarning, match="limit of 10 epochs"):
        longer = saved.train("mlp", data)
    usual = saved.train("mlp", data, epochs=2)
    right = [
        (logits(one, data).argmax(1).numpy() == data.label_indices(one.classes)).mean()
        for one in (longer, usual)
    ]
    assert right[0] > right[1] + 0.1


def test_held_out_data_is_named_with_its_own_rows(store, tmp_path):
    for name, rows in (("fit.csv", 60), ("test.csv", 40)):
        tiny.sentences(rows, seed=rows).to_csv(tmp_path / name, index=False)
    report = saved.inspect(tmp_path / "fit.csv", held_out=tmp_path / "test.csv")
    assert "fit.csv has 60 fit rows, and test.csv 40 to hold out." in report["notes"]
