"""The results of a run's experiments, read from the store. `measure.Laboratory` also makes them."""

from dataclasses import dataclass

from saved_engine.contract import Contract
from saved_engine.diagnosis.blame import Blame
from saved_engine.diagnosis.survey import Survey, entry_id
from saved_engine.diagnosis.trials import KIND, Trial, TrialKind, read_arrays
from saved_engine.runs.catalogue import refinement
from saved_engine.runs.plan import Plan
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.folders import Entry, digest

VERSION = 2  # raise it when the same experiment would be measured differently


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

    def trial_id(self, experiment: Experiment) -> str:
        """Runs of one root share their trials. Under a later engine, the trials made still hold."""
        masks = experiment.plan.id_under(0) if experiment.plan else self.run.masks_id
        return digest(
            VERSION, self.run.root.entry_key, self.run.contract.kappa, experiment.kind, masks
        )

    @property
    def blame_id(self) -> str:
        return digest(VERSION, "blame", self.run.masks_id, self.run.contract.kappa)

    def trial(self, experiment: Experiment) -> Trial:
        return Trial.read(self._entry(self.trial_id(experiment)))

    def refined(self, contract: Contract) -> StoredRun:
        """The run that the sliders or `saved refine` give for this contract."""
        plan = refinement(self.run, contract)
        if plan.id == self.run.root.id:
            return self.run.root.under(contract)
        if entry := self.run.store.find("runs", plan.id):
            return self.run.of(entry, self.run.store).under(contract)
        raise NotMeasured

    def blame(self) -> Blame:
        return Blame(**read_arrays(self._entry(self.blame_id)))

    def survey(self) -> Survey:
        return Survey.read(self._entry(entry_id(self.run, "diagnosis")))

    def _entry(self, name: str) -> Entry:
        if entry := self.run.store.find(KIND, name):
            return entry
        raise NotMeasured
