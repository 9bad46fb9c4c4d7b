"""Measuring masks on the validation slice, which spends nothing of the held-out set."""

from dataclasses import dataclass

import numpy as np

from saved_engine.bounds import Rate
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
        return np.hstack([self.inputs.outputs(one, self.rows) for one in components])

    def rate(self, found: Decomposition) -> Rate:
        return Rate.of(self.scores(found).argmax(1) != self.logits.argmax(1), self.groups)
