"""Compositional tasks: items, their targets, and which of them are trained on."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from saved_engine.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

MAX_VALUES = 31  # per component of a built-in task: 961 items still solve in a second or two
PAPER_VALUES = tuple(range(-4, 5))
CONTEXT_TASKS = {"CD-1": 1, "CD-2": 2, "CD-3": 3}  # the side of the held-out block

# For tasks on a grid: the target of (row, column), and some sets of training cells.
RULES: dict[str, Callable[[Ints, Ints], np.ndarray]] = {
    "row + column": np.add,
    "row × column": np.multiply,
    "the larger of the two": np.maximum,
    "is the row larger?": np.greater,
    "same parity?": lambda row, column: (row + column) % 2 == 0,
}
PATTERNS: dict[str, Callable[[int, int], bool]] = {
    "Corner": lambda row, column: min(row, column) == 0 and max(row, column) < 4,
    "Cross": lambda row, column: min(row, column) == 0,
    "Diagonal": lambda row, column: row == column,
    "Staircase": lambda row, column: column - row in (0, 1),
}


@dataclass(frozen=True, eq=False)
class Task:
    """Items made of components, split into training and test items."""

    items: Ints  # [item, component] index of the value that each component takes
    targets: Floats  # [item] a number, or ±1 for a label; NaN where a test target is unknown
    train: Bools  # [item]
    binary: bool  # only the sign of a prediction counts
    components: tuple[str, ...]  # [component] names
    values: tuple[tuple[str, ...], ...]  # [component][value] names
    labels: tuple[str, str] = ("-1", "+1")  # what a binary task calls its two classes

    @property
    def test(self) -> Bools:
        return ~self.train

    @property
    def scored(self) -> Bools:
        """The test items whose target is known."""
        return self.test & ~np.isnan(self.targets)

    def answer(self, value: float) -> str:
        """A target or a prediction, as the task would write it."""
        if np.isnan(value):
            return ""
        if self.binary:
            return self.labels[int(value > 0)] if value else "tie"
        return f"{value:.10g}"

    def describe(self, item: int, among: Sequence[int] | None = None) -> str:
        """Name an item, or its conjunction over the components `among`."""
        chosen = range(len(self.components)) if among is None else among
        return ", ".join(
            f"{self.components[c]} = {self.values[c][self.items[item, c]]}" for c in chosen
        )


def grid(*sizes: int) -> Ints:
    """Every combination of values, the last component varying fastest: [item, component]."""
    return np.indices(sizes, dtype=np.int64).reshape(len(sizes), -1).T


def addition(values: Sequence[int] = PAPER_VALUES, anchors: Sequence[int] = (0,)) -> Task:
    """Add two symbols' hidden values, having seen only the pairs that hold an anchor."""
    if not 2 <= len(values) <= MAX_VALUES:
        raise InputError(f"Addition needs 2 to {MAX_VALUES} values; got {len(values)}.")
    if not anchors or not set(anchors) <= set(values):
        raise InputError(
            f"The anchors {list(anchors)} must be one or more of the values "
            f"{min(values)} to {max(values)}."
        )
    if set(anchors) == set(values):
        raise InputError("Every value is an anchor, so nothing is left to test. Remove an anchor.")
    items = grid(len(values), len(values))
    pairs = np.asarray(values)[items]
    names = tuple(str(value) for value in values)
    train = np.logical_or(*np.isin(pairs, anchors).T)
    targets = pairs.sum(axis=1).astype(float)
    return Task(items, targets, train, False, ("first", "second"), (names, names))


def context(name: str) -> Task:
    """CD-k: the context says whether a or b decides; a k × k block is held out in both."""
    held_out = CONTEXT_TASKS[name]
    items = grid(2, 6, 6)
    cue, a, b = items.T
    targets = np.where(np.where(cue == 0, a, b) < 3, -1.0, 1.0)
    test = (a < held_out) & (b >= 3) & (b < 3 + held_out)
    six = tuple("012345")
    return Task(items, targets, ~test, True, ("context", "a", "b"), (("0", "1"), six, six))


def equivalence(sizes: Sequence[int] = (5, 5), anchors: int = 1) -> Task:
    """Same class or not, having seen only pairs that hold one of each class's first objects."""
    if len(sizes) < 2 or not 1 <= anchors < min(sizes) or sum(sizes) > MAX_VALUES:
        raise InputError(
            f"Equivalence needs two or more classes, at most {MAX_VALUES} objects, and in each "
            f"class an anchor and a non-anchor; got sizes {list(sizes)} with {anchors} anchors."
        )
    group = np.repeat(np.arange(len(sizes)), sizes)
    place = np.concatenate([np.arange(size) for size in sizes])
    items = grid(len(group), len(group))
    targets = np.where(group[items[:, 0]] == group[items[:, 1]], 1.0, -1.0)
    train = place[items].min(axis=1) < anchors
    names = tuple(f"{chr(ord('A') + g)}{p + 1}" for g, p in zip(group, place, strict=True))
    return Task(items, targets, train, True, ("first", "second"), (names, names))


def ordering(objects: int = 7) -> Task:
    """Does the first object come before the second, having seen only neighbours?"""
    if not 3 <= objects <= MAX_VALUES:
        raise InputError(f"Ordering needs 3 to {MAX_VALUES} objects; got {objects}.")
    items = grid(objects, objects)
    items = items[items[:, 0] != items[:, 1]]
    gap = items[:, 1] - items[:, 0]
    names = tuple(str(i) for i in range(objects))
    targets = np.sign(gap).astype(float)
    return Task(items, targets, np.abs(gap) == 1, True, ("first", "second"), (names, names))


def on_grid(rule: str, size: int, marked: Collection[tuple[int, int]]) -> Task:
    """A size × size task that trains on the `marked` (row, column) cells, counted from 0."""
    items = grid(size, size)
    answers = RULES[rule](*(items.T + 1))
    binary = answers.dtype == bool
    targets = np.where(answers, 1.0, -1.0) if binary else answers.astype(float)
    train = np.array([(row, column) in marked for row, column in items.tolist()])
    names = tuple(str(value + 1) for value in range(size))
    return Task(items, targets, train, binary, ("row", "column"), (names, names), ("no", "yes"))
