"""Overlap between masks, with what chance and counting allow. This file needs no torch."""

import math

import numpy as np

from saved_engine.models.units import Layout

FLOOR_SHARE = 0.9  # masks near the floor have no freedom left to follow their class


def shared_costs(masks: np.ndarray, layout: Layout) -> np.ndarray:
    """[group, class, class] the cost of the units that both keep; a class's own on the diagonal."""
    return np.stack([(masks[:, at] * layout.costs[at]) @ masks[:, at].T for at in layout.spans])


def jaccard(shared: np.ndarray) -> np.ndarray:
    """[..., class, class] from shared costs. Two empty masks do not overlap."""
    own = np.diagonal(shared, axis1=-2, axis2=-1)
    union = own[..., :, None] + own[..., None, :] - shared
    return np.divide(shared, union, out=np.zeros_like(union), where=union > 0)


def worst_pair(overlaps: np.ndarray) -> tuple[int, int]:
    first, second = np.triu_indices(len(overlaps), 1)
    worst = overlaps[first, second].argmax()
    return int(first[worst]), int(second[worst])


def chance_overlap(density: float) -> float:
    """Of two independent random masks that each keep this share."""
    return density / (2 - density)


def overlap_floor(density: float, classes: int) -> float:
    """Some pair of that many masks overlaps by at least this, however they are chosen."""
    load = classes * density  # how many masks keep the average unit
    floor = math.floor(load)
    common = floor * (2 * load - floor - 1) / (classes * (classes - 1))
    return common / (2 * density - common) if density else 0.0


def feasible_density(gamma: float, classes: int) -> float:
    """The largest share that masks can keep and still overlap comfortably less than γ."""
    if gamma >= 1:
        return 1.0
    grid = np.linspace(1, 0, 1001)
    return next(float(d) for d in grid if overlap_floor(d, classes) <= FLOOR_SHARE * gamma)


def enforce_overlap_limit(
    masks: np.ndarray, merit: np.ndarray, layout: Layout, gamma: float
) -> np.ndarray:
    """Drop shared units, each from the class that values it less, until no pair is over γ.

    `merit` is [class, unit]. Masks only shrink, so the size clause still holds and this ends.
    """
    masks = layout.effective(masks)
    costs = layout.costs
    while True:
        shared = (masks * costs) @ masks.T
        overlaps = jaccard(shared)
        over = np.argwhere(np.triu(overlaps > gamma, 1))
        if not len(over):
            return masks
        for first, second in over[np.argsort(-overlaps[tuple(over.T)], kind="stable")]:
            both = np.flatnonzero(masks[first] & masks[second])
            both = both[np.argsort(merit[[first, second]][:, both].min(0), kind="stable")]
            # Taking a shared unit from one of the two leaves their union as it is.
            excess = costs[both].sum() - gamma * costs[masks[first] | masks[second]].sum()
            if excess > -1e-6:
                dropped = both[: np.searchsorted(costs[both].cumsum(), excess) + 1]
                losers = np.where(merit[first, dropped] < merit[second, dropped], first, second)
                masks[losers, dropped] = False
        masks = layout.effective(masks)


def use_spare_room(
    masks: np.ndarray, merit: np.ndarray, layout: Layout, size: float, gamma: float
) -> np.ndarray:
    """Put cut units back, the most valued first, wherever the size and γ still allow it."""
    masks, costs = masks.copy(), layout.costs
    shared, room = (masks * costs) @ masks.T, size * layout.total - layout.parameters(masks)
    fitting = np.argwhere(~masks & (costs <= room[:, None]))
    for index, unit in fitting[np.argsort(-merit[tuple(fitting.T)], kind="stable")]:
        if costs[unit] > room[index]:
            continue
        own = shared[index, index] + costs[unit]
        common = shared[index] + costs[unit] * masks[:, unit]
        if np.delete(common <= gamma * (own + shared.diagonal() - common), index).all():
            masks[index, unit], shared[index], shared[:, index] = True, common, common
            shared[index, index], room[index] = own, room[index] - costs[unit]
    return enforce_overlap_limit(masks, merit, layout, gamma)
