"""Confidence bounds on a rate of disagreement."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

EXACT, HOEFFDING = "clopper-pearson", "hoeffding"
BOUNDS = {EXACT: "Clopper–Pearson", HOEFFDING: "Hoeffding"}


@dataclass(frozen=True)
class Rate:
    """How many of some samples flip. They must have had no part in choosing the masks."""

    flips: float
    samples: float
    independent: float | None = None  # what samples that come in groups are worth
    of_groups: bool = False  # a sample is a group, and adds the share of its inputs that flip

    @classmethod
    def of(cls, differs: np.ndarray, groups: np.ndarray | None = None) -> "Rate":
        """From bool [input]. With `groups`, its bounds allow only for groups of the sizes seen.

        They are worth as many independent samples as would give a mean with the same skew, were
        each group to flip as one. That is fewer than Kish's count, which matches the variance and
        lets false passes through where a few groups are large.
        """
        if groups is None:
            return cls(int(differs.sum()), len(differs))
        sizes = np.unique(groups, return_counts=True)[1].astype(float)
        independent = float(sizes.sum() * (sizes**2).sum() / max(1, (sizes**3).sum()))
        return cls(int(differs.sum()), len(differs), independent)

    @classmethod
    def by_group(cls, differs: np.ndarray, groups: np.ndarray) -> "Rate":
        """The mean of the groups' own rates. Its bounds hold whatever the groups' sizes."""
        _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        shares = np.bincount(group_of, differs) / sizes
        return cls(float(shares.sum()), len(sizes), of_groups=True)

    @property
    def value(self) -> float:
        return self.flips / self.samples if self.samples else 0.0

    @property
    def effective_samples(self) -> float:
        return self.samples if self.independent is None else self.independent

    def at(self, value: float) -> "Rate":
        """Another rate on the same samples."""
        return replace(self, flips=min(1.0, value) * self.samples)

    def scaled(self, times: float) -> "Rate":
        """The same rate on so many times the samples."""
        independent = self.independent and times * self.independent
        return Rate(times * self.flips, times * self.samples, independent, self.of_groups)

    def bounds(self, risk: float, method: str = EXACT) -> tuple[float, float]:
        """A lower and an upper bound on the true rate, each wrong at most `risk` of the time."""
        if not (samples := self.effective_samples):
            return 0.0, 1.0
        slack, flips = math.sqrt(math.log(1 / risk) / (2 * samples)), self.value * samples
        lower, upper = max(0.0, self.value - slack), min(1.0, self.value + slack)
        if method == HOEFFDING:
            return lower, upper
        if not self.of_groups:
            return _clopper_pearson(flips, samples, risk)
        # Bentkus: the tail of a mean of shares is at most e times that of a binomial.
        flips = round(flips, 9)
        return (
            max(lower, _clopper_pearson(math.floor(flips), samples, risk / math.e)[0]),
            min(upper, _clopper_pearson(math.ceil(flips), samples, risk / math.e)[1]),
        )


def risk_of_try(delta: float, number: int) -> float:
    """These add up to δ over all tries, however many there are."""
    return delta / (number * (number + 1))


def _clopper_pearson(flips: float, samples: float, risk: float) -> tuple[float, float]:
    lower = scipy.special.betaincinv(flips, samples - flips + 1, risk) if flips else 0.0
    upper = (
        scipy.special.betaincinv(flips + 1, samples - flips, 1 - risk) if flips < samples else 1.0
    )
    return float(lower), float(upper)
