"""Who keeps which units."""

import re

import numpy as np
import pandas as pd
import scipy

from saved_engine.analysis.samples import pair_counts
from saved_engine.masks.overlap import jaccard
from saved_engine.models.units import Layout
from saved_engine.runs.run import StoredRun

MOST_COLUMNS, MOST_CELLS = 1_024, 128_000
MOST_BLOCKS = 14


def blocks(layout: Layout) -> dict[str, list[int]]:
    """Name → its groups of units, in order. Repeated layers are joined until few are left."""
    layers = [group.layer for group in layout.groups]
    finest = [g.layer if layers.count(g.layer) == 1 else g.name for g in layout.groups]
    stems = ([".".join(name.split(".")[:depth]) for name in layers] for depth in range(6, 0, -1))
    for names in (finest, layers, *stems):
        if min(3, len(set(layers))) <= len(set(names)) <= MOST_BLOCKS:
            break
    else:
        parts = np.array_split(layout.layers, min(MOST_BLOCKS - 2, len(layout.layers)))
        joined = {layer: _span(part[0], part[-1]) for part in parts for layer in part}
        names = [joined[layer] for layer in layers]
    return {name: [at for at, own in enumerate(names) if own == name] for name in names}


def _span(first: str, last: str) -> str:
    """Such as "Layer 1 to 4"."""
    stem = re.sub(r"\d+$", "", first)
    return str(first) if first == last else f"{first} to {last.removeprefix(stem)}"


def roles(run: StoredRun, index: int, other: int | None = None) -> np.ndarray:
    """[unit] 0 if the class keeps it alone, 1 with under half of the rest, 2 with more, 3 if cut.

    Against an `other` class: 0 if only the first keeps it, 1 both, 2 only the other, 3 neither.
    """
    kept = run.masks > 0
    if other is not None:
        return np.select([kept[index] & ~kept[other], kept[index], kept[other]], [0, 1, 2], 3)
    others = kept.sum(0) - 1
    return np.select([~kept[index], others == 0, 2 * others < len(kept) - 1], [3, 0, 1], 2)


def unit_map(
    run: StoredRun, groups: list[int], classes: np.ndarray, *, by_use: bool
) -> tuple[np.ndarray, np.ndarray]:
    """[class, column] the share kept, and the unit at the start of each column.

    A column is one unit, or a run of neighbours when there are too many to draw.
    """
    units, masks = np.flatnonzero(np.isin(run.layout.group_of, groups)), run.masks[classes]
    if by_use:  # by how many keep them, in five steps, then by where their keepers are
        kept = masks[:, units] > 0.5
        middle = np.arange(len(kept)) @ kept / kept.sum(0).clip(min=1)
        steps = np.ceil(3 * kept.mean(0)) + kept.all(0)
        units = units[np.lexsort((middle, -steps))]
    columns = min(MOST_COLUMNS, MOST_CELLS // len(masks))
    starts = np.unique(np.linspace(0, len(units), columns, endpoint=False).astype(int))
    totals = np.add.reduceat(masks[:, units].astype(np.float32), starts, axis=1)
    return totals / np.diff(starts, append=len(units)), units[starts]


def layer_overlaps(run: StoredRun) -> dict[str, np.ndarray]:
    """Layer → [class, class]"""
    layer_of = np.array([group.layer for group in run.layout.groups])
    return {layer: jaccard(run.shared[layer_of == layer].sum(0)) for layer in run.layout.layers}


def layer_density(run: StoredRun, layer: str | None) -> float:
    own = units_of(run, layer)
    return float(np.average(run.masks[:, own].mean(0), weights=run.layout.costs[own]))


def kept_by_both(run: StoredRun, pair: tuple[int, int], layer: str | None) -> list[int]:
    return np.flatnonzero((run.masks[list(pair)] > 0).all(0) & units_of(run, layer)).tolist()


def nearest_classes(overlaps: np.ndarray, index: int, count: int) -> np.ndarray:
    """The class, then the `count` others that it overlaps most."""
    order = np.argsort(-overlaps[index], kind="stable")
    return np.array([index, *order[order != index][:count]])


def most_overlapping(overlaps: np.ndarray, count: int, pair: tuple[int, int] | None) -> np.ndarray:
    """The `count` classes whose worst overlap is highest, with `pair` among them."""
    worst = np.where(np.eye(len(overlaps), dtype=bool), 0, overlaps).max(1)
    worst[list(pair or ())] = np.inf
    return np.sort(np.argsort(-worst, kind="stable")[:count])


def by_similarity(overlaps: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """`classes` with similar ones side by side, by average linkage."""
    distances = 1 - overlaps[np.ix_(classes, classes)][np.triu_indices(len(classes), 1)]
    tree = scipy.cluster.hierarchy.linkage(distances.clip(min=0), "average")
    return classes[scipy.cluster.hierarchy.leaves_list(tree)]


def top_pairs(run: StoredRun, overlaps: np.ndarray, count: int, index: int | None) -> pd.DataFrame:
    """The pairs that overlap most, of all or of one class, with the inputs they compete for."""
    first, second = np.triu_indices(len(overlaps), 1)
    pairs = pd.DataFrame({"first": first, "second": second, "overlap": overlaps[first, second]})
    if index is not None:
        pairs = pairs[(first == index) | (second == index)]
    pairs = pairs.nlargest(count, "overlap").merge(pair_counts(run), how="left").fillna(0)
    pairs.index = pd.Index(pairs["first"].astype(str) + "," + pairs["second"].astype(str))
    names = {side: np.array(run.classes)[pairs[side]] for side in ("first", "second")}
    return pairs.astype({"inputs": int, "flips": int}).assign(**names)


def units_of(run: StoredRun, layer: str | None) -> np.ndarray:
    """[unit] bool; all of them without a layer."""
    within = np.array([layer in (None, group.layer) for group in run.layout.groups])
    return within[run.layout.group_of]
