"""Drawing the sample again and again, to see how often a bound is wrong."""

from dataclasses import dataclass

import numpy as np

from saved_engine.bounds import BOUNDS, Rate

NO_ALLOWANCE = "none"
METHODS = {**BOUNDS, NO_ALLOWANCE: "No allowance"}


@dataclass(frozen=True, eq=False)
class Draws:
    truth: float
    measured: np.ndarray  # [draw]
    bounds: np.ndarray  # [draw]

    @property
    def wrong(self) -> np.ndarray:
        return self.truth > self.bounds


def redraw(population: np.ndarray, *, samples: int, draws: int, delta: float, method: str) -> Draws:
    """Sample with replacement from a bool `population`. More draws extend the same series."""
    rows = np.random.default_rng(0).integers(len(population), size=(draws, samples))
    counts = population[rows].sum(1)
    bounds = counts / samples
    if method != NO_ALLOWANCE:
        bounds = np.array([Rate(count, samples).bounds(delta, method)[1] for count in counts])
    return Draws(float(population.mean()), counts / samples, bounds)
