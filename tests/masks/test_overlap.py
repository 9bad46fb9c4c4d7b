import itertools

import numpy as np
import pytest

from saved_engine.masks import overlap
from saved_engine.masks.selection import best_units
from saved_engine.models.units import Layout, Link, UnitGroup

LAYOUT = Layout(
    (UnitGroup("a", "neurons", 30, 7), UnitGroup("b", "neurons", 20, 1)), (Link(0, 1, 1),)
)


def overlaps(masks, layout=LAYOUT):
    return overlap.jaccard(overlap.shared_costs(masks, layout).sum(0))


def test_overlap_is_the_cost_weighted_jaccard_index():
    masks = np.random.default_rng(0).random((4, 50)) < 0.5
    costs = np.array([7 + 20] * 30 + [1 + 30] * 20)
    for a, b in itertools.combinations(range(4), 2):
        expected = costs[masks[a] & masks[b]].sum() / costs[masks[a] | masks[b]].sum()
        assert overlaps(masks)[a, b] == pytest.approx(expected)


def test_chance_is_what_random_masks_give():
    layout = Layout((UnitGroup("a", "neurons", 100_000, 1),))
    masks = np.random.default_rng(0).random((2, 100_000)) < 0.3
    assert overlaps(masks, layout)[0, 1] == pytest.approx(overlap.chance_overlap(0.3), abs=0.005)


def test_the_floor_is_the_best_of_all_masks():
    layout = Layout((UnitGroup("a", "neurons", 6, 1),))
    halves = [np.isin(range(6), kept) for kept in itertools.combinations(range(6), 3)]
    worst = [
        np.triu(overlaps(np.array([halves[0], *others]), layout), 1).max()
        for others in itertools.combinations(halves, 3)
    ]
    assert min(worst) == pytest.approx(overlap.overlap_floor(0.5, 4))
    assert overlap.overlap_floor(0.5, 14) == pytest.approx(0.30)


@pytest.mark.parametrize("seed", range(20))
def test_selection_and_repair_meet_any_limits(seed):
    rng = np.random.default_rng(seed)
    size, gamma = rng.uniform(0.02, 1), rng.choice([0, 0.1, 0.3, 0.6])
    scores = rng.random(50) + 0.3 * rng.random((5, 50))
    masks = best_units(scores, LAYOUT, size)
    sizes = LAYOUT.parameters(masks) / LAYOUT.total
    assert (sizes <= size).all()
    assert (sizes > size - LAYOUT.costs.max() / LAYOUT.total).all()  # no room for one more
    assert all(
        row[mask].min(initial=9) > row[~mask].max(initial=0)
        for row, mask in zip(scores, masks, strict=True)
    )
    repaired = overlap.enforce_overlap_limit(masks, scores, LAYOUT, gamma)
    assert np.triu(overlaps(repaired), 1).max() <= gamma
    assert not (repaired & ~masks).any()
    assert (repaired.any(0) == masks.any(0)).all()  # a unit is taken from one class, not from all
