"""A run's measurements as they are stored. Nothing here needs torch."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy

from saved_engine.diagnosis.entanglement import Entanglement
from saved_engine.models.units import Layout
from saved_engine.runs.catalogue import FIRST_EXAMPLE
from saved_engine.runs.stored_run import MASKS, StoredRun
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.records import Record, to_json

KIND, ARRAYS = "diagnoses", "arrays.safetensors"
VERSION = 1  # raise it when the same run would be measured differently
SURE = 1.96  # standard errors in a 95% interval

TrialKind = Literal["run", "unrestored", "layer", "longer", "seed", "common"]


class TrialRecord(Record, frozen=True):
    kind: TrialKind
    name: str
    size: float
    overlap: float


class DiagnosisRecord(Record, frozen=True):
    run: str
    device: str
    layout: Layout
    trials: list[TrialRecord]
    kind: str = "diagnosis"


class LayerMapsRecord(Record, frozen=True):
    run: str
    kind: str = "layer maps"


@dataclass(frozen=True)
class Gain:
    """How much less one set of masks disagrees than another, on the same inputs."""

    value: float
    error: float  # half of a 95% interval

    @property
    def clear(self) -> bool:
        return self.value > self.error

    def __str__(self) -> str:
        return f"{100 * abs(self.value):.1f} ± {100 * self.error:.1f} points"


@dataclass(frozen=True, eq=False)
class Trial:
    """Other masks for the same model, scored on low-margin fit inputs."""

    kind: TrialKind
    name: str
    size: float
    overlap: float
    differs: np.ndarray  # [input] bool; every trial of a diagnosis has the same inputs

    @property
    def disagreement(self) -> float:
        return float(self.differs.sum() / max(1, len(self.differs)))

    def gain_over(self, other: "Trial") -> Gain:
        """Paired, so inputs that are hard for both add no noise."""
        change = other.differs.astype(float) - self.differs
        if len(change) < 2:
            return Gain(0.0, 1.0)
        return Gain(float(change.mean()), SURE * float(change.std(ddof=1)) / math.sqrt(len(change)))

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "differs"}


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """All of it is measured on fit inputs, so acting on it leaves the held-out bound intact."""

    layout: Layout
    trials: tuple[Trial, ...]  # the run's own masks come first
    activity: np.ndarray  # [class, unit] mean magnitude, as a share of the unit's highest class
    attribution: np.ndarray  # [class, unit] mean |∂ logit / ∂ gate|, as a share of the class's top
    top_rows: np.ndarray  # [class, unit, rank] rows that excite the unit most; -1 where none is
    similarity: np.ndarray  # [layer, class] CKA of the component's and the reference's features

    @property
    def own(self) -> Trial:
        return self.trials[0]

    def baseline(self, trial: Trial) -> Trial:
        """What a trial is measured against. A restored layer must beat its control and the run."""
        rivals = [*self.of_kind("unrestored"), self.own] if trial.kind == "layer" else [self.own]
        return min(rivals, key=lambda rival: rival.disagreement)

    def gain(self, trial: Trial) -> Gain:
        return trial.gain_over(self.baseline(trial))

    def of_kind(self, *kinds: TrialKind) -> list[Trial]:
        return [trial for trial in self.trials if trial.kind in kinds]

    @property
    def best_layer(self) -> Trial:
        """The layer whose restoration leaves the least disagreement; the cheaper one in a tie."""
        return min(self.of_kind("layer"), key=lambda trial: (trial.disagreement, trial.size))

    @cached_property
    def entanglement(self) -> Entanglement:
        return Entanglement.of(self.activity, self.attribution, self.layout)

    def write(self, folder: Path, run: str, device: str) -> DiagnosisRecord:
        rows, places = np.unique(self.top_rows, return_inverse=True)
        write_arrays(
            folder,
            differs=np.stack([trial.differs for trial in self.trials]),
            activity=self.activity.astype(np.float16),
            attribution=self.attribution.astype(np.float16),
            rows=rows.astype(np.int32),
            places=places.reshape(self.top_rows.shape).astype(np.min_scalar_type(len(rows))),
            similarity=self.similarity.astype(np.float32),
        )
        trials = [TrialRecord(**trial.to_json()) for trial in self.trials]
        return DiagnosisRecord(run, device, self.layout, trials)

    @classmethod
    def read(cls, entry: Entry) -> "Diagnosis":
        arrays = safetensors.numpy.load_file(entry.file(ARRAYS))
        record = entry.record(DiagnosisRecord)
        trials = zip(record.trials, arrays["differs"], strict=True)
        return cls(
            record.layout,
            tuple(Trial(**to_json(about), differs=differs) for about, differs in trials),
            arrays["activity"].astype(np.float32),
            arrays["attribution"].astype(np.float32),
            arrays["rows"][arrays["places"]],
            arrays["similarity"],
        )


@dataclass(frozen=True, eq=False)
class LayerMaps:
    """Each layer's features in two dimensions."""

    rows: np.ndarray  # [input]
    classes: np.ndarray  # [input] the reference's
    places: np.ndarray  # [layer, 2, input, 2] in the reference, then in that class's component


def entry_id(run: StoredRun, part: str) -> str:
    """The masks' checksum is part of it: one plan gives other masks on another device."""
    return digest(VERSION, part, run.id, run.whole.files[MASKS])


def find_diagnosis(run: StoredRun) -> Diagnosis | None:
    entry = run.store.find(KIND, entry_id(run, "diagnosis"))
    return _read(entry.path, entry.files[ARRAYS]) if entry else None


def find_maps(run: StoredRun) -> LayerMaps | None:
    entry = run.store.find(KIND, entry_id(run, "maps"))
    return LayerMaps(**safetensors.numpy.load_file(entry.file(ARRAYS))) if entry else None


def text_example(run: StoredRun) -> Diagnosis | None:
    """That of the shipped text model, to show beside another model's, provided that it passes."""
    entry = run.store.find("runs", run.store.examples("runs").get(FIRST_EXAMPLE, ""))
    example = StoredRun.of(entry, run.store) if entry else None
    if example is None or example.record.model == run.record.model:
        return None
    return find_diagnosis(example) if example.verdict().status == "pass" else None


def write_arrays(folder: Path, **arrays: np.ndarray) -> None:
    packed = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    (folder / ARRAYS).write_bytes(safetensors.numpy.save(packed))


@lru_cache(maxsize=4)
def _read(path: Path, checksum: str) -> Diagnosis:
    return Diagnosis.read(Entry.open(path))
