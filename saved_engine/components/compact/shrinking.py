"""Taking units away in blocks, the least useful for their FLOPs first."""

from dataclasses import dataclass

import numpy as np

from saved_engine.components.compact.flops import FlopCosts
from saved_engine.models.units import QUERY_KEY, Layout, UnitGroup

FAST_MULTIPLE = 8  # processors work on this many channels at once
MANY_HEADS = 8  # with this many, whole heads go: that saves more time, and fewer are too coarse
MOST_BLOCKS = 48  # in a group; a wider one goes in larger blocks


def block_of(group: UnitGroup) -> int:
    """How many units go at once: from the group, or from each of its heads alike."""
    width = group.count // (group.heads or 1)
    if width < 2 * FAST_MULTIPLE:
        return max(1, width // 4)
    return FAST_MULTIPLE * max(1, width // (FAST_MULTIPLE * MOST_BLOCKS))


@dataclass(frozen=True, eq=False)
class Shrinker:
    layout: Layout
    costs: FlopCosts

    def flops(self, mask: np.ndarray) -> float:
        return self.costs.of(self._kept(mask))

    @property
    def least_share(self) -> float:
        mask, every = np.ones((2, self.layout.units), bool)
        self.shrink(mask, np.ones(len(mask)), 0)
        return self.flops(mask) / self.flops(every)

    def shrink(
        self, mask: np.ndarray, importance: np.ndarray, flops: float, budget: float = 0
    ) -> None:
        """Change `mask` [unit] until it costs at most `flops`, or can lose no more.

        A block gets no credit for what it would save below the final `budget`.
        """
        blocks = [self._weakest(mask, importance, at) for at in range(len(self.layout.groups))]
        while (now := self.flops(mask)) > flops:
            each = self.costs.of_one_more(self._kept(mask))[self.layout.group_of]
            prices = {
                at: importance[block].sum() / min(saving, now - budget)
                for at, block in enumerate(blocks)
                if (saving := each[block].sum()) > 0
            }
            if not prices:
                return
            group = min(prices, key=prices.__getitem__)
            mask[blocks[group]] = False
            blocks[group] = self._weakest(mask, importance, group)

    def _kept(self, mask: np.ndarray) -> np.ndarray:
        return np.bincount(self.layout.group_of, mask)

    def _weakest(self, mask: np.ndarray, importance: np.ndarray, at: int) -> np.ndarray:
        """The units that the group would lose next, down to a multiple of its block."""
        group, span = self.layout.groups[at], self.layout.spans[at]
        if group.heads >= MANY_HEADS:
            is_first = group.kind == QUERY_KEY
            return self._weakest_head(mask, importance, at) if is_first else np.zeros(0, int)
        units = (span.start + np.flatnonzero(mask[span])).reshape(group.heads or 1, -1)
        block, width = block_of(group), units.shape[1]
        going = 0 if width <= block else width % block or block
        return np.take_along_axis(units, importance[units].argsort(1)[:, :going], 1).ravel()

    def _weakest_head(self, mask: np.ndarray, importance: np.ndarray, at: int) -> np.ndarray:
        """Its query/key pairs, which are group `at`, and its values, which are the next."""
        units, count = np.arange(len(mask)), self.layout.groups[at].heads
        heads = np.hstack(
            [units[span].reshape(count, -1) for span in self.layout.spans[at : at + 2]]
        )
        heads = heads[mask[heads[:, 0]]]
        return heads[importance[heads].sum(1).argmin()] if len(heads) > 1 else units[:0]
