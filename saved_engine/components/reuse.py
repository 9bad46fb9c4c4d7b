"""A classifier for some of the classes, made of their components. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from saved_engine.bounds import Rate
from saved_engine.components.detectors import detection, share, titled
from saved_engine.contract import boundary_set
from saved_engine.data.class_names import class_indices
from saved_engine.runs.record import Measure
from saved_engine.runs.run import StoredRun

NONE = "none of these"
COMPACT_FLOPS = 0.5  # the share of the reference's that a compact network takes by default


def answer_names(classes: list[str]) -> list[str]:
    rest = NONE
    while rest in classes:
        rest = f"({rest})"
    return [*classes, rest]


def decide(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """[input] the highest of the scores above their thresholds, or `len(thresholds)` for none."""
    fires = scores > thresholds
    return np.where(fires.any(1), np.where(fires, scores, -np.inf).argmax(1), len(thresholds))


def on_chosen_classes(run: StoredRun, chosen: list[int], given: np.ndarray) -> dict[str, Any]:
    """How the `given` answers to the held-out inputs do where they matter.

    Of few classes among many, nearly every input is "none of these", which says nothing.
    """
    combination, contract = Combination(run, chosen), run.contract
    reference, truth = combination.reference, combination.truth
    named = np.minimum(given, reference) < len(chosen)
    rate = Rate.of((given != reference)[named], run.evidence[named].groups)
    return {
        "chosen_disagreement": rate.value,
        "chosen_samples": rate.samples,
        "chosen_bound": rate.bounds(contract.delta, contract.bound)[1],
        "confidence": 1 - contract.delta,
        "by_class": {
            run.classes[at]: detection(given == answer, reference == answer, truth == answer)
            for answer, at in enumerate(chosen)
        },
        "samples": len(given),
        "accuracy": share(given == truth),
        "reference_accuracy": share(reference == truth),
    }


def agreement_in_words(measured: dict[str, Any]) -> str:
    return (
        "Where it or the reference names one of the chosen classes, the two disagree on "
        "{chosen_disagreement:.1%} of {chosen_samples:,} held-out inputs: at most "
        "{chosen_bound:.1%} with {confidence:.0%} confidence."
    ).format(**measured)


def class_table(measured: dict[str, Any]) -> pd.DataFrame:
    """Each class's precision and recall, beside the reference's."""
    return titled(pd.DataFrame({"class": name} | own for name, own in measured["by_class"].items()))


@dataclass(frozen=True, eq=False)
class Combination:
    """Judged on the run's held-out inputs. An answer is a position in `answers`."""

    run: StoredRun
    chosen: list[int]

    @classmethod
    def of(cls, run: StoredRun, classes: Sequence[str] | None) -> "Combination":
        return cls(run, class_indices(run.classes, classes))

    @property
    def complete(self) -> bool:
        """With every class chosen, "none of these" is never right, and is never said."""
        return len(self.chosen) == len(self.run.classes)

    @property
    def answers(self) -> list[str]:
        names = [self.run.classes[at] for at in self.chosen]
        return names if self.complete else answer_names(names)

    @property
    def thresholds(self) -> np.ndarray:
        own = self.run.thresholds[self.chosen]
        return np.full_like(own, -np.inf) if self.complete else own

    @cached_property
    def given(self) -> np.ndarray:
        return decide(self.run.evidence.scores[:, self.chosen], self.thresholds)

    @cached_property
    def reference(self) -> np.ndarray:
        """The whole model's class, with every other class read as "none of these"."""
        return self.as_answers(self.run.evidence.reference)

    @cached_property
    def truth(self) -> np.ndarray:
        return self.as_answers(self.run.evidence.labels)

    def confusion(self, given: np.ndarray) -> np.ndarray:
        """[true answer, given answer] counts."""
        count = len(self.answers)
        return np.bincount(self.truth * count + given, minlength=count**2).reshape(count, count)

    def cost(self, measure: Measure) -> float:
        """The components' `flops` or `parameters` added up, over the reference's."""
        return float(self.run.record.counts.shares(measure)[self.chosen].sum())

    @property
    def costs_more(self) -> bool:
        return self.cost("flops") > 1

    @property
    def cost_in_words(self) -> str:
        count, flops = len(self.chosen), self.cost("flops")
        these = "This component takes" if count == 1 else f"These {count} components take"
        if self.costs_more:
            said = f"{these} {flops:.2f} times the reference's FLOPs: the reference is cheaper."
        else:
            said = f"{these} {flops:.0%} of the reference's FLOPs."
        if (parameters := self.cost("parameters")) > 1:
            said += f" As separate files they hold {parameters:.2f} times its parameters."
        if flops > COMPACT_FLOPS:
            said += " A compact network for these classes would be cheaper: see `saved compact`."
        return said

    def to_json(self) -> dict[str, Any]:
        differs = self.given != self.reference
        near = boundary_set(self.run.evidence.margins, self.run.contract.kappa)[0]
        return {
            "run": self.run.id,
            "answers": self.answers,
            **on_chosen_classes(self.run, self.chosen, self.given),
            "commonest_answer_accuracy": float(np.bincount(self.truth).max() / len(differs)),
            "disagreement": share(differs),
            "boundary_disagreement": share(differs[near]),
            "confusion": self.confusion(self.given).tolist(),
            "reference_confusion": self.confusion(self.reference).tolist(),
            "flops_ratio": self.cost("flops"),
            "parameters_ratio": self.cost("parameters"),
            "costs_more": self.costs_more,
            "cost": self.cost_in_words,
        }

    def as_answers(self, classes: np.ndarray) -> np.ndarray:
        answer_of = np.full(len(self.run.classes), len(self.chosen))
        answer_of[self.chosen] = np.arange(len(self.chosen))
        return answer_of[classes]
