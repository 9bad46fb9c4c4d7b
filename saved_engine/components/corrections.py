"""The examples that a repair learns from. Held-out rows are never among them."""

from dataclasses import dataclass, replace

import numpy as np

from saved_engine.data import Dataset
from saved_engine.data.class_names import class_indices
from saved_engine.data.copies import copy_keys
from saved_engine.data.dataset import concat
from saved_engine.data.independence import group_keys
from saved_engine.data.splits import unseen_rows
from saved_engine.errors import InputError
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.loaded_subject import LoadedSubject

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


def given(loaded_run: LoadedRun, data: Dataset, name: str | None) -> Corrections:
    """A row without a label belongs to class `name`. Without a name, the labels must agree."""
    loaded_run.model.encoded(data)  # which refuses what the model cannot read
    run, data = loaded_run.run, loaded_run.model.in_own_order(data)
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
    keys, held_out = rows["key"].to_numpy(), _like_held_out(loaded_run, data)
    usable = unseen_rows(keys, keys[held_out])
    if not len(usable):
        raise InputError(
            f"Every example in {data.name} is a held-out row of this run. Learning from them "
            "would void its verdict. Bring new examples of the same mistake, or decompose again "
            "with other --held-out data."
        )
    labelled = replace(data, rows=rows, classes=tuple(run.classes))
    return Corrections(index, labelled.subset(usable), int(held_out.sum()))


def _like_held_out(loaded_run: LoadedRun, data: Dataset) -> np.ndarray:
    """[row] whether it is a copy of a held-out row, or in the group of one."""
    run = loaded_run.run
    both, judged = concat(run.data, data), run.evidence.rows
    keys = [copy_keys(both, loaded_run.model.view)]
    if column := run.record.sampling.group_column:
        keys.append(group_keys(both, column, keys[0]))
    return np.any([np.isin(one[len(run.data) :], one[judged]) for one in keys], axis=0)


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
    return given(loaded_run, found, name)
