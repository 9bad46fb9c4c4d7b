"""Stored experiments, and what is read off them. Nothing here needs torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from saved_engine.labs.kernel import KIND, conjunctions, salience, theory
from saved_engine.labs.kernel.deep.experiment import (
    NETWORKS,
    Experiment,
    ExperimentRecord,
    TrainedNetwork,
)
from saved_engine.labs.kernel.deep.runner import TRIALS
from saved_engine.labs.kernel.salience import Geometry
from saved_engine.labs.kernel.tasks import Floats
from saved_engine.storage.folders import Entry
from saved_engine.storage.store import Store

READ_WELL = 0.9  # R² or accuracy on new images of training items; below it, no verdict
SLOPE_GAP = 0.1  # slopes closer than this count as the same
GENERALISES = 0.9  # accuracy on test items
SPLITS = {
    "training": "Training inputs",
    "familiar": "New images of training items",
    "novel": "New images of test items",
}


@dataclass(frozen=True, eq=False)
class ExperimentResult:
    """An experiment's trials. Each measure is an array [repeat], with NaN where undefined."""

    experiment: Experiment
    trials: tuple[TrainedNetwork, ...]

    @classmethod
    def read(cls, entry: Entry) -> "ExperimentResult":
        trials = msgspec.json.decode(
            entry.file(TRIALS).read_bytes(), type=tuple[TrainedNetwork, ...]
        )
        return cls(entry.record(ExperimentRecord).experiment, trials)

    @property
    def is_addition(self) -> bool:
        return self.experiment.task == "addition"

    def quality(self, split: str) -> Floats:
        """R² of the sums, or accuracy of the labels."""
        return self._each(lambda trial: getattr(trial, split).quality)

    def slope(self, split: str) -> Floats:
        return self._each(lambda trial: getattr(trial, split).slope)

    def headline(self, split: str) -> Floats:
        """The slope for addition, and the accuracy for context dependence."""
        return self.slope(split) if self.is_addition else self.quality(split)

    def saliences(self) -> Floats:
        """Of the untrained network's flattened features: [repeat, conjunction size]."""
        layer = NETWORKS[self.experiment.network].representation
        return np.array([trial.untrained[layer].saliences for trial in self.trials])

    def predicted_slope(self) -> Floats:
        """The theory's m, for a readout on the untrained features."""
        singles = (salience.nearest_valid(each)[0] for each in self.saliences())
        return np.array([theory.leak_slope(s, len(self.experiment.anchors)) for s in singles])

    def additivity(self) -> Floats:
        task = self.experiment.build_task()
        return self._each(lambda trial: conjunctions.additivity(task, np.array(trial.outputs)))

    def layers(self, *, trained: bool) -> dict[str, Geometry]:
        """Each layer's geometry, averaged over the repeats."""
        repeats = [trial.trained if trained else trial.untrained for trial in self.trials]
        return {
            name: Geometry(
                tuple(np.mean([layers[name].kappa for layers in repeats], axis=0).tolist()),
                tuple(np.mean([layers[name].saliences for layers in repeats], axis=0).tolist()),
                float(np.mean([layers[name].structure for layers in repeats])),
            )
            for name in repeats[0]
        }

    def verdict(self) -> tuple[str, str]:
        """A word and its reason. Misread images flatten a slope too, so those are ruled out."""
        read = float(self.quality("familiar").mean())
        familiar, novel = (float(self.headline(split).mean()) for split in ("familiar", "novel"))
        if not read >= READ_WELL:
            measure = "R²" if self.is_addition else "accuracy"
            return "inconclusive", (
                f"Even new images of training items are misread ({measure} {read:.2f}, below "
                f"{READ_WELL}), so a failure on test items says nothing about composition. "
                "Train on more inputs or for more epochs."
            )
        if np.isnan(novel):
            return "inconclusive", "All test items have the same sum, so they have no slope."
        if self.is_addition:
            word = "shrinks" if familiar - novel > SLOPE_GAP else "generalises"
            return (
                word,
                f"The slope is {novel:.2f} on test items and {familiar:.2f} on training items.",
            )
        word = "generalises" if novel >= GENERALISES else "above chance" if novel > 0.5 else "fails"
        return word, f"Accuracy is {novel:.1%} on test items and {familiar:.1%} on training items."

    def measures(self) -> dict[str, Floats]:
        quality = "r2" if self.is_addition else "accuracy"
        found = {f"{split}_{quality}": self.quality(split) for split in SPLITS}
        if self.is_addition:
            found |= {f"{split}_slope": self.slope(split) for split in SPLITS}
            found["predicted_slope"] = self.predicted_slope()
        found["additivity"] = self.additivity()
        return found | {f"untrained_S{k + 1}": each for k, each in enumerate(self.saliences().T)}

    def summary(self) -> dict[str, Any]:
        """The verdict, with means and standard deviations over the repeats, for JSON."""
        word, reason = self.verdict()
        head = {"experiment": self.experiment.title, "verdict": word, "reason": reason}
        return head | {name: _spread(values) for name, values in self.measures().items()}

    def text(self) -> str:
        lines = [f"{name:18} {with_spread(values, 3)}" for name, values in self.measures().items()]
        return "\n".join(["{}: {}. {}".format(self.experiment.title, *self.verdict()), *lines])

    def _each(self, measure: Callable[[TrainedNetwork], float | None]) -> Floats:
        return np.array([measure(trial) for trial in self.trials], dtype=float)


def find_result(store: Store, experiment: Experiment) -> ExperimentResult:
    return ExperimentResult.read(store.get(KIND, experiment.id))


def stored_experiments(store: Store) -> dict[str, Experiment]:
    """Every experiment of today's recipe in the store, by id, in the order of their titles."""
    entries = (entry for entry in store.entries(KIND) if "experiment" in entry.manifest)
    found = {entry.id: entry.record(ExperimentRecord).experiment for entry in entries}
    current = (each for name, each in found.items() if each.id == name)
    return {each.id: each for each in sorted(current, key=lambda each: each.title)}


def with_spread(values: Floats, digits: int = 2) -> str:
    """Mean ± standard deviation over repeats."""
    spread = _spread(values)
    if spread is None:
        return "undefined"
    deviation = "" if spread["sd"] is None else f" ± {spread['sd']:.{digits}f}"
    return f"{spread['mean']:.{digits}f}{deviation}"


def _spread(values: Floats) -> dict[str, float | None] | None:
    if np.isnan(values).any():
        return None
    deviation = float(values.std(ddof=1)) if len(values) > 1 else None
    return {"mean": float(values.mean()), "sd": deviation}
