"""Measurements that describe a model's units and features. No cause rests on them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from saved_engine.diagnosis.entanglement import Entanglement
from saved_engine.diagnosis.trials import KIND, Trial, TrialRecord, read_arrays, write_arrays
from saved_engine.models.units import Layout
from saved_engine.runs.record import MASKS
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.records import Record, to_json


class SurveyRecord(Record, frozen=True):
    run: str
    layout: Layout
    trials: list[TrialRecord] = []  # the first release kept its trials here  # noqa: RUF012


class LayerMapsRecord(Record, frozen=True):
    run: str
    kind: str = "layer maps"


@dataclass(frozen=True, eq=False)
class Survey:
    layout: Layout
    activity: np.ndarray  # [class, unit] mean magnitude, as a share of the unit's highest class
    attribution: np.ndarray  # [class, unit] mean |∂ logit / ∂ gate|, as a share of the class's top
    similarity: np.ndarray  # [layer, class] CKA of the component's and the reference's features
    earlier_trials: tuple[Trial, ...] = ()  # on inputs of their own; the run's masks come first

    @cached_property
    def entanglement(self) -> Entanglement:
        return Entanglement.of(self.activity, self.attribution, self.layout)

    def write(self, folder: Path, run: str) -> SurveyRecord:
        write_arrays(
            folder,
            activity=self.activity.astype(np.float16),
            attribution=self.attribution.astype(np.float16),
            similarity=self.similarity.astype(np.float32),
        )
        return SurveyRecord(run, self.layout)

    @classmethod
    def read(cls, entry: Entry) -> "Survey":
        arrays, record = read_arrays(entry), entry.record(SurveyRecord)
        trials = zip(record.trials, arrays.get("differs", ()), strict=True)
        return cls(
            record.layout,
            arrays["activity"].astype(np.float32),
            arrays["attribution"].astype(np.float32),
            arrays["similarity"],
            tuple(Trial(**to_json(about), differs=differs) for about, differs in trials),
        )


@dataclass(frozen=True, eq=False)
class LayerMaps:
    """Each layer's features in two dimensions."""

    rows: np.ndarray  # [input]
    classes: np.ndarray  # [input] the reference's
    places: np.ndarray  # [layer, 2, input, 2] in the reference, then in that class's component


def entry_id(run: StoredRun, part: str) -> str:
    """Of the survey, whose part is "diagnosis", or of its "maps"; spelled as format 1 did."""
    return digest(1, part, run.id, run.whole.files[MASKS])


def find_maps(run: StoredRun) -> LayerMaps | None:
    entry = run.store.find(KIND, entry_id(run, "maps"))
    return LayerMaps(**read_arrays(entry)) if entry else None
