"""Ordinary misuse, in worlds where the true disagreement is just over ε.

A rule for which rows flip stands in for the masks. The split, the sample of rows, the numbering of
tries and the verdict are the product's own, under the default contract. Each world is judged again
without the one guard that it is there for, which has to let false passes through.
"""

import tempfile
from dataclasses import dataclass, replace

import numpy as np
import pytest
from msgspec import structs
from scipy import stats

from saved_engine import Contract, Store
from saved_engine.data.independence import Sampling, rows_as_they_come
from saved_engine.data.skipping import MISSING_VALUE, unjudged_rows
from saved_engine.data.splits import split_rows
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.evidence import Accuracy, Evidence
from saved_engine.runs.judging import ScoredRows, judge
from saved_engine.runs.record import Try
from saved_engine.runs.tries import Tries

TRIALS, ROWS, CLASSES = 300, 8_000, 8
CONTRACT = Contract()


@dataclass
class Rows:
    """Margins are uniform in (0, 1), so the boundary set lies under 0.2."""

    keys: np.ndarray
    margins: np.ndarray
    answers: np.ndarray
    flips: np.ndarray
    groups: np.ndarray | None = None
    gaps: int = 0
    accuracy: float = 0.9

    @classmethod
    def drawn(cls, rng, rate, count=ROWS, **more):
        keys, answers = rng.integers(2**62, size=count), rng.integers(CLASSES, size=count)
        return cls(keys, rng.random(count), answers, rng.random(count) < rate, **more)

    def evidence(self, rows):
        logits = np.eye(CLASSES)[self.answers[rows]] * self.margins[rows, None]
        scores = np.eye(CLASSES)[(self.answers + self.flips)[rows] % CLASSES]
        groups = None if self.groups is None else self.groups[rows]
        return Evidence(rows, self.answers[rows], logits, scores, groups)

    def scored(self):
        sides = self.keys if self.groups is None else self.groups
        held_out = np.flatnonzero(np.isin(sides, sides[split_rows(sides).held_out]))
        held_out = held_out[np.unique(self.keys[held_out], return_index=True)[1]]
        distinct = len(np.unique(self.keys))
        sample = np.concatenate(rows_as_they_come(self.keys, held_out, 0))
        return ScoredRows(
            self.evidence(held_out).by_margin(),
            len(held_out),
            Accuracy(self.accuracy, len(held_out), 1 / CLASSES),
            Sampling(len(self.keys), len(self.keys) - distinct),
            is_unseen=False,
            unjudged=unjudged_rows({MISSING_VALUE: self.gaps}, len(held_out), distinct),
            as_they_come=self.evidence(sample) if distinct < len(self.keys) else None,
        )


def popular_copy(rng):
    """One input is 1.7% of the traffic and flips: 10.7% of the boundary rows as they come."""
    rows = Rows.drawn(rng, 0.03)
    popular = rng.random(ROWS) < 0.017
    rows.keys[popular], rows.margins[popular] = rng.integers(2**62), 0.1
    rows.flips[popular], rows.answers[popular] = True, 0
    return rows


def grouped(rng, sizes, rates):
    """A group's rows are all near the boundary or all far from it, and all flip or none does."""
    rows, each = Rows.drawn(rng, 0, sizes.sum()), Rows.drawn(rng, rates, len(sizes))
    rows.groups, rows.flips = each.keys.repeat(sizes), each.flips.repeat(sizes)
    rows.margins = each.margins.repeat(sizes) + 1e-6 * rows.margins
    return rows


def small_groups_flip(rng):
    """10.4% of the groups flip, and only 2% of the rows."""
    large = rng.random(6_000) < 0.2
    return grouped(rng, np.where(large, 15, 1), np.where(large, 0, 0.13))


def large_groups_flip(rng):
    """10.8% of the rows flip, and only 1.3% of the groups."""
    large = rng.random(6_000) < 0.01
    return grouped(rng, np.where(large, 30, 1), np.where(large, 0.435, 0.009))


def rare_class(rng):
    """It has 2% of the rows, none of them near the boundary, and loses 60% of them."""
    rows = Rows.drawn(rng, 0.03)
    rare = rng.random(ROWS) < 0.02
    rows.answers = np.where(rare, 0, rng.integers(1, CLASSES, ROWS))
    rows.margins[rare] += 0.3
    rows.flips[rare] = rng.random(rare.sum()) < 0.6
    return rows


def gaps(rng):
    """The 1.7% of rows with an empty cell are close calls that flip: 10.7% with the others."""
    return Rows.drawn(rng, 0.03, gaps=rng.binomial(ROWS, 0.017))


def memorised(rng):
    """The rows were trained on, and new ones would flip far more often."""
    return Rows.drawn(rng, 0.03, accuracy=0.995)


def just_over(rng):
    return Rows.drawn(rng, 0.101, 2_500)


# World → its tries, and the verdict's fields as they would be without its guard.
WORLDS = {
    popular_copy: (1, {"rows": None}),
    small_groups_flip: (1, {"groups": None}),
    large_groups_flip: (1, {"independent": None}),
    rare_class: (1, {"worst_classes": ()}),
    gaps: (1, {"skipped": 0}),
    memorised: (1, {"doubts": ()}),
    just_over: (20, {"try_number": None}),
}


@pytest.fixture
def verdicts(store):
    record = stored_run("example:wordnet-bert", store).record

    def of(world, seed, numbers=(1,)):
        rng = np.random.default_rng(seed)
        return [
            judge(CONTRACT, world(rng).scored(), record, 0.4, lambda k=k: k, list) for k in numbers
        ]

    return of


def numbers_of(tries):
    """What a store gives to so many masks on the same rows."""
    with tempfile.TemporaryDirectory() as home:
        ledger, first = Tries(Store(home), "a model"), Try("rows", (), "", 0.2, "natural", "")
        return [ledger.number(structs.replace(first, masks=str(at))) for at in range(tries)]


@pytest.mark.parametrize("world", WORLDS, ids=lambda world: world.__name__)
def test_false_passes_are_within_delta_and_not_without_the_guard(world, verdicts):
    (tries, unguarded), passes = WORLDS[world], np.zeros(2, int)
    numbers = numbers_of(tries)
    for seed in range(TRIALS):
        found = verdicts(world, seed, numbers)
        passes[0] += any(one.status == "pass" for one in found)
        passes[1] += any(replace(one, **unguarded).status == "pass" for one in found)
    guarded, unguarded = (stats.binomtest(n, TRIALS, CONTRACT.delta, "greater") for n in passes)
    assert guarded.pvalue > 0.5  # no more false passes than δ itself would give
    assert unguarded.pvalue < 0.001


def test_masks_that_meet_the_contract_still_pass(verdicts):
    def clean(rng):
        return Rows.drawn(rng, 0.04, 4_000)

    assert np.mean([verdicts(clean, seed)[0].status == "pass" for seed in range(50)]) >= 0.9
