"""Which layers and units the components' error comes from. Reading it needs no torch."""

from dataclasses import dataclass

import numpy as np

from saved_engine.diagnosis.entanglement import layer_members
from saved_engine.runs.run import StoredRun

RESAMPLES = 400


@dataclass(frozen=True, eq=False)
class Blame:
    by_layer: np.ndarray  # [input, layer] what putting a layer's cut units back adds to the gap
    errors: np.ndarray  # [input] the reference's gap less the components'
    by_unit: np.ndarray  # [class, unit] the gains, summed over the inputs that flip
    flipped: np.ndarray  # [input] bool
    groups: np.ndarray | None = None  # [input] they are resampled whole

    def layer_shares(self) -> np.ndarray:
        """[layer, 3] each layer's share of the error, and the ends of a 95% bootstrap interval."""
        groups = np.arange(len(self.errors)) if self.groups is None else self.groups
        members = [np.flatnonzero(groups == one) for one in np.unique(groups)]
        picks = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
        draws = (np.concatenate([members[at] for at in picked]) for picked in picks.tolist())
        resampled = [_shares(self.by_layer[drawn], self.errors[drawn]) for drawn in draws]
        ends = np.quantile(resampled, [0.025, 0.975], axis=0)
        return np.column_stack([_shares(self.by_layer, self.errors), *ends])

    def worst_units(self, count: int) -> list[tuple[int, int, float]]:
        """(class, unit, mean gain a flip), for the cut units that the flips miss most."""
        order = np.argsort(-self.by_unit, axis=None, kind="stable")[:count]
        classes, units = np.unravel_index(order, self.by_unit.shape)
        gains = self.by_unit[classes, units].astype(float) / max(1, self.flipped.sum())
        found = zip(classes.tolist(), units.tolist(), gains.tolist(), strict=True)
        return [(index, unit, gain) for index, unit, gain in found if gain > 0]


def _shares(terms: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Cov(a layer's term, the error) / Var(the error). What they leave of 1 is the heads' share.

    Against the terms' own total, a layer would be blamed for what the heads have made up for.
    """
    centred = errors - errors.mean()
    return terms.T @ centred / max(1e-12, centred @ centred)


def cut_by_layer(run: StoredRun) -> np.ndarray:
    """[layer] its share of the parameters that the components lose."""
    cut = layer_members(run.layout) @ ((1 - run.masks.mean(0)) * run.layout.costs)
    return cut / max(1e-12, cut.sum())
