"""Hub data sets, from local folders in the hub's layout. Nothing here uses the network."""

import datasets
import numpy as np
import pytest
from PIL import Image

from saved_engine import limits
from saved_engine.data import Dataset, read_data
from saved_engine.errors import InputError

NAMES = ["World", "Sports", "Business"]


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def news(count):
    columns = {
        "label": [index * 3 // count for index in range(count)],
        "title": ["A title"] * count,
        "content": [f" story {index}" for index in range(count)],
    }
    return datasets.Dataset.from_dict(columns).cast_column(
        "label", datasets.ClassLabel(names=NAMES)
    )


def hub_folder(folder, **splits):
    for name, split in splits.items():
        (folder / "data").mkdir(parents=True, exist_ok=True)
        split.to_parquet(folder / "data" / f"{name}-00000-of-00001.parquet")
    (folder / "README.md").write_text("# A data set\n")
    return folder


def test_text_with_its_class_names_and_splits(tmp_path):
    folder = hub_folder(tmp_path / "news", train=news(6), test=news(3))
    data = read_data(folder)
    assert list(data.counts().items()) == [(name, 2) for name in NAMES]
    assert (data.rows["text"][5], data.skipped) == ("story 5", {})
    assert len(read_data(f"{folder}:test")) == 3
    with pytest.raises(InputError, match="no split 'dev'"):
        read_data(f"{folder}:dev")


def test_a_long_sorted_set_is_sampled_the_same_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "HUB_ROWS", 30)
    news(300).save_to_disk(tmp_path / "news")
    data = read_data(tmp_path / "news")
    assert min(data.counts().values()) > 0
    assert data.rows["text"].tolist() == [f"story {row}" for row in data.rows["row"]]
    assert data.skipped == {"outside the random sample of 30 rows": 270}
    assert read_data(tmp_path / "news").rows.equals(data.rows)


def test_images_from_a_folder_or_one_of_its_files(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), dtype=np.uint8)
    features = datasets.Features(img=datasets.Image(), label=datasets.ClassLabel(names=NAMES))
    columns = {"img": [Image.fromarray(image) for image in pixels], "label": [2, 0, -1, 1]}
    folder = hub_folder(tmp_path / "pictures", train=datasets.Dataset.from_dict(columns, features))
    expected = Dataset.from_arrays(pixels, columns["label"], NAMES).subset([0, 1, 3])
    for source in (folder, *folder.glob("data/*")):
        data = read_data(source)
        assert data.rows.equals(expected.rows)
        assert np.array_equal(data.items[2], pixels[3])
        assert data.skipped == {"no label": 1}


def test_names_go_to_the_hub_and_mistyped_paths_do_not(tmp_path, monkeypatch):
    asked = []

    def unreachable(path, **_):
        asked.append(path)
        raise ConnectionError("No route.")

    monkeypatch.setattr(datasets, "load_dataset_builder", unreachable)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for name in ("ag_news:test", "someone/gone"):
        with pytest.raises(InputError, match=r"No route.*network"):
            read_data(name)
    for path in ("data/typo.csv", "photos/typo", "typo"):
        with pytest.raises(InputError, match="no file or folder"):
            read_data(path)
    assert asked == ["fancyzhx/ag_news", "someone/gone"]
