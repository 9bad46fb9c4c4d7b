"""Who keeps which units."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from saved_engine.masks.overlap import jaccard
from saved_engine.runs.run import StoredRun

MOST_COLUMNS, MOST_CELLS = 1_024, 128_000


def unit_map(run: StoredRun, groups: list[int], *, by_use: bool) -> tuple[np.ndarray, np.ndarray]:
    """[class, column] the share kept, and the unit at the start of each column.

    A column is one unit, or a run of neighbours when there are too many to draw.
    """
    units = np.flatnonzero(np.isin(run.layout.group_of, groups))
    if by_use:  # those that every class keeps first, then by who keeps them
        kept = run.masks[:, units] > 0.5
        units = units[np.lexsort((*~kept[::-1], -kept.sum(0)))]
    columns = min(MOST_COLUMNS, MOST_CELLS // len(run.classes))
    starts = np.unique(np.linspace(0, len(units), columns, endpoint=False).astype(int))
    totals = np.add.reduceat(run.masks[:, units].astype(np.float32), starts, axis=1)
    return totals / np.diff(starts, append=len(units)), units[starts]


def kept_share(run: StoredRun) -> np.ndarray:
    """[class, group]"""
    return np.stack([run.masks[:, span].mean(1) for span in run.layout.spans], axis=1)


def usage(run: StoredRun) -> pd.DataFrame:
    """Per group: how many units one class keeps, several, all and none."""
    keepers, classes = (run.masks > 0).sum(0), len(run.classes)
    kinds = {
        "private to one class": keepers == 1,
        "shared by some": (keepers > 1) & (keepers < classes),
        "shared by all": keepers == classes,
        "unused": keepers == 0,
    }
    counts = {
        kind: [int(is_it[at].sum()) for at in run.layout.spans] for kind, is_it in kinds.items()
    }
    return pd.DataFrame(counts, index=[group.name for group in run.layout.groups])


def layer_overlaps(run: StoredRun) -> dict[str, np.ndarray]:
    """Layer → [class, class]"""
    layer_of = np.array([group.layer for group in run.layout.groups])
    return {layer: jaccard(run.shared[layer_of == layer].sum(0)) for layer in run.layout.layers}


def layer_densities(run: StoredRun) -> dict[str, float]:
    layer_of = np.array([group.layer for group in run.layout.groups])[run.layout.group_of]
    kept, costs = run.masks.mean(0), run.layout.costs
    return {
        layer: float(np.average(kept[layer_of == layer], weights=costs[layer_of == layer]))
        for layer in run.layout.layers
    }


def pair_units(run: StoredRun, pair: tuple[int, int]) -> pd.DataFrame:
    """Per group: the units that only the first keeps, both keep, and only the second keeps."""
    first, second = run.masks[list(pair)] > 0
    kinds = {"first": first & ~second, "both": first & second, "second": ~first & second}
    counts = {
        kind: [int(is_it[at].sum()) for at in run.layout.spans] for kind, is_it in kinds.items()
    }
    return pd.DataFrame(counts, index=[g.name for g in run.layout.groups])


def kept_by_both(run: StoredRun, pair: tuple[int, int], layer: str | None) -> list[int]:
    return np.flatnonzero((run.masks[list(pair)] > 0).all(0) & units_of(run, layer)).tolist()


def most_overlapping(overlaps: np.ndarray, count: int, pair: tuple[int, int] | None) -> np.ndarray:
    """In order, the `count` classes whose worst overlap is highest, with `pair` among them."""
    worst = np.where(np.eye(len(overlaps), dtype=bool), 0, overlaps).max(1)
    worst[list(pair or ())] = np.inf
    return np.sort(np.argsort(-worst, kind="stable")[:count])


def similarity_tree(overlaps: np.ndarray) -> dict[str, Any]:
    """SciPy's dendrogram by average linkage. Its "leaves" put similar classes side by side."""
    distances = 1 - overlaps[np.triu_indices(len(overlaps), 1)]
    return scipy.cluster.hierarchy.dendrogram(
        scipy.cluster.hierarchy.linkage(distances.clip(min=0), "average"), no_plot=True
    )


def units_of(run: StoredRun, layer: str | None) -> np.ndarray:
    """[unit] bool; all of them without a layer."""
    return np.array([layer in (None, group.layer) for group in run.layout.groups])[
        run.layout.group_of
    ]
