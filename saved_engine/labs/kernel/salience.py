"""Structured kernels, described by the salience of their conjunctions.

Throughout, `kappa[o]` is the similarity of two items that agree in o of their C components, and
`saliences[k - 1]` is S(k;C), the share of similarity owed to one conjunction of k components.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import comb

import numpy as np

from saved_engine.errors import InputError
from saved_engine.labs.kernel.tasks import Bools, Floats, Ints

SUM_TOLERANCE = 1e-5  # forgives saliences typed to six decimals
MAX_DEPTH = 1000


@dataclass(frozen=True)
class Geometry:
    """How the similarity of some features depends on the overlap of their items."""

    kappa: Sequence[float]
    saliences: Sequence[float]  # estimates, so they can be negative
    structure: float  # 1 exactly when similarity depends on overlap alone


def symbol(size: int, n_components: int) -> str:
    return f"S({size};{n_components})"


def size_name(size: int, n_components: int) -> str:
    """What conjunctions of this size are called."""
    words = {1: "single components", 2: "pairs", 3: "triples", 4: "quadruples"}
    return "the whole item" if size == n_components else words[size]


def multiplicities(n_components: int) -> Floats:
    """How many conjunctions of each size 1..C an item has."""
    return np.array([comb(n_components, k) for k in range(1, n_components + 1)], dtype=float)


def checked(saliences: Sequence[float] | Floats, n_components: int) -> Floats:
    """The saliences as an array, if some representation has them."""
    given = np.asarray(saliences, dtype=float)
    if given.shape != (n_components,):
        raise InputError(
            f"{n_components} components need {n_components} saliences, one per size of "
            f"conjunction; got {given.size}."
        )
    counts = multiplicities(n_components)
    total = float(counts @ given)
    if not ((given >= 0).all() and abs(total - 1) <= SUM_TOLERANCE):
        shown = ", ".join(f"{value:g}" for value in given)
        rule = " + ".join(f"{n:g}·S{k + 1}".removeprefix("1·") for k, n in enumerate(counts))
        raise InputError(
            f"The saliences {shown} are impossible: they are shares of similarity, so each must "
            f"be 0 or more, and {rule} must equal 1. Here it is {total:.6g}."
        )
    return given / total


def completed(parts: Sequence[float]) -> Floats:
    """Saliences from all but the last: the whole item gets the share that is left."""
    left = 1 - multiplicities(len(parts) + 1)[:-1] @ np.asarray(parts, dtype=float)
    # Rounding must not turn "nothing is left" into a tiny look-up table.
    return checked([*parts, left if left > 1e-12 else 0.0], len(parts) + 1)


def capped(parts: Sequence[float], kept: int) -> list[float]:
    """Saliences for `completed`: if they add up to more than 1, all but `kept` are scaled down."""
    shares = multiplicities(len(parts) + 1)[:-1] * np.asarray(parts, dtype=float)
    others = shares.sum() - shares[kept]
    scale = min(1.0, max(0.0, 1 - shares[kept]) / others) if others else 1.0
    return [part if at == kept else scale * part for at, part in enumerate(parts)]


def nearest_valid(estimates: Sequence[float] | Floats) -> Floats:
    """Measured saliences with the negative ones set to 0, so that the theory can use them."""
    clipped = np.clip(np.asarray(estimates, dtype=float), 0, None)
    return clipped / float(multiplicities(len(clipped)) @ clipped)


def to_kappa(saliences: Floats) -> Floats:
    """Similarity by overlap, scaled to run from 0 to 1."""
    sizes = range(1, len(saliences) + 1)
    return np.array([[comb(o, k) for k in sizes] for o in (0, *sizes)], dtype=float) @ saliences


def from_kappa(kappa: Floats) -> Floats:
    """Saliences by inclusion and exclusion; scaling or shifting `kappa` changes nothing."""
    span = kappa[-1] - kappa[0]
    if span <= 1e-12 * abs(kappa[-1]):
        raise InputError(
            "Salience is undefined: inputs of the same item are no more alike than inputs with "
            "nothing in common. Use features that vary with the components."
        )
    return np.array([np.diff(kappa, n=k)[0] / span for k in range(1, len(kappa))])


def overlaps(items: Ints, others: Ints) -> Ints:
    """In how many components each pair agrees: [item, other]."""
    return np.sum(items.T[:, :, None] == others.T[:, None], axis=0)


def relu_saliences(depth: int, n_components: int) -> Floats:
    """Saliences after `depth` infinitely wide random ReLU layers on one-hot components."""
    if not 0 <= depth <= MAX_DEPTH:
        raise InputError(f"The depth is {depth}; use 0 to {MAX_DEPTH} layers.")
    rho = np.arange(n_components + 1) / n_components
    for _ in range(depth):
        rho = np.clip((np.sqrt(1 - rho**2) + (np.pi - np.arccos(rho)) * rho) / np.pi, -1, 1)
    saliences = from_kappa(rho)
    return np.where(saliences < 1e-12, 0.0, saliences)


def measure(features: Floats, items: Ints, sources: Ints | None = None) -> Geometry:
    """Saliences of `features` [input, feature], whose rows show `items` [input, component].

    When an item has several inputs, pairs that share one of `sources` [input, any] are skipped,
    as is the diagonal: their common noise would count as salience of the whole item.
    """
    rows = np.asarray(features, dtype=np.float64)
    pairs = _independent_pairs(items, sources)
    similarity, overlap = (rows @ rows.T)[pairs], overlaps(items, items)[pairs]
    counts = np.bincount(overlap, minlength=items.shape[1] + 1)
    if not counts.all():
        raise InputError(
            f"Salience is undefined: no two independent inputs agree in exactly {counts.argmin()} "
            f"of the {items.shape[1]} components. Add such inputs."
        )
    kappa = np.bincount(overlap, weights=similarity).astype(float) / counts
    saliences = from_kappa(kappa)
    structure = 1 - np.mean((similarity - kappa[overlap]) ** 2) / similarity.var()
    return Geometry(kappa.tolist(), saliences.tolist(), float(structure))


def _independent_pairs(items: Ints, sources: Ints | None) -> Bools:
    n_inputs = len(items)
    if len(np.unique(items, axis=0)) == n_inputs:
        return np.ones((n_inputs, n_inputs), dtype=bool)
    shared = np.eye(n_inputs, dtype=bool)
    if sources is not None:
        for mine, theirs in product(sources.T, repeat=2):
            shared |= mine[:, None] == theirs
    return ~shared
