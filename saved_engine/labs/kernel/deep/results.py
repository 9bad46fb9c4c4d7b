"""What a stored experiment holds, and what is read off it. Nothing here needs torch."""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from saved_engine.labs.kernel import KIND, conjunctions, salience, theory
from saved_engine.labs.kernel.deep.experiment import NETWORKS, Experiment
from saved_engine.labs.kernel.salience import Geometry
from saved_engine.labs.kernel.tasks import Floats
from saved_engine.storage.folders import Entry
from saved_engine.storage.records import Record
from saved_engine.storage.store import Store

TRIALS = "trials.json"
RECOGNISED = 0.9  # R² or accuracy on new images of training items; below it, no verdict
SLOPE_GAP = 0.1  # slopes closer than this count as the same
GENERALISES = 0.9  # accuracy on test items
SPLITS = {
    "training": "the training inputs",
    "familiar": "new images of training items",
    "novel": "new images of test items",
}
TITLES = {
    f"{split}_{measure}": f"{title} on {inputs}"
    for measure, title in (("r2", "R²"), ("accuracy", "Accuracy"), ("slope", "Slope"))
    for split, inputs in SPLITS.items()
}
TITLES |= {f"untrained_S{size}": f"Salience S{size} before training" for size in (1, 2, 3)}
TITLES["predicted_slope"] = "Slope that the theory predicts"
TITLES["additivity"] = "Additivity of the test outputs, R²"


class ExperimentRecord(Record, frozen=True):
    experiment: Experiment
    device: str


@dataclass(frozen=True)
class Score:
    quality: float | None  # accuracy for labels, R² for sums; None when all the sums are equal
    slope: float | None = None
    offset: float | None = None


@dataclass(frozen=True)
class Trial:
    """One trained network, with a score for each of `SPLITS`."""

    seed: int
    training: Score
    familiar: Score
    novel: Score
    outputs: tuple[float, ...]  # [item] mean over new images
    untrained: dict[str, Geometry]  # by layer
    trained: dict[str, Geometry]
    seconds: float


@dataclass(frozen=True, eq=False)
class ExperimentResult:
    experiment: Experiment
    trials: list[Trial]

    @classmethod
    def read(cls, entry: Entry) -> "ExperimentResult":
        trials = msgspec.json.decode(entry.file(TRIALS).read_bytes(), type=list[Trial])
        return cls(entry.record(ExperimentRecord).experiment, trials)

    @cached_property
    def measures(self) -> dict[str, Floats]:
        """Those of `TITLES` that the task has. Each is [repeat], with NaN where undefined."""
        rows = [_measure(self.experiment, trial) for trial in self.trials]
        return {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0]}

    def layers(self, *, trained: bool) -> dict[str, Geometry]:
        """Each layer's geometry, averaged over the repeats."""
        repeats = [trial.trained if trained else trial.untrained for trial in self.trials]
        by_layer = {name: [astuple(each[name]) for each in repeats] for name in repeats[0]}
        return {
            name: Geometry(*(np.mean(field, axis=0).tolist() for field in zip(*found, strict=True)))
            for name, found in by_layer.items()
        }

    def verdict(self) -> tuple[str, str]:
        """A word and its reason. Misread images flatten a slope too, so those are ruled out."""
        mean = {name: values.mean() for name, values in self.measures.items()}
        addition = self.experiment.is_addition
        quality = mean["familiar_r2" if addition else "familiar_accuracy"]
        if not quality >= RECOGNISED:
            return "inconclusive", (
                f"Even new images of training items are misread ({'R²' if addition else 'accuracy'}"
                f" {quality:.2f}, below {RECOGNISED}), so a failure on test items says nothing "
                "about composition. Train on more inputs or for more epochs."
            )
        if not addition:
            test = mean["novel_accuracy"]
            word = "above chance" if test > 0.5 else "fails"
            reason = f"Accuracy is {test:.1%} on test items and {quality:.1%} on training items."
            return "generalises" if test >= GENERALISES else word, reason
        test, training = mean["novel_slope"], mean["familiar_slope"]
        if np.isnan(test):
            return "inconclusive", "All test items have the same sum, so they have no slope."
        word = "shrinks" if training - test > SLOPE_GAP else "generalises"
        return word, f"The slope is {test:.2f} on test items and {training:.2f} on training items."

    def summary(self) -> dict[str, Any]:
        """The verdict, with means and standard deviations over the repeats, for JSON."""
        word, reason = self.verdict()
        head = {"experiment": self.experiment.title, "verdict": word, "reason": reason}
        return head | {name: _spread(values) for name, values in self.measures.items()}

    def table(self) -> pd.DataFrame:
        rows = [(TITLES[name], with_spread(values, 3)) for name, values in self.measures.items()]
        return pd.DataFrame(rows, columns=["Measure", "Mean ± standard deviation"])


def _measure(experiment: Experiment, trial: Trial) -> dict[str, float | None]:
    quality = "r2" if experiment.is_addition else "accuracy"
    saliences = trial.untrained[NETWORKS[experiment.network].representation].saliences
    found = {f"{split}_{quality}": getattr(trial, split).quality for split in SPLITS}
    if experiment.is_addition:
        found |= {f"{split}_slope": getattr(trial, split).slope for split in SPLITS}
        single = salience.nearest_valid(saliences)[0]
        found["predicted_slope"] = theory.predicted_slope(single, len(experiment.anchors))
    found["additivity"] = conjunctions.additivity(experiment.build_task(), np.array(trial.outputs))
    return found | {f"untrained_S{k + 1}": value for k, value in enumerate(saliences)}


def stored_experiments(store: Store) -> list[Experiment]:
    """Every experiment of today's recipe in the store, in the order of their titles."""
    entries = (entry for entry in store.entries(KIND) if "experiment" in entry.manifest)
    found = {entry.id: entry.record(ExperimentRecord).experiment for entry in entries}
    current = (each for name, each in found.items() if each.id == name)
    return sorted(current, key=lambda each: each.title)


def with_spread(values: Floats, digits: int = 2) -> str:
    """Mean ± standard deviation over repeats."""
    if np.isnan(values).any():
        return "undefined"
    deviation = f" ± {values.std(ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{values.mean():.{digits}f}{deviation}"


def _spread(values: Floats) -> dict[str, float | None] | None:
    deviation = float(values.std(ddof=1)) if len(values) > 1 else None
    return None if np.isnan(values).any() else {"mean": float(values.mean()), "sd": deviation}
