from itertools import permutations, product

import numpy as np
import pytest

from saved_engine.errors import InputError
from saved_engine.labs.logpool import partitions
from saved_engine.labs.logpool.search import align, evolve, fill_empty_groups
from saved_engine.labs.logpool.settings import LogpoolSettings

NAMES = ("embed", "L0.H0", "L0.H1", "L0.MLP", "L1.H0", "L1.H1", "L1.MLP", "bias")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("0,1,2", [0, 1, 2, 0, 1, 2, 0, 1]),
        (" 1, 1 0,", [1, 1, 0, 1, 1, 0, 1, 1]),
        ("embed bias; *.H*; *.mlp", [0, 1, 1, 2, 1, 1, 2, 0]),
        ("L1.*, embed\n\n*", [0, 1, 1, 1, 0, 0, 0, 1]),
    ],
)
def test_groupings(text, labels):
    assert partitions.parse_grouping(text, NAMES).tolist() == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Cannot read"),
        ("0,-1", "Cannot read"),
        ("0,1.5", "Cannot read"),
        ("0,0", "at least 2"),
        ("*", "at least 2"),
        ("0,2", "Group 1 would be empty"),
        ("0," + "9" * 30, "Group 1 would be empty"),
        ("0,1," * 5, "10 labels for 8"),
        ("L7.*; *", "matches no component"),
        ("*; embed", "Group 1 would be empty"),
        ("embed; L*", "bias is in no group"),
    ],
)
def test_bad_groupings_name_the_fault(text, message):
    with pytest.raises(InputError, match=message):
        partitions.parse_grouping(text, NAMES)


def test_uniform_draws_are_uniform_over_partitions_with_no_empty_group():
    draws = partitions.uniform(np.random.default_rng(0), 3, 2, 3000)
    seen, counts = np.unique(draws, axis=0, return_counts=True)
    assert set(map(tuple, seen)) == set(product((0, 1), repeat=3)) - {(0, 0, 0), (1, 1, 1)}
    assert counts == pytest.approx(500, abs=80)
    with pytest.raises(InputError, match="cannot fill"):
        partitions.uniform(np.random.default_rng(0), 3, 4, 1)


def test_matched_nulls_keep_sizes_and_the_residual_one_keeps_mass_better():
    rng = np.random.default_rng(0)
    reference, masses = rng.integers(3, size=42), rng.lognormal(size=42)
    by_size = partitions.size_matched(rng, reference, 50)
    by_mass = partitions.residual_matched(rng, reference, masses, 50)
    for draws in (by_size, by_mass):
        assert (np.sort(draws) == np.sort(reference)).all()
        assert len(np.unique(draws, axis=0)) == 50
    for block in np.split(np.argsort(-masses), range(4, 42, 4)):
        assert (np.sort(by_mass[:, block]) == np.sort(reference[block])).all()
    size, mass = (partitions.mass_mismatch(each, reference, masses) for each in (by_size, by_mass))
    assert mass.mean() < size.mean() / 2


def test_mass_mismatch_by_hand():
    draws, masses = np.array([[0, 1, 1], [1, 0, 1]]), np.array([5.0, 2.0, 3.0])
    assert partitions.mass_mismatch(draws, draws[0], masses) == pytest.approx([0, 0.3])


@pytest.mark.parametrize("seed", range(5))
def test_alignment_is_the_best_renumbering(seed):
    labels, target = np.random.default_rng(seed).integers(4, size=(2, 30))
    renumberings = [np.array(order)[labels] for order in permutations(range(4))]
    aligned = align(labels, target, 4)
    assert any(np.array_equal(aligned, each) for each in renumberings)
    assert (aligned == target).sum() == max((each == target).sum() for each in renumberings)


def test_empty_groups_are_filled_from_the_largest():
    labels = fill_empty_groups(np.array([0, 0, 0, 0, 2]), 4, np.random.default_rng(0))
    assert np.bincount(labels).tolist() == [2, 1, 1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_the_search_beats_as_many_random_draws_and_never_falls(seed):
    planted, rng = np.arange(40) % 3, np.random.default_rng(seed)

    def agreement(population):
        assert all(len(set(labels)) == 3 for labels in population)
        return np.array([(align(labels, planted, 3) == planted).mean() for labels in population])

    labels, history = evolve(agreement, 40, LogpoolSettings(), rng)
    best = history[:, 0].tolist()
    assert len(best) == 21
    assert best == sorted(best)
    assert agreement([labels])[0] == best[-1]
    assert best[-1] > agreement(partitions.uniform(rng, 40, 3, 24 * 21)).max() + 0.1
