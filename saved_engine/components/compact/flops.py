"""What units cost in FLOPs."""

from dataclasses import dataclass, replace

import numpy as np

from saved_engine.models.network import Batch, Network
from saved_engine.pipeline.scoring import flops_of


@dataclass(frozen=True, eq=False)
class FlopCosts:
    """FLOPs as `fixed + own @ kept + kept @ pairs @ kept`, with `kept` units in each group."""

    fixed: float
    own: np.ndarray  # [group]
    pairs: np.ndarray  # [group, group]

    @classmethod
    def measured(cls, network: Network, example: Batch) -> "FlopCosts":
        """From real cuts: without a unit of each group, and of two groups that share a matrix."""
        layout, uncut = network.layout, flops_of(network, example)
        counts = np.array(layout.counts)
        # A unit of every head, so that heads stay equal and run as they will in the end.
        step = np.array([group.heads or 1 for group in layout.groups])

        def saved_without(*groups: int) -> int:
            mask = np.ones(layout.units, bool)
            for nth, group in enumerate(groups):
                position = nth if groups[0] == group else 0
                mask[layout.spans[group]].reshape(step[group], -1)[:, position] = False
            return uncut - flops_of(network.cut(mask), example)

        alone = np.array([saved_without(group) for group in range(len(counts))])
        pairs = np.zeros((len(counts), len(counts)))
        for a, b in {tuple(sorted((link.first, link.second))) for link in layout.links}:
            if a != b or counts[a] > step[a]:
                twice = alone[a] + alone[b] - saved_without(a, b)
                pairs[a, b] = pairs[b, a] = twice / (2 * step[a] * step[b])
        own = alone / step - 2 * pairs @ counts + np.diag(pairs) * step
        costs = cls(0, own, pairs)
        return replace(costs, fixed=uncut - costs.of(counts))

    def of(self, kept: np.ndarray) -> float:
        return float(self.fixed + self.own @ kept + kept @ self.pairs @ kept)

    def of_one_more(self, kept: np.ndarray) -> np.ndarray:
        """[group]"""
        return self.own + 2 * self.pairs @ kept
