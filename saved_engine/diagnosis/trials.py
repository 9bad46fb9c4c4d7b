"""Trials: other masks for the same model, scored on fit inputs. Reading them needs no torch."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from saved_engine.bounds import Rate
from saved_engine.runs.parts import Part
from saved_engine.storage.arrays import read_arrays, write_arrays
from saved_engine.storage.folders import Entry
from saved_engine.storage.records import Record, to_json

ARRAYS = "arrays.safetensors"
RISK = 0.025  # on each side of a 95% interval
TrialKind = Literal["run", "longer", "overlap", "size", "whole"]


class TrialRecord(Record, frozen=True):
    kind: TrialKind
    name: str
    size: float
    overlap: float


TRIAL = Part("trial", TrialRecord)  # by κ, kind and plan: of a root, or of the run that it scores


@dataclass(frozen=True)
class Gain:
    """How much less one set of masks disagrees than another, with a 95% interval."""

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

    def scaled(self, times: float) -> "Gain":
        return Gain(times * self.value, times * self.low, times * self.high)

    @property
    def clear(self) -> bool:
        return self.low > 0

    def to_json(self) -> dict[str, float]:
        return vars(self) | {"error": (self.high - self.low) / 2}

    def __str__(self) -> str:
        ends = f" ({100 * self.low:.1f} to {100 * self.high:.1f})" if self.low < self.high else ""
        return f"{100 * self.value:.1f} points{ends}"


@dataclass(frozen=True, eq=False)
class Trial:
    kind: TrialKind
    name: str
    size: float
    overlap: float
    differs: np.ndarray  # [input] bool; every trial of a diagnosis has the same inputs
    groups: np.ndarray | None = None

    @property
    def disagreement(self) -> float:
        return Rate.of(self.differs).value

    def gain_over(self, other: "Trial") -> Gain:
        return Gain.paired(other.differs, self.differs, self.groups)

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TrialRecord.__struct_fields__}

    def write(self, folder: Path) -> TrialRecord:
        write_arrays(folder / ARRAYS, {"differs": self.differs, "groups": self.groups})
        return TrialRecord(**self.to_json())

    @classmethod
    def read(cls, entry: Entry) -> "Trial":
        return cls(**to_json(entry.record(TrialRecord)) | read_arrays(entry.file(ARRAYS)))
