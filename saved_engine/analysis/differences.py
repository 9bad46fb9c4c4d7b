"""How much less one set of components disagrees than another, with a 95% interval."""

import math
from dataclasses import dataclass

import numpy as np

from saved_engine.bounds import Rate
from saved_engine.runs.evidence import Evidence

RISK = 0.025  # on each side of an interval


@dataclass(frozen=True)
class Gain:
    value: float
    low: float
    high: float

    @classmethod
    def paired(
        cls, before: np.ndarray, after: np.ndarray, groups: np.ndarray | None = None
    ) -> "Gain":
        """From bool [input] on the same inputs. It is clear just when McNemar's exact test says so.

        The gain is the share of inputs that change, times the lead of those that get better. With
        `groups`, both count only as many inputs as their changes are worth.
        """
        change, worth = before.astype(float) - after, 1.0
        changed, better = int((change != 0).sum()), int((change > 0).sum())
        if groups is not None and changed:
            sums = np.bincount(np.unique(groups, return_inverse=True)[1], change)
            worth = changed / max(changed, np.square(sums).sum())
        shares = Rate(changed, len(change)).scaled(worth).bounds(RISK)
        leads = 2 * np.array(Rate(better, changed).scaled(worth).bounds(RISK)) - 1
        ends = np.outer(shares, leads)
        return cls(float(change.sum() / max(1, len(change))), float(ends.min()), float(ends.max()))

    @classmethod
    def between(cls, before: Rate, after: Rate) -> "Gain":
        """On different inputs, by Newcombe's method from the two exact intervals."""
        (low, high), (other_low, other_high) = before.bounds(RISK), after.bounds(RISK)
        value = before.value - after.value
        below = math.hypot(before.value - low, other_high - after.value)
        return cls(
            value, value - below, value + math.hypot(high - before.value, after.value - other_low)
        )

    @classmethod
    def of(cls, before: Evidence, after: Evidence) -> "Gain":
        """Input by input if both were judged on the same ones, which narrows the interval."""
        if same_inputs(before, after):
            return cls.paired(before.differs, after.differs, before.groups)
        return cls.between(before.rate, after.rate)

    def scaled(self, times: float) -> "Gain":
        return Gain(times * self.value, times * self.low, times * self.high)

    def negated(self) -> "Gain":
        return Gain(-self.value, -self.high, -self.low)

    def less(self, amount: float) -> "Gain":
        return Gain(self.value - amount, self.low - amount, self.high - amount)

    @property
    def clear(self) -> bool:
        return self.low > 0

    @property
    def in_a_word(self) -> str:
        return "better" if self.clear else "worse" if self.high < 0 else "no clear change"

    def to_json(self) -> dict[str, float]:
        return vars(self) | {"error": (self.high - self.low) / 2}

    def __str__(self) -> str:
        ends = f" ({100 * self.low:.1f} to {100 * self.high:.1f})" if self.low < self.high else ""
        return f"{100 * self.value:.1f} points{ends}"


def same_inputs(one: Evidence, other: Evidence) -> bool:
    """The same rows, which the same reference scored."""
    return np.array_equal(one.rows, other.rows) and np.allclose(one.logits, other.logits, atol=1e-3)
