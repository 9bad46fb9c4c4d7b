"""Conjunction-wise additivity: a prediction is a sum of one term per conjunction seen in training.

A *subset* is a tuple of component numbers, and a *family* is a list of subsets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from saved_engine.labs.kernel.readouts import Fit
from saved_engine.labs.kernel.tasks import Bools, Floats, Ints, Task

Subset = tuple[int, ...]
TOLERANCE = 1e-8


@dataclass(frozen=True)
class Term:
    """One conjunction's part in a prediction."""

    name: str
    value: float
    seen_in: int  # training items that hold this conjunction


@dataclass(frozen=True, eq=False)
class Determination:
    """What the training items settle, among sums over one family of conjunctions."""

    family: Sequence[Subset]
    exact_fit: bool  # some such sum fits all training targets
    determined: Bools  # [item] there are exact fits, and all agree here
    values: Floats  # [item] what they agree on; meaningless elsewhere


def subsets(n_components: int, largest: int | None = None) -> list[Subset]:
    """The non-empty subsets of at most `largest` components, smallest first."""
    sizes = range(1, (largest or n_components) + 1)
    return [subset for size in sizes for subset in combinations(range(n_components), size)]


def one_hot(items: Ints, subset: Subset) -> Floats:
    """Which conjunction over `subset` each item holds: [item, conjunction]."""
    distinct, index = np.unique(items[:, subset], axis=0, return_inverse=True)
    return np.eye(len(distinct))[index.ravel()]


def features(items: Ints, saliences: Floats) -> Floats:
    """A representation with exactly these saliences: [item, conjunction]."""
    family = subsets(items.shape[1])
    return np.hstack([np.sqrt(saliences[len(J) - 1]) * one_hot(items, J) for J in family])


def design(items: Ints, family: Sequence[Subset]) -> Floats:
    """A constant column, then a 0/1 column per conjunction of the family."""
    return np.hstack([np.ones((len(items), 1)), *(one_hot(items, subset) for subset in family)])


def seen_design(task: Task) -> Floats:
    """The columns that a prediction can use: conjunctions that occur in training."""
    columns = design(task.items, subsets(task.items.shape[1]))
    return columns[:, columns[task.train].any(axis=0)]


def terms(fit: Fit, item: int) -> list[Term]:
    """The intercept and conjunction terms that add up to the prediction for `item`."""
    task = fit.task
    agrees = task.items[task.train] == task.items[item]
    found = [Term("intercept", fit.bias, len(agrees))]
    for subset in subsets(task.items.shape[1]):
        holders = agrees[:, subset].all(axis=1)
        value = fit.saliences[len(subset) - 1] * fit.alpha[holders].sum()
        found.append(Term(task.describe(item, subset), float(value), int(holders.sum())))
    return found


def solvable(task: Task) -> bool | None:
    """Whether any sum of seen conjunctions gets every test target right; None without targets.

    If none does, no structured kernel solves the task. If one does, a kernel may still miss it.
    """
    if not task.scored.any():
        return None
    # A training item has a column to itself, so only the test items constrain the sum.
    columns, targets = seen_design(task)[task.scored], task.targets[task.scored]
    if not task.binary:
        return _matches(_projection(columns, targets), targets)
    from scipy.optimize import linprog  # at the top, it would slow every command

    signed = -targets[:, None] * columns
    cost, limits = np.zeros(columns.shape[1]), -np.ones(len(targets))
    return bool(linprog(cost, A_ub=signed, b_ub=limits, bounds=(None, None)).status == 0)


def determination(task: Task, family: Sequence[Subset] | None = None) -> Determination:
    """Find the items whose rows lie in the span of the training rows."""
    family = simplest_family(task) if family is None else family
    columns = design(task.items, family)
    known, targets = columns[task.train], task.targets[task.train]
    mixture = columns @ np.linalg.pinv(known, rcond=1e-10)  # [item, training item]
    in_span = np.abs(columns - mixture @ known).max(axis=1) < TOLERANCE
    values = mixture @ targets
    exact_fit = _matches(values[task.train], targets)
    return Determination(family, exact_fit, in_span & exact_fit, values)


def simplest_family(task: Task) -> list[Subset]:
    """Conjunctions up to the smallest size that fits the training items, short of whole items."""
    n_components = len(task.components)
    families = [subsets(n_components, size) for size in range(1, n_components)]
    return next((each for each in families if determination(task, each).exact_fit), families[-1])


def additivity(task: Task, outputs: Floats) -> float | None:
    """R² of any model's test `outputs` [item] on the seen conjunctions; structured kernels give 1.

    None when it would say nothing: the outputs are constant, or any outputs at all would fit.
    """
    columns, observed = seen_design(task)[task.test], outputs[task.test]
    if np.ptp(observed) < TOLERANCE or np.linalg.matrix_rank(columns) == len(observed):
        return None
    return float(1 - np.mean((observed - _projection(columns, observed)) ** 2) / observed.var())


def _projection(columns: Floats, targets: Floats) -> Floats:
    return np.asarray(columns @ np.linalg.lstsq(columns, targets, rcond=1e-10)[0], dtype=float)


def _matches(fitted: Floats, targets: Floats) -> bool:
    return np.allclose(fitted, targets, rtol=0, atol=TOLERANCE * np.abs(targets).max(initial=0))
