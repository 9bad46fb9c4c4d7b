"""Tables and folders in the forms that other programs write. Each gives the clean result."""

import json

import datasets
import numpy as np
import pandas as pd
import pytest
import xlwt
from PIL import Image

import saved_engine as saved
from saved_engine.data import Dataset, read_data
from saved_engine.data.labels import match_labels
from saved_engine.errors import InputError
from tests import tiny

TEXTS = pd.DataFrame({"text": ["It’s a café", "b", "c", "d"], "label": ["NA", "01", "1", "NA"]})
NUMBERS = pd.DataFrame({"a": [1.5, -1.2, 3, 4], "b": [1, 0, 0, 1], "label": list("xyxy")})


def assert_texts(data):
    assert data.rows[["text", "label"]].to_numpy().tolist() == TEXTS.to_numpy().tolist()


def assert_numbers(data, features=("a", "b")):
    assert data.features == features
    np.testing.assert_allclose(data.items, NUMBERS[["a", "b"]], rtol=1e-6)


def old_workbook(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for (row, column), cell in np.ndenumerate(np.vstack([TEXTS.columns, TEXTS])):
        sheet.write(row, column, cell)
    book.save(path)


def with_hidden_sheet(path):
    with pd.ExcelWriter(path) as book:
        TEXTS.assign(text="stale").to_excel(book, sheet_name="old", index=False)
        TEXTS.to_excel(book, sheet_name="new", index=False)
        book.sheets["old"].sheet_state, book.book.active = "hidden", 1


WRITERS = {
    "t.csv.gz": lambda path: TEXTS.to_csv(path, index=False),
    "t.tsv.xz": lambda path: TEXTS.to_csv(path, sep="\t"),
    "t.jsonl.bz2": lambda path: TEXTS.to_json(path, orient="records", lines=True),
    "t.ods": lambda path: TEXTS.to_excel(path, index=False),
    "t.xls": old_workbook,
    "hidden.xlsx": with_hidden_sheet,
    **{
        f"{orient}.json": lambda path, orient=orient: TEXTS.to_json(path, orient=orient, indent=1)
        for orient in ("columns", "index", "split", "table")
    },
    "key.json": lambda path: path.write_text(json.dumps({"data": TEXTS.to_dict("records")})),
    "lists.json": lambda path: path.write_text(json.dumps(TEXTS.to_dict("list"))),
    "windows.csv": lambda path: TEXTS.to_csv(path, index=False, encoding="cp1252"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows_alone_or_in_a_folder(tmp_path, name):
    WRITERS[name](tmp_path / name)
    for source in (tmp_path / name, tmp_path):
        assert_texts(data := read_data(source))
        assert any("read as cp1252" in note for note in data.notes) == (name == "windows.csv")


def test_valid_utf8_is_never_garbled_and_other_encodings_can_be_named(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "t.csv"
    for _ in range(60):
        word = "".join(rng.choice(list("aé’ßж中😀§½Ã©±×"), rng.integers(1, 9)))
        path.write_text(f"text,label\n{word},x\nb,y\n", encoding="utf-8")
        assert read_data(path).rows["text"][0] == word
    path.write_text("text,label\nкошка,x\nb,y\n", encoding="cp1251")
    assert read_data(path, encoding="cp1251").rows["text"][0] == "кошка"
    with pytest.raises(InputError, match=r"nonsense.*--encoding"):
        read_data(path, encoding="nonsense")


def test_deep_json_is_refused(tmp_path):
    (tmp_path / "t.json").write_text("[" * 2000 + "]" * 2000)
    with pytest.raises(InputError, match="nested too deeply"):
        read_data(tmp_path / "t.json")


def test_tables_in_a_folder_are_split_by_name_or_joined_with_a_note(tmp_path):
    TEXTS[:2].to_csv(tmp_path / "a.csv", index=False)
    TEXTS[2:].to_csv(tmp_path / "b.csv", index=False)
    assert_texts(data := read_data(tmp_path))
    assert "joined: 'a.csv', 'b.csv'" in data.notes[0]
    (tmp_path / "a.csv").rename(tmp_path / "train.csv")
    (tmp_path / "b.csv").rename(tmp_path / "my_test.csv")
    assert read_data(tmp_path).classes == ("01", "NA")
    assert read_data(f"{tmp_path}:test").classes == ("1", "NA")


def test_numbers_as_spreadsheets_write_them():
    assert_numbers(read_data(NUMBERS.assign(b=[True, False, False, True])))
    assert_numbers(
        read_data(NUMBERS.assign(a=["1.5", "(1.2)", "3", "4"], b=["TRUE", "FALSE", "0", "1"]))
    )


@pytest.mark.parametrize("name", ["PassengerId", "customer_id", "No.", "Row ID", "comment"])
def test_a_column_that_is_no_feature_is_left_out_and_named(name):
    data = read_data(
        NUMBERS.assign(**{name: ["", "check", "", ""] if name == "comment" else range(4)})
    )
    assert_numbers(data)
    assert name in "".join(data.notes) and "read from 'a', 'b'" in "".join(data.notes)


def test_columns_can_be_chosen_and_some_names_mislead():
    assert_numbers(read_data(NUMBERS.rename(columns={"a": "body", "b": "NO"})), ("body", "NO"))
    assert_numbers(read_data(NUMBERS.rename(columns={"a": "acid"})), ("acid", "b"))
    wider = NUMBERS.assign(text="words", c=7)
    assert_numbers(read_data(wider, columns=["a", "b"]))
    assert_numbers(read_data(wider, ignore_columns=["Text", "c"]))
    with pytest.raises(InputError, match="no column 'd'"):
        read_data(wider, ignore_columns=["d"])


def test_a_stored_model_gets_the_columns_that_it_was_trained_on(store):
    blobs = tiny.blobs(features=2)
    table = pd.DataFrame(blobs.items, columns=["a", "customer_id"]).assign(
        label=blobs.rows["label"]
    )
    model = saved.train("mlp", table, columns=["a", "customer_id"], epochs=3)
    expected = saved.inspect(table, model, columns=["a", "customer_id"])["accuracy"]
    assert saved.inspect(table.assign(more=1), model)["accuracy"] == expected


@pytest.mark.parametrize("write", ["to_parquet", "to_json", "to_csv"])
def test_a_column_of_lists_is_an_embedding_and_never_a_label(tmp_path, write):
    path = tmp_path / f"t.{write.removeprefix('to_')}"
    table = NUMBERS[["label"]].assign(e=NUMBERS[["a", "b"]].to_numpy().tolist())
    getattr(table, write)(path)
    assert_numbers(read_data(path), ("e[0]", "e[1]"))
    getattr(TEXTS.assign(label=[[0, 1], [1], [0], []]), write)(path)
    with pytest.raises(InputError, match="multi-label"):
        read_data(path)


def test_one_hub_file_keeps_its_class_names(tmp_path):
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["no", "a"])
    )
    rows = {"text": list("abc"), "label": [1, -1, 0]}
    datasets.Dataset.from_dict(rows, features).to_parquet(tmp_path / "t.parquet")
    data = read_data(tmp_path / "t.parquet")
    assert (data.counts(), data.skipped) == ({"no": 1, "a": 1}, {"no label": 1})
    assert match_labels(data, ["x", "y"], mapping={"0": "y", "1": "x"}).names == {0: "a", 1: "no"}
    with pytest.raises(InputError, match="multi-label"):
        Dataset.from_texts(["a", "b"], [[0, 1], [1]])


def pictures(folder, names, start=0):
    folder.mkdir(parents=True, exist_ok=True)
    for at, name in enumerate(names, start):
        Image.new("L", (4, 4), at).save(folder / f"{name}.png")


def shades(data):
    return [(data.items[at].getpixel((0, 0)), label) for at, label in enumerate(data.rows["label"])]


def test_images_listed_beside_them_in_split_folders(tmp_path):
    for split, start in (("train", 0), ("test", 10)):
        pictures(tmp_path / split, "ab", start)
    with pytest.raises(InputError, match=r"no labels.*list them in a table"):
        read_data(tmp_path)
    listed = pd.DataFrame(
        {"file_name": ["b.png", "a.png", "gone.png"], "label": ["dog", "cat", "cat"]}
    )
    for split in ("train", "test"):
        listed.assign(site="x").to_csv(tmp_path / split / "metadata.csv", index=False)
    for source in (tmp_path, tmp_path / "train", tmp_path / "train" / "metadata.csv"):
        assert shades(data := read_data(source)) == [(1, "dog"), (0, "cat")]
        assert (data.skipped, list(data.columns)) == ({"listed, but not found": 1}, ["site"])
    assert shades(read_data(f"{tmp_path}:test")) == [(11, "dog"), (10, "cat")]


@pytest.mark.parametrize("form", ["{}", "{}.png", "images\\{}.png", "ROOT/images/{}.png"])
def test_a_table_may_name_its_images_in_any_way(tmp_path, form):
    pictures(tmp_path / "images", "ab")
    names = [form.format(name).replace("ROOT", str(tmp_path)) for name in "ba"]
    pd.DataFrame({"image_id": names, "label": ["dog", "cat"]}).to_csv(
        tmp_path / "labels.csv", index=False
    )
    for source in (tmp_path, tmp_path / "labels.csv"):
        assert shades(read_data(source)) == [(1, "dog"), (0, "cat")]


def test_numbered_folders_are_in_imagefolders_order(tmp_path):
    for name in ("1", "2", "10"):
        pictures(tmp_path / name, "a", int(name))
    matched = match_labels(read_data(tmp_path), ["0", "1", "2"], mapping="in-order")
    assert matched.names == {0: "1", 1: "10", 2: "2"}


@pytest.mark.parametrize("white", [1, 255, 65535])
def test_a_float_tiff_may_have_any_usual_range(tmp_path, white):
    Image.fromarray(np.float32([[0, 0.2, 1]]) * white).save(tmp_path / "a.tif")
    assert np.ravel(read_data(tmp_path / "a.tif", labelled=False).items[0]).tolist() == [0, 51, 255]


def test_two_spellings_of_a_label_are_kept_apart_only_on_request(store):
    table = tiny.sentences(200)
    table.loc[0, "label"] = "Food"
    with pytest.raises(InputError, match=r"'Food' and 'food' differ only in spelling.*in-order"):
        saved.inspect(table)
    notes = " ".join(saved.inspect(table, labels="in-order")["notes"])
    assert "'Food'. The verdict says little" in notes
