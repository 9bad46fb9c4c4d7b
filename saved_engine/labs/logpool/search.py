"""A genetic search for the partition whose worst group does best."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from saved_engine.labs.logpool.partitions import Floats, Labels, uniform
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.progress import Progress, silent

ELITE = 2
TOURNAMENT = 3
CROSSOVER_RATE = 0.9
MOVES_PER_CHILD = 2
SWAP_RATE = 0.3


def evolve(
    score: Callable[[Labels], Floats],
    components: int,
    settings: LogpoolSettings,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> tuple[Labels, Floats]:
    """The best partition, and [generation, 2] the best and median score from the random start on.

    `score` takes a whole population. The best partition so far always stays in it.
    """
    population, history = uniform(rng, components, settings.groups, settings.population), []
    for generation in range(settings.generations + 1):
        scores = score(population)
        history.append((scores.max(), np.median(scores)))
        progress("Searching", generation + 1, settings.generations + 1, best=float(scores.max()))
        ranked = population[np.argsort(-scores, kind="stable")]
        children = [_child(ranked, settings.groups, rng) for _ in range(len(ranked) - ELITE)]
        population = np.stack([*ranked[:ELITE], *children])
    return population[0], np.array(history)


def _child(ranked: Labels, groups: int, rng: np.random.Generator) -> Labels:
    # The population is sorted best first, so a tournament's winner is its lowest index.
    winners = [rng.choice(len(ranked), TOURNAMENT, replace=False).min() for _ in range(2)]
    first, second = ranked[winners]
    child = first.copy()
    if rng.random() < CROSSOVER_RATE:
        child = np.where(rng.random(len(first)) < 0.5, first, align(second, first, groups))
    moved = rng.random(len(child)) < MOVES_PER_CHILD / len(child)
    child[moved] = (child[moved] + rng.integers(1, groups, size=moved.sum())) % groups
    if rng.random() < SWAP_RATE:
        pair = rng.choice(len(child), 2, replace=False)
        child[pair] = child[pair[::-1]]
    return fill_empty_groups(child, groups, rng)


def align(labels: Labels, target: Labels, groups: int) -> Labels:
    """The same partition, renumbered to agree most with `target`: group numbers mean nothing."""
    agreement = np.zeros((groups, groups))
    np.add.at(agreement, (labels, target), 1)
    _, renumbered = linear_sum_assignment(agreement, maximize=True)
    return np.asarray(renumbered[labels], dtype=np.int64)


def fill_empty_groups(labels: Labels, groups: int, rng: np.random.Generator) -> Labels:
    """Give each empty group a random member of the largest one, in place."""
    for empty in np.setdiff1d(np.arange(groups), labels):
        largest = np.bincount(labels).argmax()
        labels[rng.choice(np.flatnonzero(labels == largest))] = empty
    return labels
