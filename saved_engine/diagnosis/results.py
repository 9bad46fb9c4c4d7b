"""The results of a run's experiments, read from the store. `measure.Laboratory` also makes them."""

from dataclasses import dataclass
from typing import Any, TypeVar

from saved_engine.contract import Contract
from saved_engine.diagnosis.blame import BLAME, Blame
from saved_engine.diagnosis.survey import SURVEY, Survey
from saved_engine.diagnosis.trials import ARRAYS, TRIAL, Trial, TrialKind
from saved_engine.runs.catalogue import refinement
from saved_engine.runs.parts import Part
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import StoredRun
from saved_engine.storage.arrays import read_arrays
from saved_engine.storage.folders import Entry

Result = TypeVar("Result", Trial, Blame)


class NotMeasured(Exception):
    """The next experiment has no result yet."""


@dataclass(frozen=True)
class Experiment:
    kind: TrialKind
    name: str
    plan: Plan | None = None  # without one, the run's own masks


@dataclass(eq=False)
class StoredResults:
    """Each result is an entry of its own, so a diagnosis can be read while it is still going."""

    run: StoredRun

    def trial_place(self, experiment: Experiment) -> tuple[StoredRun, tuple[Any, ...]]:
        """Runs of one root share their trials. Under a later engine, the trials made still hold."""
        run, plan = self.run, experiment.plan
        key = (run.contract.kappa, experiment.kind, plan and plan.id_under(0))
        return run.root if plan else run, key

    def trial(self, experiment: Experiment) -> Trial:
        owner, key = self.trial_place(experiment)
        return self._grouped(Trial.read(self._entry(owner, TRIAL, *key)))

    def refined(self, contract: Contract) -> StoredRun:
        """The run that the sliders or `saved refine` give for this contract."""
        plan = refinement(self.run, contract)
        if plan.id == self.run.root.id:
            return self.run.root.under(contract)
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
