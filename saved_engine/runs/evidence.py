"""Scored inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

import numpy as np

from saved_engine.bounds import Rate
from saved_engine.contract import margins
from saved_engine.storage.arrays import read_columns, read_only, write_columns
from saved_engine.storage.records import Record


class Accuracy(Record, frozen=True):
    share: float
    rows: int  # that have a label
    chance: float  # the share of the commonest label

    @classmethod
    def of(cls, answers: np.ndarray, labels: np.ndarray) -> "Accuracy":
        if not (known := labels >= 0).any():
            return cls(0.0, 0, 1.0)
        share = float((answers == labels)[known].mean())
        return cls(share, int(known.sum()), float(np.bincount(labels[known]).max() / known.sum()))


def _derived(compute: Callable[[Any], np.ndarray]) -> "cached_property[np.ndarray]":
    return cached_property(wraps(compute)(lambda self: read_only(compute(self))))


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the reference and the cut components say about some inputs. No array can be changed."""

    rows: np.ndarray  # [input] positions in the stored data; of the source, for a generated input
    labels: np.ndarray  # [input] class index, or -1 if unknown
    logits: np.ndarray  # [input, class] the reference's
    scores: np.ndarray  # [input, class] the components'
    groups: np.ndarray | None = None  # [input] inputs of one group may not be independent

    def __post_init__(self) -> None:
        vars(self).update({name: read_only(values) for name, values in self._columns.items()})

    @property
    def _columns(self) -> dict[str, np.ndarray]:
        every = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: values for name, values in every.items() if values is not None}

    @classmethod
    def read(cls, path: Path) -> "Evidence":
        return cls(**read_columns(path))

    def write(self, path: Path) -> None:
        narrow = {"rows": self.rows.astype(np.int32), "labels": self.labels.astype(np.int32)}
        write_columns(path, **self._columns | narrow)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray | slice) -> "Evidence":
        return Evidence(**{name: values[which] for name, values in self._columns.items()})

    def __add__(self, other: "Evidence") -> "Evidence":
        own, more = self._columns, other._columns
        return Evidence(**{name: np.concatenate([own[name], more[name]]) for name in own})

    def below(self, tau: float) -> "Evidence":
        return self[self.margins < tau]

    def by_margin(self) -> "Evidence":
        return self[np.argsort(self.margins, kind="stable")]

    @property
    def rate(self) -> Rate:
        return Rate.of(self.differs, self.groups)

    def by_class(self, classes: Sequence[str], delta: float) -> dict[str, dict[str, Any]]:
        """Disagreement by the reference's answer. Each interval is wrong with risk `delta`."""
        table = {}
        for index, name in enumerate(classes):
            own = self[self.reference == index]
            low, high = own.rate.bounds(delta / 2)
            rate = own.rate.value if len(own) else None
            table[name] = {"samples": len(own), "disagreement": rate, "low": low, "high": high}
        return table

    @_derived
    def margins(self) -> np.ndarray:
        return margins(self.logits)

    @_derived
    def reference(self) -> np.ndarray:
        return self.logits.argmax(1)

    @_derived
    def runner_up(self) -> np.ndarray:
        return np.argsort(-self.logits, axis=1, kind="stable")[:, 1]

    @_derived
    def decomposed(self) -> np.ndarray:
        return self.scores.argmax(1)

    @_derived
    def differs(self) -> np.ndarray:
        return self.reference != self.decomposed

    @_derived
    def rivals(self) -> np.ndarray:
        """[input, 2] the reference's class, and the one that it lost to or else leads."""
        return np.column_stack(
            [self.reference, np.where(self.differs, self.decomposed, self.runner_up)]
        )

    @_derived
    def margin_errors(self) -> np.ndarray:
        """[input] how far the components move the gap between the reference's top two classes."""
        each = np.arange(len(self))
        return self.scores[each, self.reference] - self.scores[each, self.runner_up] - self.margins

    def accuracies(self) -> dict[str, float | None]:
        """Over the labelled inputs; None if there are none."""
        answers = {"reference_accuracy": self.reference, "decomposed_accuracy": self.decomposed}
        found = {name: Accuracy.of(given, self.labels) for name, given in answers.items()}
        return {name: one.share if one.rows else None for name, one in found.items()}
