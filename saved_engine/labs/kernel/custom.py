"""The user's own task: cells marked on a grid, or a table of items."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from saved_engine.data.headers import find_column, listed, simplify
from saved_engine.data.tables import read_table
from saved_engine.errors import InputError
from saved_engine.labs.kernel import columns, conjunctions
from saved_engine.labs.kernel.conjunctions import Determination, Subset
from saved_engine.labs.kernel.readouts import Fit, UnfittableError
from saved_engine.labs.kernel.tasks import Bools, Floats, Ints, Task, grid
from saved_engine.labs.kernel.theory import unseen_line

MAX_ITEMS = 1000
TARGET_NAMES = ("target", "y", "label", "class")
SPLIT_NAMES = ("split", "train", "training", "set")
IS_TRAINING = dict.fromkeys(("train", "training", "yes", "true", "1"), True) | dict.fromkeys(
    ("test", "testing", "no", "false", "0"), False
)

# Name → what to answer for (row, column): a number, or yes and no.
RULES: dict[str, Callable[[Ints, Ints], np.ndarray]] = {
    "row + column": lambda row, column: row + column,
    "row × column": lambda row, column: row * column,
    "the larger of the two": np.maximum,
    "is the row larger?": lambda row, column: row > column,
    "same parity?": lambda row, column: (row + column) % 2 == 0,
}
PATTERNS: dict[str, Callable[[Ints, Ints], Bools]] = {
    "Corner": lambda row, column: (np.minimum(row, column) == 0) & (np.maximum(row, column) < 4),
    "Cross": lambda row, column: np.minimum(row, column) == 0,
    "Diagonal": lambda row, column: row == column,
    "Staircase": lambda row, column: np.isin(column - row, (0, 1)),
}


@dataclass(frozen=True, eq=False)
class Analysis:
    """What holds for a task whatever the saliences are."""

    task: Task
    solvable: bool | None  # None when no test item has a target
    family: Sequence[Subset]
    determination: Determination

    @property
    def determined(self) -> Bools:
        """[item]; nowhere true without an exact fit, since then there is nothing to agree."""
        return self.determination.determined & self.determination.exact_fit

    @property
    def n_determined(self) -> int:
        return int(self.determined[self.task.test].sum())

    def on_solving(self) -> str:
        if self.solvable is None:
            return "No test item has a target, so whether the task can be solved is unknown."
        if self.solvable:
            return (
                "A sum of seen conjunctions gets every test item right, so a structured kernel "
                "may solve this task. Whether one does depends on its saliences."
            )
        return (
            "No structured kernel can solve this task: no sum of the conjunctions seen in "
            "training gets every test item right."
        )

    def on_determining(self) -> str:
        names = ", ".join(family_name(self.task, subset) for subset in self.family) or "nothing"
        if not self.determination.exact_fit:
            return (
                f"No sum of terms for {names} fits the training targets exactly, so such sums "
                "determine nothing."
            )
        return (
            f"All sums of terms for {names} that fit the training items agree on "
            f"{self.n_determined} of the {self.task.test.sum()} test items."
        )


def pattern_cells(pattern: str, size: int) -> set[tuple[int, int]]:
    items = grid(size, size)
    return {(row, column) for row, column in items[PATTERNS[pattern](*items.T)].tolist()}


def grid_task(rule: str, size: int, marked: Collection[tuple[int, int]]) -> Task:
    """A size × size task that trains on the `marked` (row, column) cells, counted from 0."""
    items = grid(size, size)
    answers = RULES[rule](*(items.T + 1))
    binary = answers.dtype == bool
    targets = np.where(answers, 1.0, -1.0) if binary else answers.astype(float)
    train = np.array([(row, column) in marked for row, column in items.tolist()])
    names = tuple(str(value + 1) for value in range(size))
    return Task(items, targets, train, binary, ("row", "column"), (names, names), ("no", "yes"))


def read_items(source: str | Path | bytes, name: str = "") -> pd.DataFrame:
    return read_table(source, name, expected=TARGET_NAMES + SPLIT_NAMES)


def likely_components(table: pd.DataFrame, name: str) -> list[str]:
    """Every column but the target, the split, and any that merely numbers the rows."""
    others = [column for column in columns.named(table) if column not in _roles(table, name)]
    others = [column for column in others if not columns.numbers_the_rows(table[column])]
    repeating = [column for column in others if not table[column].is_unique]
    return repeating if len(repeating) >= 2 else others


def table_task(table: pd.DataFrame, name: str, components: Sequence[str] | None = None) -> Task:
    """A row per item. Without a split column, the rows without a target are the test items."""
    target, split = _roles(table, name)
    if len(table) > MAX_ITEMS:
        raise InputError(f"{name} has {len(table):,} items; the limit is {MAX_ITEMS:,}. Use fewer.")
    components = likely_components(table, name) if components is None else components
    items, values = columns.encode(table, components, name)
    targets, labels = _targets(table[target], name)
    train = ~np.isnan(targets)
    if split:
        words = table[split].str.casefold()
        columns.require(words.isin(IS_TRAINING), table[split], name, "Write train or test.")
        train = words.map(IS_TRAINING).to_numpy(dtype=bool)
        columns.require(~train | ~np.isnan(targets), table[target], name, "Training needs it.")
    keep = _distinct_rows(items, targets, train, name)
    return Task(
        *(items[keep], targets[keep], train[keep]),
        binary=labels is not None,
        components=tuple(components),
        values=values,
        labels=labels or Task.labels,
    )


def family_name(task: Task, subset: Subset) -> str:
    return "+".join(task.components[c] for c in subset)


def named_family(task: Task, names: Sequence[str]) -> list[Subset]:
    """Subsets from names such as `context+a`."""
    known = {family_name(task, J): J for J in conjunctions.subsets(len(task.components))}
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{listed(unknown)} is no conjunction. Choose from {listed([*known])}.")
    return [known[name] for name in names]


def simplest_family(task: Task) -> list[Subset]:
    """Conjunctions up to the smallest size that fits the training items, short of whole items."""
    n_components = len(task.components)
    families = [conjunctions.subsets(n_components, size) for size in range(1, n_components)]
    fitting = (each for each in families if conjunctions.determination(task, each).exact_fit)
    return next(fitting, families[-1])


def analyse(task: Task, family: Sequence[Subset] | None = None) -> Analysis:
    if not task.train.any():
        raise InputError("There are no training items. Mark at least one item as train.")
    if not task.test.any():
        raise InputError(
            "There are no test items. Take an item out of training: in a table, write test in "
            "a column named split, or leave its target empty."
        )
    family = simplest_family(task) if family is None else family
    solvable = None if np.isnan(task.targets[task.test]).all() else conjunctions.solvable(task)
    return Analysis(task, solvable, family, conjunctions.determination(task, family))


def on_predictions(fitted: Fit) -> str:
    """How well the test items with targets are predicted, in a sentence."""
    task = fitted.task
    errors = (fitted.predictions - task.targets)[task.test]
    if np.isnan(errors).all():
        return "No test item has a target to compare its prediction with."
    if task.binary:
        return (
            f"Test accuracy is {fitted.accuracy:.0%}, with {fitted.ties} ties. A positive "
            f"prediction means {task.labels[1]!r}, a negative one {task.labels[0]!r}."
        )
    line = unseen_line(fitted)
    slope = f", and rise with the targets at slope {line.slope:.3f}" if line else ""
    return (
        f"Test predictions are off by {round(np.nanmean(np.abs(errors)), 9):.3g} on average{slope}."
    )


def task_table(task: Task) -> pd.DataFrame:
    """A task in the form that `table_task` reads."""
    parts = {
        name: np.array(task.values[c])[task.items[:, c]] for c, name in enumerate(task.components)
    }
    targets = [task.answer(target) for target in task.targets]
    split = np.where(task.train, "train", "test")
    return pd.DataFrame(parts | {"target": targets, "split": split})


def unseen_table(analysis: Analysis, fitted: Fit) -> pd.DataFrame:
    """A row per test item: whether it is determined, and what the readout predicts."""
    task = analysis.task
    found = {
        "item": [task.describe(item) for item in range(len(task.items))],
        "target": [task.answer(target) for target in task.targets],
        "determined": analysis.determined,
        "prediction": fitted.predictions.round(9) + 0.0,
    }
    if task.binary:
        found["predicted label"] = [task.answer(value) for value in fitted.predictions]
    return pd.DataFrame(found)[task.test]


def _roles(table: pd.DataFrame, name: str) -> tuple[str, str | None]:
    """The target column and the split column."""
    known = columns.named(table)
    target = find_column(known, "target", None, TARGET_NAMES, name)
    if target is None:
        raise InputError(
            f"{name} has no column named 'target'; its header reads {listed(known)}. Give it a "
            "column per component, a 'target' column, and a 'split' column of train and test."
        )
    return target, find_column(known, "split", None, SPLIT_NAMES, name)


def _targets(cells: pd.Series, name: str) -> tuple[Floats, tuple[str, str] | None]:
    """Two words, or two numbers that are plainly labels, become ±1. Other numbers stay numbers."""
    numbers, given = columns.as_numbers(cells), (cells != "").to_numpy()
    numeric = ~np.isnan(numbers) | ~given
    keys = numbers if numeric.all() else cells.to_numpy(dtype=str)
    distinct, first = np.unique(keys[given], return_index=True)
    named_as_labels = simplify(str(cells.name)) in ("label", "class")
    are_labels = not numeric.all() or named_as_labels or distinct.tolist() in ([0, 1], [-1, 1])
    if len(distinct) == 2 and are_labels:
        negative, positive = cells[given].iloc[first]
        return np.where(given, np.where(keys == distinct[1], 1.0, -1.0), np.nan), (
            negative,
            positive,
        )
    fix = "Targets are numbers with a decimal point, or else exactly two different labels."
    columns.require(numeric, cells, name, fix)
    return numbers, None


def _distinct_rows(items: Ints, targets: Floats, train: Bools, name: str) -> Ints:
    """The first row of each item. Its repeats must say the same."""
    _, first, item = np.unique(items, axis=0, return_index=True, return_inverse=True)
    original = first[item.ravel()]
    for agrees, fault in (
        (train == train[original], "put one item in both splits"),
        (
            np.isclose(targets, targets[original], rtol=1e-12, atol=0, equal_nan=True),
            "give one item two targets, which no readout can fit",
        ),
    ):
        if not agrees.all():
            row = int(agrees.argmin())
            raise UnfittableError(
                f"Data rows {original[row] + 1} and {row + 1} of {name} {fault}. Remove one, or "
                "add the component that tells them apart."
            )
    return np.sort(first)
