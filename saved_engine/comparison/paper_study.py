"""The results of the study of the paper's questions. Reading them needs no torch."""

from dataclasses import dataclass, field
from typing import Any

from saved_engine.analysis.capacity import StudyFile
from saved_engine.comparison.cases import CASES
from saved_engine.comparison.results import RunFigures, Series
from saved_engine.paths import ASSETS
from saved_engine.runs.methods import METHODS

SHIPPED_STUDY = ASSETS / "study.json"  # a user's own has the same name, in the store's folder


@dataclass(frozen=True)
class CaseResult:
    case: str
    method: str
    seed: int
    result: RunFigures


@dataclass
class PaperStudy(StudyFile):
    setups: dict[str, dict[str, Any]] = field(default_factory=dict)  # case → what was run, on what
    trials: list[CaseResult] = field(default_factory=list)

    def add(self, trial: CaseResult, setup: dict[str, Any]) -> None:
        """A case's earlier trials go if they had another setup: seeds of one series are alike."""
        alike = self.setups.get(trial.case) == setup
        self.trials = [
            old
            for old in self.trials
            if old.case != trial.case
            or (alike and (old.method, old.seed) != (trial.method, trial.seed))
        ] + [trial]
        self.trials.sort(key=lambda one: (one.case, one.method, one.seed))
        self.setups[trial.case] = setup

    def series(self, case: str, method: str = "lbmask", *, by_method: bool = False) -> Series:
        results = [one.result for one in self.trials if (one.case, one.method) == (case, method)]
        title = CASES[case].title + ", refitted" * METHODS[method].refits
        return Series(METHODS[method].title if by_method else title, results)
