"""Verdicts, and 95% intervals for gaps, scores and shares."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROUNDING = 1e-6
BORDERLINE = 1e-3
RESAMPLES = 1000
FEW_DOCUMENTS = 10
Z = NormalDist().inv_cdf(0.975)


def feasible(scores: Any) -> Any:
    """Whether no group loses, up to rounding; for a number or an array."""
    return scores >= -ROUNDING


@dataclass(frozen=True, eq=False)
class Estimate:
    """A partition's mean gaps and its score, the lowest of them."""

    gaps: NDArray[np.float64]  # [group]
    gap_intervals: NDArray[np.float64]  # [group, 2]
    interval: tuple[float, float]  # of the score
    documents: int

    @property
    def score(self) -> float:
        return float(self.gaps.min())

    @property
    def feasible(self) -> bool:
        """On these texts. `verdict` also asks whether other such texts would agree."""
        return bool(feasible(self.score))

    @property
    def verdict(self) -> str:
        low, high = self.interval
        if self.documents < 2:  # one text has no spread to resample
            return "inconclusive"
        if abs(self.score) < BORDERLINE:
            return "borderline"
        if low <= 0 <= high:
            return "inconclusive"
        return "feasible" if self.feasible else "infeasible"

    @property
    def warning(self) -> str | None:
        if self.documents >= FEW_DOCUMENTS:
            return None
        if self.documents == 1:
            return (
                f"One text gives no interval, and so no verdict. They need {FEW_DOCUMENTS} or more."
            )
        return (
            f"The intervals rest on {self.documents} texts and are "
            f"too narrow to trust; they need {FEW_DOCUMENTS} or more."
        )


def estimate(sums: NDArray[Any], sizes: NDArray[Any], seed: int) -> Estimate:
    """Bootstrap whole documents, whose positions are correlated.

    `sums` is [group, document] gaps added over a document's `sizes` positions. All groups share
    each resample, and the minimum is taken inside it.
    """
    count = len(sizes)
    picks = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    means = sums @ picks.T / (picks @ sizes)  # [group, resample]
    low, high = np.percentile(means.min(0), [2.5, 97.5])
    return Estimate(
        gaps=sums.sum(1, dtype=np.float64) / sizes.sum(),
        gap_intervals=np.percentile(means, [2.5, 97.5], axis=1).T,
        interval=(float(low), float(high)),
        documents=count,
    )


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's score interval, which stays honest at none and at all."""
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    reach = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def p_value(reference: float, null_scores: NDArray[Any]) -> float:
    """How often a null partition does as well, counting the reference as one of the draws.

    A draw that repeats the reference is a tie, though float32 storage may round the two apart.
    """
    as_good = (null_scores >= reference) | np.isclose(null_scores, reference, ROUNDING, ROUNDING)
    return (1 + int(as_good.sum())) / (1 + len(null_scores))
