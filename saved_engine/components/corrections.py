"""The examples that a repair learns from. Held-out rows are never among them."""

from dataclasses import dataclass, replace

import numpy as np

from saved_engine.data import Dataset
from saved_engine.data.class_names import class_indices
from saved_engine.data.splits import unseen_rows
from saved_engine.errors import InputError
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.runs.stored_run import StoredRun

SEARCHED_ROWS = 1_000
MOST_MISTAKES = 32


@dataclass(frozen=True, eq=False)
class Corrections:
    index: int  # of the class whose component is repaired
    data: Dataset  # labelled with the run's classes; a row of another class is a counter-example
    held_out: int = 0  # rows that were given and left out, because the run is judged on them

    @property
    def labels(self) -> np.ndarray:
        return self.data.label_indices(self.data.classes)

    @property
    def keys(self) -> np.ndarray:
        return self.data.rows["key"].to_numpy()


def given(run: StoredRun, data: Dataset, name: str | None) -> Corrections:
    """A row without a label belongs to class `name`. Without a name, the labels must agree."""
    present = sorted(set(data.rows["label"]) - {""})
    if unknown := [label for label in present if label not in run.classes]:
        raise InputError(
            f"The label '{unknown[0]}' in {data.name} is none of the run's classes "
            f"({', '.join(run.classes)}). Correct it, or leave the labels out."
        )
    if name is None and len(present) != 1:
        raise InputError(
            f"{data.name} has {len(present)} different labels, so it does not tell which "
            "component to repair. Name it with --class."
        )
    (index,) = class_indices(run.classes, [present[0] if name is None else name])
    rows = data.rows.assign(label=data.rows["label"].replace("", run.classes[index]))
    if (rows.groupby("key")["label"].nunique() > 1).any():
        raise InputError(f"{data.name} has the same input under two labels. Keep the right one.")

    # Dropping such rows from the evidence instead would drop the very errors it has to count.
    keys, judged = rows["key"].to_numpy(), run.data.rows["key"].to_numpy()[run.evidence.rows]
    usable = unseen_rows(keys, judged)
    if not len(usable):
        raise InputError(
            f"Every example in {data.name} is a held-out row of this run. Learning from them "
            "would void its verdict. Bring new examples of the same mistake, or decompose again "
            "with other --held-out data."
        )
    labelled = replace(data, rows=rows, classes=tuple(run.classes))
    return Corrections(index, labelled.subset(usable), int(np.isin(keys, judged).sum()))


def own_mistakes(loaded_run: LoadedRun, loaded: LoadedSubject, name: str | None) -> Corrections:
    """Fit rows of the class that the components get wrong: for trying a repair without new data."""
    if name is None:
        raise InputError("Name the component to repair with --class, or give examples with --data.")
    (index,) = class_indices(loaded_run.run.classes, [name])
    fit = np.concatenate([loaded.split.validation, loaded.split.train])
    rows = fit[loaded.labels[fit] == index][:SEARCHED_ROWS]
    if len(rows):
        rows = rows[loaded_run.score(loaded.data.subset(rows)).decomposed != index]
    if not len(rows):
        raise InputError(
            f"The components miss no fit row of '{loaded_run.run.classes[index]}' that was "
            "searched, so there is nothing to correct. Give examples of your own, or choose "
            "another class."
        )
    found = replace(loaded.data.subset(rows[:MOST_MISTAKES]), name="the run's own mistakes")
    return given(loaded_run.run, found, name)
