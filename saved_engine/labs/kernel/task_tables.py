"""A task as a table: a row per item, with its components, its target and its split."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from saved_engine.data.headers import find_column, listed, simplify
from saved_engine.data.tables import read_table
from saved_engine.errors import InputError
from saved_engine.labs.kernel import columns
from saved_engine.labs.kernel.columns import SPLIT_NAMES, TARGET_NAMES
from saved_engine.labs.kernel.tasks import Bools, Floats, Ints, Task

MAX_ITEMS = 1000
TRAINING_WORDS = ("train", "training", "yes", "true", "1")
TEST_WORDS = ("test", "testing", "no", "false", "0")


def read_items(source: Path | bytes, name: str = "") -> pd.DataFrame:
    return read_table(source, name, expected=TARGET_NAMES + SPLIT_NAMES)


def likely_components(table: pd.DataFrame, name: str) -> list[str]:
    """Every column but the target, the split, and any that merely numbers the rows."""
    others = [each for each in columns.named(table) if each not in _target_and_split(table, name)]
    repeating = [each for each in others if not table[each].is_unique]
    if len(repeating) >= 2:
        return repeating
    return [each for each in others if each in repeating or not columns.is_identifier(each)]


def to_task(table: pd.DataFrame, name: str, components: Sequence[str] | None = None) -> Task:
    """Without a split column, the rows without a target are the test items."""
    target, split = _target_and_split(table, name)
    if len(table) > MAX_ITEMS:
        raise InputError(f"{name} has {len(table):,} items; the limit is {MAX_ITEMS:,}. Use fewer.")
    components = tuple(likely_components(table, name) if components is None else components)
    items, values = columns.encode(table, components, name)
    targets, labels = _targets(table[target], name)
    train = ~np.isnan(targets)
    if split:
        words = table[split].str.casefold()
        understood = words.isin(TRAINING_WORDS + TEST_WORDS)
        columns.require(understood, table[split], name, "Write train or test.")
        train = words.isin(TRAINING_WORDS).to_numpy()
        columns.require(~train | ~np.isnan(targets), table[target], name, "Training needs it.")
    rows = _distinct_rows(items, targets, train, name)
    binary, labels = bool(labels), labels or Task.labels
    return Task(items[rows], targets[rows], train[rows], binary, components, values, labels)


def from_task(task: Task) -> pd.DataFrame:
    cells = [np.take(values, task.items[:, c]) for c, values in enumerate(task.values)]
    return pd.DataFrame(dict(zip(task.components, cells, strict=True))).assign(
        target=list(map(task.answer, task.targets)), split=np.where(task.train, "train", "test")
    )


def _target_and_split(table: pd.DataFrame, name: str) -> tuple[str, str | None]:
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
        signs = np.where(keys == distinct[1], 1.0, -1.0)
        return np.where(given, signs, np.nan), tuple(cells[given].iloc[first])
    fix = "Targets are numbers with a decimal point, or else exactly two different labels."
    columns.require(numeric, cells, name, fix)
    return numbers, None


def _distinct_rows(items: Ints, targets: Floats, train: Bools, name: str) -> Ints:
    """The first row of each item. Its repeats must have the same split and target."""
    _, first, item = np.unique(items, axis=0, return_index=True, return_inverse=True)
    original = first[item.ravel()]
    same_target = np.isclose(targets, targets[original], rtol=1e-12, atol=0, equal_nan=True)
    for row in np.flatnonzero((train != train[original]) | ~same_target):
        fault = "two targets" if train[row] == train[original[row]] else "both splits"
        raise InputError(
            f"Data rows {original[row] + 1} and {row + 1} of {name} give one item {fault}. Remove "
            "one, or add the component that tells them apart."
        )
    return np.sort(first)
