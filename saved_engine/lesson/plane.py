"""A classifier's answers over the whole picture, and the lines between them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from saved_engine.contract import margins
from saved_engine.lesson.toys import REACH

Classifier = Callable[[np.ndarray], np.ndarray]
"""[point, 2] → [point, class] scores."""

SIDE = 220
TICKS = np.linspace(-REACH, REACH, SIDE, dtype=np.float32)
GRID = np.stack(np.meshgrid(TICKS, TICKS), -1)  # [y, x, 2]


@dataclass(frozen=True, eq=False)
class Plane:
    scores: np.ndarray  # [y, x, class]

    @classmethod
    def of(cls, classifier: Classifier) -> "Plane":
        return cls(np.stack([classifier(row) for row in GRID]))

    @cached_property
    def answers(self) -> np.ndarray:
        return self.scores.argmax(-1)

    @cached_property
    def margins(self) -> np.ndarray:
        return margins(self.scores)

    @cached_property
    def boundary(self) -> np.ndarray:
        """[segment, end, 2] by marching squares.

        A ReLU network is linear in patches, so interpolation finds a crossing exactly wherever
        the side of a cell lies within one patch.
        """
        corners = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])
        around = [self.answers[y : SIDE - 1 + y, x : SIDE - 1 + x] for y, x in corners]
        cells = np.argwhere((np.stack(around[1:]) != around[0]).any(0))
        y, x = np.moveaxis(cells[:, None] + corners, -1, 0)  # [cell, corner]
        next_y, next_x = np.roll(y, -1, 1), np.roll(x, -1, 1)
        here, there = self.answers[y, x], self.answers[next_y, next_x]
        lead = self.scores[y, x, here] - self.scores[y, x, there]
        lag = self.scores[next_y, next_x, there] - self.scores[next_y, next_x, here]
        share = (lead / np.maximum(lead + lag, 1e-12))[..., None]
        crossings = GRID[y, x] * (1 - share) + GRID[next_y, next_x] * share
        crossed = here != there
        plain = crossed.sum(1) == 2
        # Where three classes meet, every crossing is joined to the cell's centre.
        centres = np.broadcast_to(GRID[y, x].mean(1, keepdims=True), crossings.shape)
        forks = np.stack([crossings, centres], 2)[crossed & ~plain[:, None]]
        return np.concatenate([crossings[crossed & plain[:, None]].reshape(-1, 2, 2), forks])
