"""Scored inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from saved_engine.contract import effective_samples, margins, rate_bounds


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the reference and the cut components say about some inputs."""

    rows: np.ndarray  # [input] positions in the stored data; of the source, for a generated input
    labels: np.ndarray  # [input] class index, or -1 if unknown
    logits: np.ndarray  # [input, class] the reference's
    scores: np.ndarray  # [input, class] the components'
    groups: np.ndarray | None = None  # [input] inputs of one group may not be independent

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray | slice) -> "Evidence":
        groups = None if self.groups is None else self.groups[which]
        return Evidence(
            self.rows[which], self.labels[which], self.logits[which], self.scores[which], groups
        )

    @property
    def independent(self) -> float | None:
        return None if self.groups is None else effective_samples(self.groups)

    def interval(self, delta: float) -> tuple[float, float]:
        """Clopper–Pearson bounds on the disagreement. Each is wrong with risk `delta`."""
        flips = int(self.differs.sum())
        return rate_bounds(flips, len(self), delta, "clopper-pearson", self.independent)

    def by_class(self, classes: Sequence[str], delta: float) -> dict[str, dict[str, Any]]:
        """Disagreement by the reference's answer. Each interval is wrong with risk `delta`."""
        table = {}
        for index, name in enumerate(classes):
            own = self[self.reference == index]
            low, high = own.interval(delta / 2)
            rate = float(own.differs.mean()) if len(own) else None
            table[name] = {"samples": len(own), "disagreement": rate, "low": low, "high": high}
        return table

    @cached_property
    def margins(self) -> np.ndarray:
        return margins(self.logits)

    @cached_property
    def reference(self) -> np.ndarray:
        return self.logits.argmax(1)

    @cached_property
    def runner_up(self) -> np.ndarray:
        return np.argsort(-self.logits, axis=1, kind="stable")[:, 1]

    @cached_property
    def decomposed(self) -> np.ndarray:
        return self.scores.argmax(1)

    @cached_property
    def differs(self) -> np.ndarray:
        return self.reference != self.decomposed

    @cached_property
    def rivals(self) -> np.ndarray:
        """[input, 2] the reference's class, and the one that it lost to or else leads."""
        return np.column_stack(
            [self.reference, np.where(self.differs, self.decomposed, self.runner_up)]
        )

    @cached_property
    def margin_errors(self) -> np.ndarray:
        """[input] how far the components move the gap between the reference's top two classes."""
        each = np.arange(len(self))
        return self.scores[each, self.reference] - self.scores[each, self.runner_up] - self.margins

    def accuracies(self) -> dict[str, float | None]:
        """Over the labelled inputs; None if there are none."""
        known = self.labels >= 0
        answers = {"reference_accuracy": self.reference, "decomposed_accuracy": self.decomposed}
        return {
            name: float((given == self.labels)[known].mean()) if known.any() else None
            for name, given in answers.items()
        }
