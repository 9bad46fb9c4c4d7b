"""The user's own representation: its saliences, and the failures that they predict."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from saved_engine.data.headers import simplify
from saved_engine.data.tables import read_table
from saved_engine.errors import InputError
from saved_engine.labs.kernel import columns, conjunctions, salience, tasks, theory
from saved_engine.labs.kernel.readouts import UnfittableError, fit
from saved_engine.labs.kernel.salience import Geometry
from saved_engine.labs.kernel.tasks import Floats

MAX_INPUTS = 4000  # every pair of inputs is compared
CLOSE_SLOPE = 0.95
COMPONENT_NAME = re.compile(r"(component|c|z)\d*")
SOURCE_NAME = re.compile(r"source\d*")


@dataclass(frozen=True)
class Forecast:
    """How a linear readout on a representation would do on one of the paper's tasks."""

    task: str
    outcome: str  # "generalises", "shrinks", "fails", "ties" or "cannot be fitted"
    detail: str


def read_features(source: str | Path | bytes, name: str = "") -> pd.DataFrame:
    return read_table(source, name, expected=("component1", "component2", "source"))


def likely_components(table: pd.DataFrame) -> list[str]:
    """The columns that hold no number at all, or else those named like `component1` or `c1`."""
    candidates = feature_columns(table, ())
    worded = [each for each in candidates if np.isnan(columns.as_numbers(table[each])).all()]
    named = [each for each in candidates if COMPONENT_NAME.fullmatch(simplify(each))]
    return named if set(worded) <= set(named) and len(named) <= columns.MAX_COMPONENTS else worded


def feature_columns(table: pd.DataFrame, components: Sequence[str]) -> list[str]:
    others = (column for column in columns.named(table) if column not in components)
    features = (column for column in others if not _is_source(column) and simplify(column) != "id")
    return [column for column in features if not columns.numbers_the_rows(table[column])]


def measure_table(
    table: pd.DataFrame, name: str, components: Sequence[str] | None = None
) -> Geometry:
    """A row per input: its components, any `source` images it was made from, and its features."""
    if len(table) > MAX_INPUTS:
        raise InputError(f"{name} has {len(table):,} rows; the limit is {MAX_INPUTS:,}. Sample it.")
    components = likely_components(table) if components is None else components
    items, _ = columns.encode(table, components, name)
    names = feature_columns(table, components)
    if not names:
        raise InputError(f"{name} has no feature columns. Add a column of numbers per feature.")
    features = np.column_stack([columns.as_numbers(table[column]) for column in names])
    for column, values in zip(names, features.T, strict=True):
        fix = "Features are finite numbers with a decimal point; remove any other column."
        columns.require(~np.isnan(values), table[column], name, fix)
    origins = [column for column in table.columns if _is_source(column)]
    for column in origins:
        columns.require(table[column] != "", table[column], name, "Name every input's source.")
    cells = table[origins].to_numpy(dtype=str)
    sources = np.unique(cells, return_inverse=True)[1].reshape(cells.shape)
    # Saliences ignore scale, and the squares of huge features would overflow.
    return salience.measure(features / (np.abs(features).max() or 1), items, sources)


def example_table() -> pd.DataFrame:
    """Features built to have saliences 0.4 and 0.2, to show what a table should look like."""
    items = tasks.grid(3, 3)
    features = conjunctions.features(items, np.array([0.4, 0.2]))
    parts = {
        "colour": np.array(["red", "green", "blue"])[items[:, 0]],
        "shape": np.array(["circle", "square", "star"])[items[:, 1]],
    }
    return pd.DataFrame(parts | {f"f{i + 1}": column for i, column in enumerate(features.T)})


def forecasts(estimates: Sequence[float] | Floats) -> list[Forecast]:
    """The paper's tasks with this many components (two or three), under these saliences."""
    shares = salience.nearest_valid(estimates)
    if len(shares) == 2:
        return [
            *(_addition(float(shares[0]), n_anchors) for n_anchors in (1, 2, 3)),
            _labels("Transitive ordering", tasks.ordering(), shares, "min-norm"),
            _labels("Transitive equivalence", tasks.equivalence(), shares, "min-norm"),
        ]
    known = theory.CONTEXT_TASKS if len(shares) == 3 else {}
    return [_labels(name, tasks.context(k), shares, "svm") for name, k in known.items()]


def _is_source(column: str) -> bool:
    return bool(SOURCE_NAME.fullmatch(simplify(column)))


def _addition(single: float, n_anchors: int) -> Forecast:
    slope = theory.leak_slope(single, n_anchors)
    return Forecast(
        f"Addition, {n_anchors} anchor{'s' * (n_anchors > 1)}",
        "generalises" if slope >= CLOSE_SLOPE else "shrinks",
        f"unseen sums come out at {slope:.0%} of their size",
    )


def _labels(name: str, task: tasks.Task, shares: Floats, readout: str) -> Forecast:
    try:
        margin = float(fit(task, shares, readout).margins.min())
    except UnfittableError:
        return Forecast(name, "cannot be fitted", "even the training items need more conjunctions")
    if margin == 0:
        return Forecast(name, "ties", "unseen items are predicted as 0")
    outcome = "generalises" if margin > 0 else "fails"
    return Forecast(name, outcome, f"the smallest test margin is {margin:+.3f}")
