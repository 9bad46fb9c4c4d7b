import numpy as np
import pytest

from saved_engine import InputError
from saved_engine.data import Dataset
from saved_engine.data.labels import match_labels
from saved_engine.data.splits import split_rows

KEYS = np.random.default_rng(0).integers(2**64, size=5000, dtype=np.uint64)
IMAGENET = ["tench, Tinca tinca", "crane bird", "crane, a machine", "Crane, heron", "pug, pug-dog"]


def test_the_split_is_sixty_forty_whatever_the_order_and_duplicates():
    split = split_rows(KEYS)
    assert len(split.held_out) / 5000 == pytest.approx(0.4, abs=0.02)
    assert sorted([*split.train, *split.validation, *split.held_out]) == list(range(5000))
    doubled = np.concatenate([KEYS[::-1], KEYS])
    assert sorted(doubled[split_rows(doubled).held_out]) == sorted(KEYS[split.held_out])


def test_training_rows_and_fit_rows_are_never_held_out():
    assert split_rows(KEYS, trained_on=KEYS[:4000]).held_out.min() >= 4000
    both = np.concatenate([KEYS[:100], KEYS[50:200]])
    split = split_rows(both, held_out_from=100, trained_on=KEYS[190:])
    assert both[split.held_out].tolist() == KEYS[100:190].tolist()


def labelled(*labels):
    return Dataset.from_texts([f"row {at}" for at in range(len(labels))], labels)


def matched(data, classes, **options):
    return match_labels(data, classes, **options).applied_to(data)


def test_labels_match_by_name_and_not_by_position():
    data = matched(labelled("negative", "positive"), ["POSITIVE", "NEGATIVE"])
    assert data.label_indices(data.classes).tolist() == [1, 0]


def test_a_subset_is_found_by_synonym_or_alias_and_other_rows_are_counted():
    data = labelled("pug_dog", "n01", "cat", "Pug")
    found = match_labels(data, IMAGENET, aliases={"n01": 0}, chosen=["pug", "tench"])
    assert found.names == {0: "tench", 4: "Pug"}
    assert found.applied_to(data).skipped == {"of other classes": 2}


def test_an_explicit_mapping_names_numbered_labels():
    data = matched(labelled("0", "1"), ["NEG", "POS"], mapping={"0": "POS", "1": "NEG"})
    assert data.rows["label"].tolist() == ["POS", "NEG"]


def test_data_that_numbers_its_classes_names_an_unnamed_models_outputs_aloud():
    data = Dataset.from_arrays(np.eye(2), [1, 0], ["ship", "bird"])
    found = match_labels(data, ["0", "1"])
    assert (found.names, len(found.notes)) == ({0: "ship", 1: "bird"}, 1)


@pytest.mark.parametrize(
    ("labels", "classes", "options", "message"),
    [
        (["0", "1"], ["NEG", "POS"], {}, "match none"),
        (["cat", "dog"], ["0", "1"], {}, "in-order"),
        (["crane", "pug"], IMAGENET, {}, "Say which"),
        (["tench", "pug"], IMAGENET, {}, "--classes"),
        (["a", "b"], ["a", "b"], {"chosen": ["a"]}, "at least two"),
        (["a", "b"], ["a", "b"], {"chosen": ["a", "z"]}, "no class 'z'"),
        (["a", "b"], ["0", "1", "2"], {"mapping": "in-order"}, "as many"),
    ],
)
def test_nothing_is_guessed(labels, classes, options, message):
    with pytest.raises(InputError, match=message):
        match_labels(labelled(*labels), classes, **options)
