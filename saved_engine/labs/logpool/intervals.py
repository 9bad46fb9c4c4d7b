"""Verdicts, and 95% intervals for gaps, scores and shares."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

ROUNDING = 1e-6
BORDERLINE = 1e-3
RESAMPLES = 1000
FEW_DOCUMENTS = 10
Z = NormalDist().inv_cdf(0.975)


def feasible(scores: Any) -> Any:
    """Whether no group loses, up to rounding; for a number or an array."""
    return scores >= -ROUNDING


@dataclass(frozen=True)
class Estimate:
    """A partition's mean gaps and its score, the lowest of them."""

    gaps: list[float]  # [group]
    feasible: bool  # on these texts
    score: float
    verdict: str  # also asks whether other such texts would agree
    score_interval: list[float]
    gap_intervals: list[list[float]]  # [group, 2]
    documents: int
    warning: str | None


def estimate(sums: np.ndarray, sizes: np.ndarray, seed: int) -> Estimate:
    """Bootstrap whole documents, whose positions are correlated.

    `sums` is [group, document] gaps added over a document's `sizes` positions. All groups share
    each resample, and the minimum is taken inside it.
    """
    count = len(sizes)
    picks = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    means = sums @ picks.T / (picks @ sizes)  # [group, resample]
    intervals = np.percentile(means, [2.5, 97.5], axis=1).T.tolist()
    low, high = np.percentile(means.min(0), [2.5, 97.5]).tolist()
    gaps = (sums.sum(1, dtype=np.float64) / sizes.sum()).tolist()
    score, warning = min(gaps), None
    verdict = "feasible" if feasible(score) else "infeasible"
    if abs(score) < BORDERLINE:
        verdict = "borderline"
    elif low <= 0 <= high:
        verdict = "inconclusive"
    needed = f"need {FEW_DOCUMENTS} or more."
    if count == 1:
        verdict = "inconclusive"
        warning = f"One text gives no interval, and so no verdict. They {needed}"
    elif count < FEW_DOCUMENTS:
        warning = f"The intervals rest on {count} texts and are too narrow to trust; they {needed}"
    return Estimate(gaps, feasible(score), score, verdict, [low, high], intervals, count, warning)


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's score interval, which keeps its width at shares of 0 and 1."""
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    reach = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def p_value(reference: float, null_scores: np.ndarray) -> float:
    """How often a null partition does as well, counting the reference as one of the draws.

    A draw that repeats the reference is a tie, though float32 storage may round the two apart.
    """
    as_good = (null_scores >= reference) | np.isclose(null_scores, reference, ROUNDING, ROUNDING)
    return (1 + int(as_good.sum())) / (1 + len(null_scores))
