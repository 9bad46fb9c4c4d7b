"""Measuring masks on the validation slice, which spends nothing of the held-out set."""

from dataclasses import dataclass

import numpy as np

from saved_engine.bounds import Rate
from saved_engine.devices import exact_float32
from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Validation:
    """Its inputs near the boundary, in random order."""

    inputs: Inputs
    rows: np.ndarray
    logits: np.ndarray  # [input, class] the reference's
    groups: np.ndarray | None

    def first(self, count: int) -> "Validation":
        groups = None if self.groups is None else self.groups[:count]
        return Validation(self.inputs, self.rows[:count], self.logits[:count], groups)

    def scores(self, found: Decomposition) -> np.ndarray:
        """[input, class]"""
        network = self.inputs.network
        components = (found.component(network, index) for index in range(len(found)))
        with exact_float32():
            return np.hstack([self.inputs.outputs(one, self.rows) for one in components])

    def rate(self, found: Decomposition) -> Rate:
        return Rate.of(self.scores(found).argmax(1) != self.logits.argmax(1), self.groups)

    def gap_error(self, found: Decomposition) -> float:
        """The mean squared change of the gap between the reference's top two classes."""
        rivals = np.argsort(-self.logits, axis=1, kind="stable")[:, :2]
        errors = -np.take_along_axis(self.logits, rivals, 1)
        for index in np.unique(rivals):
            component, own = found.component(self.inputs.network, index), rivals == index
            errors[own] += self.inputs.outputs(component, self.rows[own.any(1)])[:, 0]
        return float(np.mean(np.diff(errors) ** 2))
