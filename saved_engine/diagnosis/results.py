"""The results of a run's experiments, read from the store. `Laboratory` also makes them."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

from saved_engine.contract import Contract
from saved_engine.diagnosis.blame import BLAME, Blame
from saved_engine.diagnosis.survey import SURVEY, Survey
from saved_engine.diagnosis.trials import ARRAYS, TRIAL, Trial, TrialKind
from saved_engine.runs import upgrade
from saved_engine.runs.parts import Part
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import StoredRun
from saved_engine.storage.arrays import read_arrays
from saved_engine.storage.folders import Entry

Result = TypeVar("Result", Trial, Blame)
LEAST_INPUTS, MOST_INPUTS, TRIAL_PASSES = 300, 1_000, 10_000  # the passes are shared by all classes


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
        return Survey.read(self._entry(self.run, SURVEY), self.run.layout)

    def _grouped(self, result: Result) -> Result:
        """One that was stored without the run's groups would have too narrow an interval."""
        if self.run.record.sampling.group_column and result.groups is None:
            raise NotMeasured
        return result

    def _entry(self, owner: StoredRun, part: Part, *key: Any) -> Entry:
        if entry := owner.find(part, *key):
            return entry
        raise NotMeasured
