"""A study's results as one JSON file, which holds figures and no data. It needs no torch."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from saved_engine.comparison.cases import CASES
from saved_engine.comparison.results import RunFigures, Series
from saved_engine.errors import InputError
from saved_engine.paths import ASSETS
from saved_engine.runs.methods import METHODS
from saved_engine.storage.files import write_atomically
from saved_engine.storage.store import Store

FILE = "study.json"
SHIPPED_STUDY = ASSETS / FILE


@dataclass(frozen=True)
class CaseResult:
    case: str
    method: str
    seed: int
    result: RunFigures


@dataclass
class PaperStudy:
    setups: dict[str, dict[str, Any]] = field(default_factory=dict)  # case → what was run, on what
    trials: list[CaseResult] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "PaperStudy":
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise InputError(
                f"{path} is not the record of a study, and is left as it is. Move it away or "
                "choose another --out, and run `saved study` again."
            ) from error

    def write(self, path: Path) -> None:
        write_atomically(path, (json.dumps(asdict(self), indent=1) + "\n").encode())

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


def own_study(store: Store) -> Path:
    """Where `saved study` writes unless told otherwise, and where the dashboard looks."""
    return store.home / FILE
