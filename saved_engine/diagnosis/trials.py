"""Trials: other masks for the same model, scored on fit inputs. Reading them needs no torch."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy

from saved_engine.storage.folders import Entry
from saved_engine.storage.records import Record, to_json

KIND, ARRAYS = "diagnoses", "arrays.safetensors"
SURE = 1.96  # standard errors in a 95% interval

# The last four were made only by the first release.
TrialKind = Literal[
    "run", "longer", "overlap", "size", "whole", "unrestored", "layer", "seed", "common"
]


class TrialRecord(Record, frozen=True):
    kind: TrialKind
    name: str
    size: float
    overlap: float


@dataclass(frozen=True)
class Gain:
    """How much less one set of masks disagrees than another."""

    value: float
    error: float  # half of a 95% interval

    @classmethod
    def paired(cls, before: np.ndarray, after: np.ndarray) -> "Gain":
        """From bool [input] on the same inputs, so that those hard for both add no noise."""
        change = before.astype(float) - after
        if len(change) < 2:
            return cls(0.0, 1.0)
        return cls(float(change.mean()), SURE * float(change.std(ddof=1)) / math.sqrt(len(change)))

    @property
    def clear(self) -> bool:
        return self.value > self.error

    def __str__(self) -> str:
        error = f" ± {100 * self.error:.1f}" if self.error else ""
        return f"{100 * self.value:.1f}{error} points"


@dataclass(frozen=True, eq=False)
class Trial:
    kind: TrialKind
    name: str
    size: float
    overlap: float
    differs: np.ndarray  # [input] bool; every trial of a diagnosis has the same inputs

    @property
    def disagreement(self) -> float:
        return float(self.differs.sum() / max(1, len(self.differs)))

    def gain_over(self, other: "Trial") -> Gain:
        return Gain.paired(other.differs, self.differs)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "differs"}

    def write(self, folder: Path) -> TrialRecord:
        write_arrays(folder, differs=self.differs)
        return TrialRecord(**self.to_json())

    @classmethod
    def read(cls, entry: Entry) -> "Trial":
        return cls(**to_json(entry.record(TrialRecord)), differs=read_arrays(entry)["differs"])


def write_arrays(folder: Path, **arrays: np.ndarray) -> None:
    packed = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    (folder / ARRAYS).write_bytes(safetensors.numpy.save(packed))


def read_arrays(entry: Entry) -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(entry.file(ARRAYS))
