import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from saved_engine.data import Dataset, concat, read_data
from saved_engine.data.copies import ModelView, copy_keys, known_keys
from saved_engine.data.images import ImageSpec
from saved_engine.data.independence import IndependentSplit, group_names
from saved_engine.data.keys import plain_words
from saved_engine.data.splits import split_rows
from saved_engine.errors import InputError
from tests import tiny

ANY = ModelView()


def same_partition(first, second):
    pairs = set(zip(first.tolist(), second.tolist(), strict=True))
    return len(pairs) == len(set(first.tolist())) == len(set(second.tolist()))


def jittered(features, sources=300, copies=10, noise=0.001):
    rng = np.random.default_rng(features)
    source = rng.permutation(np.arange(sources).repeat(copies))
    points = rng.normal(size=(sources, features))[source]
    return Dataset.from_arrays(points + noise * rng.normal(size=points.shape), source % 3), source


@pytest.mark.parametrize("features", [4, 12, 20, 300])
def test_jittered_rows_are_found_and_no_others(features):
    data, source = jittered(features)
    assert same_partition(copy_keys(data, ANY), source)


def test_in_a_plane_nearly_all_copies_are_found():
    data, source = jittered(2)
    found = pd.Series(copy_keys(data, ANY))
    assert (found.groupby(source).nunique() == 1).mean() > 0.98
    assert found.nunique() > 290


@pytest.mark.parametrize(("features", "most"), [(2, 0.02), (3, 0.005), (6, 0), (50, 0)])
def test_independent_rows_are_rarely_taken_for_copies(features, most):
    data = tiny.blobs(4000, features=features)
    assert 1 - len(set(copy_keys(data, ANY))) / len(data) <= most


def test_tight_classes_are_not_copies():
    rng, labels = np.random.default_rng(0), np.arange(2000) % 40
    points = 3 * rng.normal(size=(40, 10))[labels] + 0.05 * rng.normal(size=(2000, 10))
    assert len(set(copy_keys(Dataset.from_arrays(points, labels), ANY))) == 2000


def test_near_texts_match_a_comparison_of_all_pairs():
    rng, words = np.random.default_rng(0), np.array([f"w{n}" for n in range(500)])
    texts = []
    for _ in range(150):
        text = rng.choice(words, rng.integers(3, 40))
        edited = text.copy()
        edited[rng.integers(len(text), size=rng.integers(1, 4))] = "other"
        texts += [" ".join(text), " ".join(edited).upper() + "!"]
    pairs = [set(pairwise(plain_words(text))) for text in texts]
    expected = np.array([[len(a & b) >= 0.8 * len(a | b) for a in pairs] for b in pairs])
    found = copy_keys(Dataset.from_texts(texts), ANY)
    assert 20 < (expected.sum() - len(texts)) / 2 < 130
    assert np.array_equal(found[:, None] == found, expected)


def test_texts_are_the_same_if_the_model_reads_the_same():
    texts = [
        "Café, CRÈME",
        "cafe creme",
        "one two three",
        "one two four",
        "犬が好き",
        "猫が嫌い",
        "🙂",
        "🙁",
    ]
    data = Dataset.from_texts(texts)
    assert same_partition(copy_keys(data, ANY), np.array([0, 0, 1, 2, 3, 4, 5, 6]))
    cut = ModelView(tokens=lambda texts: [tuple(map(hash, text.split()[:2])) for text in texts])
    assert same_partition(copy_keys(data, cut), np.array([0, 0, 1, 1, 3, 4, 5, 6]))


def test_a_compressed_or_resized_picture_is_a_copy():
    rng = np.random.default_rng(0)
    coarse = rng.integers(256, size=(60, 6, 6, 3), dtype=np.uint8)
    pictures = [Image.fromarray(one).resize((64, 64), Image.Resampling.BICUBIC) for one in coarse]

    def compressed(picture):
        picture.save(file := io.BytesIO(), "JPEG", quality=80)
        return Image.open(file)

    others = [*map(compressed, pictures[:20]), *(one.resize((96, 96)) for one in pictures[20:40])]
    found = copy_keys(Dataset.from_images(pictures + others), ModelView(ImageSpec(3, 32, 32)))
    assert same_partition(found, np.arange(100) % 60)


def test_without_copies_the_split_is_the_one_that_the_keys_give():
    data = tiny.blobs()
    found = IndependentSplit.of(data, ANY)
    plain = split_rows(data.rows["key"].to_numpy())
    assert all(map(np.array_equal, vars(found.split).values(), vars(plain).values()))
    assert found.follows_from(data, None, None)


@pytest.mark.parametrize("held_out_from", [None, 400])
def test_copies_are_on_one_side_and_count_once(held_out_from):
    data, source = jittered(8)
    found = IndependentSplit.of(data, ANY, held_out_from=held_out_from)
    train, validation, held_out = (source[rows].tolist() for rows in vars(found.split).values())
    assert len(held_out) == len(set(held_out)) > 50
    assert len({*train}) + len({*validation}) + len(held_out) == 300
    assert found.sampling.copies == 2700


def test_excluded_and_trained_rows_are_known_in_another_spelling():
    data, _ = jittered(8, 1000, 1)
    rounded = Dataset.from_arrays(data.items[:500].round(3))
    found = IndependentSplit.of(data, ANY, excluded=rounded)
    assert (found.sampling.training_rows, found.split.held_out.min() >= 500) == (500, True)
    texts = [f"Word{n}, other{n}." for n in range(300)]
    shouted = Dataset.from_texts([text.upper() for text in texts])
    trained_on = known_keys(Dataset.from_texts(texts[:150]))
    assert IndependentSplit.of(shouted, ANY, trained_on=trained_on).split.held_out.min() >= 150


def test_a_group_is_on_one_side_and_is_no_feature():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(900, 5))).add_prefix("x")
    table = table.assign(label=rng.integers(2, size=900), patient=np.arange(900) // 6)
    data = read_data(table, group_column="patient")
    found = IndependentSplit.of(data, ANY, group_column="patient")
    sides = [set(table["patient"][rows]) for rows in vars(found.split).values()]
    assert (sum(map(len, sides)), len(data.features)) == (150, 5)
    assert len(found.split.held_out) == 6 * len(sides[2])
    with pytest.raises(InputError, match=r"no column 'ward'.*patient"):
        group_names(data, "ward")


def test_pictures_are_grouped_by_their_path_or_an_array(tmp_path):
    for number, path in enumerate(["cat/ann/a_1.png", "cat/ann/a_2.png", "dog/b-7.png"]):
        (tmp_path / "set" / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), number).save(tmp_path / "set" / path)
    data = read_data(tmp_path / "set")
    assert group_names(data, "folder").tolist() == ["ann", "ann", ""]
    assert group_names(data, "prefix").tolist() == ["a", "a", "b"]
    np.savez(tmp_path / "a.npz", x=np.eye(3), y=[0, 1, 0], photo=[7, 7, 9])
    arrays = read_data(tmp_path / "a.npz", group_column="photo")
    assert group_names(arrays, "photo").tolist() == ["7", "7", "9"]


def test_reordered_columns_give_the_same_keys():
    table = pd.DataFrame({"a": [1, 2], "b": [3, 4], "label": ["x", "y"]})
    both = concat(read_data(table), read_data(table[["b", "label", "a"]]))
    assert both.rows["key"].nunique() == 2
