"""How far classes rely on the same units, from what each unit does for each class."""

import numpy as np

from saved_engine.models.units import Layout

COVERAGE = 0.9


def by_layer(
    activity: np.ndarray, attribution: np.ndarray, layout: Layout
) -> dict[str, list[float]]:
    """The three measures below, each as its mean in every layer, from two [class, unit] arrays.

    Classes that the reference never predicts are left out, and so are units that never fire.
    """
    members, seen = layer_members(layout), activity.any(1)
    activity, attribution, fires = activity[seen], attribution[seen], activity.any(0)
    pairs = np.triu_indices(len(activity), 1)
    return {
        "selectivity": [_mean(selectivity(activity[:, units & fires])) for units in members],
        "co_activation": [_mean(co_activation(activity[:, units])[pairs]) for units in members],
        "needed": [_mean(needed(attribution[:, units])) for units in members],
    }


def layer_members(layout: Layout) -> np.ndarray:
    """[layer, unit] bool"""
    layer_of = np.array([layout.layers.index(group.layer) for group in layout.groups])
    return layer_of[layout.group_of] == np.arange(len(layout.layers))[:, None]


def selectivity(activity: np.ndarray) -> np.ndarray:
    """[unit] (top − rest) / (top + rest) of the class means: 0 if alike, 1 for one class."""
    top = activity.max(0, initial=0)
    rest = (activity.sum(0) - top) / max(1, len(activity) - 1)
    return _ratio(top - rest, top + rest)


def co_activation(activity: np.ndarray) -> np.ndarray:
    """[class, class] Σ min / Σ max over units: the Jaccard index, extended to graded activity."""
    common = np.stack([np.minimum(own, activity).sum(1) for own in activity])
    total = activity.sum(1)
    return _ratio(common, total[:, None] + total - common)


def needed(attribution: np.ndarray) -> np.ndarray:
    """[class] the least share of the units that carries COVERAGE of the class's attribution."""
    carried = np.sort(attribution.astype(np.float64), 1)[:, ::-1].cumsum(1)
    short = (carried < COVERAGE * carried[:, -1:] * (1 - 1e-9)).sum(1)
    return (short + (carried[:, -1] > 0)) / attribution.shape[1]


def shared_units(
    masks: np.ndarray, attribution: np.ndarray, pair: tuple[int, int], count: int
) -> np.ndarray:
    """Units that both components keep; first, those that matter most to the one that cares less."""
    both = np.flatnonzero((masks[list(pair)] > 0).all(0))
    reliance = attribution[list(pair)][:, both].min(0)
    return both[np.argsort(-reliance, kind="stable")[:count]]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(below.shape), where=below > 0)


def _mean(values: np.ndarray) -> float:
    return float(values.sum() / max(1, len(values)))
