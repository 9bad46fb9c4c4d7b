"""Trials: other masks for the same model, scored on fit inputs. Reading them needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from saved_engine.analysis.differences import Gain
from saved_engine.bounds import Rate
from saved_engine.runs.parts import Part
from saved_engine.storage.arrays import read_arrays, write_arrays
from saved_engine.storage.folders import Entry
from saved_engine.storage.records import Record, to_json

ARRAYS = "arrays.safetensors"
TrialKind = Literal["run", "refitted", "longer", "overlap", "size", "whole"]


class TrialRecord(Record, frozen=True):
    kind: TrialKind
    name: str
    size: float
    overlap: float


TRIAL = Part("trial", TrialRecord)  # by κ, kind and plan: of a root, or of the run that it scores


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
