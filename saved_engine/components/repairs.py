"""A finished repair, read from the store. Needs no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from saved_engine.commands.printing import command_line
from saved_engine.components.detectors import share
from saved_engine.run import Run
from saved_engine.runs.edits import RepairEdit
from saved_engine.runs.parts import Part
from saved_engine.runs.run import StoredRun
from saved_engine.storage.records import Record, to_json

STEPS = 80
WAYS = {"component": "The component alone", "whole": "The whole model"}


@dataclass(frozen=True)
class Change:
    """What became of some labelled inputs."""

    inputs: int
    wrong_before: int
    fixed: int
    regressed: int
    recall_before: float | None  # of the repaired class
    recall_after: float | None
    elsewhere: int  # answers that moved from one class to another, neither of them the repaired

    @classmethod
    def of(cls, labels: np.ndarray, before: np.ndarray, after: np.ndarray, index: int) -> "Change":
        was, now = before == labels, after == labels
        return cls(
            inputs=len(labels),
            wrong_before=int((~was).sum()),
            fixed=int((~was & now).sum()),
            regressed=int((was & ~now).sum()),
            recall_before=share(was[labels == index]),
            recall_after=share(now[labels == index]),
            elsewhere=int(((before != after) & (before != index) & (after != index)).sum()),
        )


class FineTuning(Record, frozen=True):
    """What one of WAYS did."""

    examples: Change
    held_out: Change
    parameters_changed: int
    seconds: float


class RepairMeasures(Record, frozen=True):
    component: FineTuning
    whole: FineTuning
    digests: dict[str, dict[str, str]]  # class → its weights' SHA-256, "before" and "after"
    moved: dict[str, list[int]]  # held-out "rows" fixed or broken: "labels", "before" and "after"


class RepairRecord(Record, frozen=True):
    record: RepairMeasures
    kind: str = "repair"


REPAIR = Part("repair", RepairRecord, travels=True)


@dataclass(frozen=True, eq=False)
class Repair:
    run: Run  # the repaired one
    record: RepairMeasures

    @classmethod
    def find(cls, run: StoredRun) -> "Repair | None":
        entry = run.find(REPAIR)
        return cls(Run(run), entry.record(RepairRecord).record) if entry else None

    @property
    def name(self) -> str:
        return _edit(self.run.stored).class_name

    @property
    def others_identical(self) -> bool:
        digests = self.record.digests
        return all(one["before"] == one["after"] for n, one in digests.items() if n != self.name)

    @property
    def notes(self) -> list[str]:
        count = _edit(self.run.stored).held_out_left_out
        left_out = (
            f"{count:,} of the examples are held-out rows. They were left out of the repair, so "
            "that the verdict still rests on inputs it has not seen."
        )
        return [left_out] if count else []

    @property
    def in_words(self) -> str:
        examples, held_out = self.record.component.examples, self.record.component.held_out
        others = "Every other component is" if self.others_identical else "The others are NOT all"
        return (
            f"The repair fixed {examples.fixed:,} of the {examples.wrong_before:,} examples that "
            f"were wrong. Of {held_out.inputs:,} held-out inputs it fixed {held_out.fixed:,} and "
            f"broke {held_out.regressed:,}. {others} bit-identical."
        )

    def comparison(self) -> pd.DataFrame:
        """Text cells: a row per measure, and a column per way."""
        columns = {title: self._column(getattr(self.record, way)) for way, title in WAYS.items()}
        return pd.DataFrame(columns).rename_axis("Measure").reset_index()

    def digests(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "Class": name,
                "Weights before": one["before"][:16],
                "Weights after": one["after"][:16],
                "Bit-identical": one["before"] == one["after"],
            }
            for name, one in self.record.digests.items()
        )

    def moved(self) -> pd.DataFrame:
        """The held-out inputs that the repair fixed or broke. `Row` is a position in run.data."""
        moved, classes = self.record.moved, np.array(self.run.classes)
        labels, after = np.array(moved["labels"], int), np.array(moved["after"], int)
        return pd.DataFrame(
            {
                "Row": np.array(moved["rows"], int),
                "Outcome": np.where(after == labels, "fixed", "regressed"),
                "Label": classes[labels],
                "Before": classes[np.array(moved["before"], int)],
                "After": classes[after],
                "Text": self.run.data.shareable().rows["text"].iloc[moved["rows"]].tolist(),
            }
        )

    def to_json(self) -> dict[str, Any]:
        own = {key: value for key, value in to_json(self.record).items() if key != "moved"}
        about = {"class": self.name, "others_identical": self.others_identical, "notes": self.notes}
        left_out = {"held_out_left_out": _edit(self.run.stored).held_out_left_out}
        return self.run.summary() | own | about | left_out

    def _column(self, way: FineTuning) -> dict[str, str]:
        examples, held_out = way.examples, way.held_out
        recalls = (held_out.recall_before, held_out.recall_after)
        before = 1 - held_out.wrong_before / held_out.inputs
        after = before + (held_out.fixed - held_out.regressed) / held_out.inputs
        return {
            "Examples fixed": f"{examples.fixed:,} of {examples.wrong_before:,}",
            "Examples broken": f"{examples.regressed:,}",
            "Held-out inputs fixed": f"{held_out.fixed:,}",
            "Held-out inputs regressed": f"{held_out.regressed:,}",
            "Answers moved between other classes": f"{held_out.elsewhere:,}",
            "Held-out accuracy": f"{before:.2%} → {after:.2%}",
            "Recall of the class": "–" if None in recalls else "{:.1%} → {:.1%}".format(*recalls),
            "Parameters changed": f"{way.parameters_changed:,}",
            "Seconds of fine-tuning": f"{way.seconds:.1f}",
        }


def weakest_class(run: StoredRun) -> int:
    """The class of which the components miss the largest share."""
    evidence, count = run.evidence, len(run.classes)
    missed = np.bincount(evidence.labels, evidence.decomposed != evidence.labels, count)
    return int(np.argmax(missed / np.maximum(1, np.bincount(evidence.labels, minlength=count))))


def repair_command(run: StoredRun) -> str:
    """What makes a repaired run from its parent, in the store that holds the examples."""
    edit = _edit(run)
    options = {"class": edit.class_name, "steps": edit.steps, "seed": edit.seed}
    return command_line("repair", run.plan.parent, data=f"stored:{edit.examples}", **options)


def _edit(run: StoredRun) -> RepairEdit:
    assert isinstance(run.plan.edit, RepairEdit)
    return run.plan.edit
