"""The results of a run's experiments, as the store keeps them. Reading them needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from msgspec.structs import asdict, replace

from saved_engine.analysis.differences import Gain
from saved_engine.bounds import Rate
from saved_engine.contract import Contract
from saved_engine.diagnosis.blame import Blame
from saved_engine.runs import upgrade
from saved_engine.runs.parts import Part
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import StoredRun
from saved_engine.storage.arrays import read_arrays, write_arrays
from saved_engine.storage.folders import Entry
from saved_engine.storage.records import Record

ARRAYS = "arrays.safetensors"
LEAST_INPUTS, MOST_INPUTS, TRIAL_PASSES = 300, 1_000, 10_000  # the passes are shared by all classes
TrialKind = Literal["run", "refitted", "longer", "overlap", "size", "whole"]


class TrialRecord(Record, frozen=True):
    kind: TrialKind
    name: str
    size: float
    overlap: float


class Trial(TrialRecord, frozen=True, eq=False):
    """Masks for the run's model, scored on fit inputs."""

    differs: np.ndarray  # [input] bool; every trial of a diagnosis has the same inputs
    groups: np.ndarray | None = None

    @classmethod
    def read(cls, entry: Entry) -> "Trial":
        stored: dict[str, Any] = asdict(entry.record(TrialRecord)) | read_arrays(entry.file(ARRAYS))
        return cls(**stored)

    @property
    def disagreement(self) -> float:
        return Rate.of(self.differs).value

    def gain_over(self, other: "Trial") -> Gain:
        return Gain.paired(other.differs, self.differs, self.groups)


class Survey(NamedTuple):
    """Measurements that describe a model's units and features. No cause rests on them."""

    activity: np.ndarray  # [class, unit] mean magnitude, as a share of the unit's highest class
    attribution: np.ndarray  # [class, unit] mean |∂ logit / ∂ gate|, as a share of the class's top
    similarity: np.ndarray  # [layer, class] CKA of the component's and the reference's features


class LayerMaps(NamedTuple):
    """Each layer's features in two dimensions."""

    rows: np.ndarray  # [input]
    classes: np.ndarray  # [input] the reference's
    places: np.ndarray  # [layer, 2, input, 2] in the reference, then in that class's component


TRIAL = Part("trial", TrialRecord)  # by κ, kind and plan: of a root, or of the run that it scores
BLAME = Part("blame", Record)  # by κ
SURVEY, LAYER_MAPS = Part("survey", Record), Part("layer-maps", Record)
Result = TypeVar("Result", Trial, Blame)


def write_result(folder: Path, **arrays: np.ndarray | None) -> Record:
    write_arrays(folder / ARRAYS, arrays)
    return Record()


def trial_inputs(classes: int) -> int:
    return max(LEAST_INPUTS, min(TRIAL_PASSES // classes, MOST_INPUTS))


class NotMeasured(Exception):
    """The next experiment has no result yet."""


@dataclass(frozen=True)
class Experiment:
    kind: TrialKind
    name: str
    masks: StoredRun | Plan  # a run's, or those that a plan will give


@dataclass(eq=False)
class StoredResults:
    """Each result is an entry of its own, so a diagnosis can be read while it is still going."""

    run: StoredRun

    def trial_place(self, experiment: Experiment) -> tuple[StoredRun, tuple[Any, ...]]:
        """Runs of one root share their trials. Under a later engine, the trials made still hold."""
        kappa, masks = self.run.contract.kappa, experiment.masks
        if isinstance(masks, Plan):
            return self.run.root, (kappa, experiment.kind, masks.id_under(0))
        return masks, (kappa, "run", None)

    def trial(self, experiment: Experiment) -> Trial:
        owner, key = self.trial_place(experiment)
        stored = self._grouped(Trial.read(self._entry(owner, TRIAL, *key)))
        return replace(stored, kind=experiment.kind, name=experiment.name)

    def frozen_trials(self) -> list[Trial]:
        """Those that an earlier release stored. No cause rests on them."""
        keys = upgrade.trial_keys(self.run.root.plan, self.run.contract)
        return [Trial.read(entry) for key in keys if (entry := self.run.root.find(TRIAL, *key))]

    def made(self, plan: Plan, contract: Contract) -> StoredRun:
        if entry := self.run.store.find("runs", plan.id):
            return self.run.of(entry, self.run.store).under(contract)
        raise NotMeasured

    def blame(self) -> Blame:
        entry = self._entry(self.run, BLAME, self.run.contract.kappa)
        return self._grouped(Blame(**read_arrays(entry.file(ARRAYS))))

    def survey(self) -> Survey:
        arrays = read_arrays(self._entry(self.run, SURVEY).file(ARRAYS))
        return Survey(*(arrays[name].astype(np.float32) for name in Survey._fields))

    def layer_maps(self) -> LayerMaps | None:
        entry = self.run.find(LAYER_MAPS)
        return LayerMaps(**read_arrays(entry.file(ARRAYS))) if entry else None

    def _grouped(self, result: Result) -> Result:
        """One that was stored without the run's groups would have too narrow an interval."""
        if self.run.record.sampling.group_column and result.groups is None:
            raise NotMeasured
        return result

    def _entry(self, owner: StoredRun, part: Part, *key: Any) -> Entry:
        if entry := owner.find(part, *key):
            return entry
        raise NotMeasured
