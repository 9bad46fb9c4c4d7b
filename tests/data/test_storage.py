import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from saved_engine.data import Dataset, ImageSpec, read_data, storage
from saved_engine.data.storage import load_data, store_data
from saved_engine.errors import InputError
from saved_engine.examples import data as examples
from saved_engine.storage.store import Store

PIXELS = np.random.default_rng(0).integers(0, 256, (11, 3, 12, 10), dtype=np.uint8)
LABELS = [index % 2 for index in range(11)]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.mark.parametrize(
    "data",
    [
        Dataset.from_texts(["a", "=b <i>", "ç"], ["../x", "", "**y**"]),
        Dataset.from_arrays(PIXELS.reshape(11, -1) / 7, LABELS),
        Dataset.from_arrays(PIXELS, LABELS, ["z", "a"]).subset([9, 0, 4, 5, 1]),
    ],
    ids=lambda data: data.kind,
)
def test_stored_data_comes_back_the_same(store, monkeypatch, data):
    monkeypatch.setattr(storage, "_GROUP_BYTES", 800)
    data_id = store_data(store, replace(data, skipped={"no text": 2}))
    loaded = load_data(store, data_id)
    pd.testing.assert_frame_equal(loaded.rows, data.rows)
    assert (loaded.kind, loaded.classes) == (data.kind, data.classes)
    assert loaded.skipped == {"no text": 2}
    if data.items is not None:
        assert all(map(np.array_equal, loaded.items, data.items))
    assert store_data(store, replace(loaded, name="other")) == data_id


def test_images_are_stored_prepared_under_their_own_keys(store):
    data, spec = Dataset.from_arrays(PIXELS, LABELS), ImageSpec(1, 6, 6, 0.875)
    data_id = store_data(store, data, spec)
    loaded = load_data(store, data_id)
    assert np.array_equal(loaded.pixels(spec), data.pixels(spec))
    assert loaded.rows["key"].equals(data.rows["key"])
    assert store_data(store, loaded, spec) == data_id


def test_whatever_changes_the_stored_data_changes_the_id(store):
    data, spec = Dataset.from_arrays(PIXELS, LABELS), ImageSpec(3, 8, 8)
    shrunk = load_data(store, store_data(store, data, ImageSpec(3, 4, 4)))
    greyed = load_data(store, store_data(store, data, ImageSpec(1, 12, 10)))
    others = [
        Dataset.from_arrays(255 - PIXELS, LABELS),
        Dataset.from_arrays(PIXELS, sorted(LABELS)),
        replace(data, classes=("1", "0")),
        shrunk,
        greyed,
    ]
    specs = [spec, replace(spec, crop=None), replace(spec, interpolation="bicubic"), None]
    ids = [store_data(store, other, spec) for other in others]
    ids += [store_data(store, data, each) for each in specs]
    assert len(set(ids)) == len(ids)


def test_damaged_images_are_noticed_when_first_read(store):
    data_id = store_data(store, Dataset.from_arrays(PIXELS, LABELS))
    (store.get("data", data_id).path / storage.ITEMS).write_bytes(b"")
    loaded = load_data(store, data_id)
    with pytest.raises(InputError, match="damaged"):
        loaded.items[0]


def test_text_keys_ignore_white_space_and_labels():
    keys = Dataset.from_texts(["a  b", " a\nb", "ab"], list("xyx")).rows["key"]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize("name", ["wordnet", "fashion"])
def test_an_example_is_never_stored_again(store, name):
    data = read_data(f"example:{name}")
    spec = data.native_spec() if data.kind == "image" else None
    assert store_data(store, data, spec) == store.example("data", name).id
    assert not (store.home / "data").exists()


@pytest.mark.skipif(
    not (examples.WORDNET.exists() and examples.FASHION.exists()),
    reason="needs Debian's wordnet-base and dataset-fashion-mnist",
)
def test_the_shipped_examples_are_what_their_sources_give(store):
    for name, read in {"wordnet": examples.wordnet, "fashion": examples.fashion}.items():
        assert store_data(store, read()) == store.example("data", name).id


def test_a_definition_drops_its_examples():
    assert examples.definition(' a pet; often small; "a cat"; "a dog"  ') == "a pet; often small"


def test_reading_data_imports_nothing_heavy():
    code = (
        "import sys; from saved_engine.data import read_data;"
        "read_data('example:fashion').items[0];"
        "print(sorted({'torch', 'datasets', 'sklearn'} & set(sys.modules)))"
    )
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b"[]"
