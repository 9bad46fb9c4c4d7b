"""The user's own representation: its saliences, and the failures that they predict."""

import re
from collections.abc import Sequence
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


def read_features(source: Path | bytes, name: str = "") -> pd.DataFrame:
    return read_table(source, name, expected=("component1", "component2", "source"))


def likely_components(table: pd.DataFrame) -> list[str]:
    """The columns that hold no number at all, or else those named like `component1` or `c1`."""
    candidates = likely_features(table, ())
    worded = [each for each in candidates if np.isnan(columns.as_numbers(table[each])).all()]
    named = [each for each in candidates if COMPONENT_NAME.fullmatch(simplify(each))]
    return named if set(worded) <= set(named) and len(named) <= columns.MAX_COMPONENTS else worded


def likely_features(table: pd.DataFrame, taken: Sequence[str]) -> list[str]:
    """The columns that are not `taken`, nor named as a target, a split, an id or a source."""
    reserved = {*columns.TARGET_NAMES, *columns.SPLIT_NAMES, "targets", "labels"}
    if "x" in map(simplify, table.columns):
        reserved.remove("y")  # a coordinate
    skipped = {*taken, *_sources(table)}
    others = [each for each in columns.named(table) if each not in skipped]
    return [c for c in others if simplify(c) not in reserved and not columns.is_identifier(c)]


def measure_table(
    table: pd.DataFrame, name: str, components: Sequence[str], features: Sequence[str]
) -> Geometry:
    """A row per input: its components, any `source` images it was made from, and its features."""
    if len(table) > MAX_INPUTS:
        raise InputError(f"{name} has {len(table):,} rows; the limit is {MAX_INPUTS:,}. Sample it.")
    items, _ = columns.encode(table, components, name)
    columns.require_present(table, features, name)
    if not features:
        raise InputError(f"{name} has no feature columns. Add a column of numbers per feature.")
    values = np.column_stack([columns.as_numbers(table[column]) for column in features])
    for column, numbers in zip(features, values.T, strict=True):
        fix = "Features are finite numbers with a decimal point; leave out any other column."
        columns.require(~np.isnan(numbers), table[column], name, fix)
    for column in _sources(table):
        columns.require(table[column] != "", table[column], name, "Name every input's source.")
    cells = table[_sources(table)].to_numpy(dtype=str)
    sources = np.unique(cells, return_inverse=True)[1].reshape(cells.shape)
    # Saliences ignore scale, and the squares of huge features would overflow.
    return salience.measure(values / (np.abs(values).max() or 1), items, sources)


def describe_columns(
    table: pd.DataFrame, components: Sequence[str], features: Sequence[str]
) -> str:
    used = {*components, *features, *_sources(table)}
    unused = [column for column in columns.named(table) if column not in used]
    shown = features if len(features) <= 20 else [*features[:10], "…", *features[-10:]]
    roles = {"Components": components, f"Features ({len(features):,})": shown}
    roles[f"Left out ({len(unused):,})"] = unused[:20]
    return " ".join(f"{role}: {', '.join(names)}." for role, names in roles.items() if names)


def example_table() -> pd.DataFrame:
    """Features built to have saliences 0.4 and 0.2, to show what a table should look like."""
    items = tasks.grid(3, 3)
    features = conjunctions.features(items, np.array([0.4, 0.2]))
    parts = {
        "colour": np.array(["red", "green", "blue"])[items[:, 0]],
        "shape": np.array(["circle", "square", "star"])[items[:, 1]],
    }
    return pd.DataFrame(parts | {f"f{i + 1}": column for i, column in enumerate(features.T)})


def forecasts(estimates: Sequence[float] | Floats) -> pd.DataFrame:
    """How a readout with these saliences does on the paper's tasks of as many components."""
    shares, rows = salience.nearest_valid(estimates), []
    if len(shares) == 2:
        for count, anchors in enumerate(("1 anchor", "2 anchors", "3 anchors"), start=1):
            slope = theory.predicted_slope(float(shares[0]), count)
            outcome = "generalises" if slope >= CLOSE_SLOPE else "shrinks"
            detail = f"unseen sums come out at {slope:.0%} of their size"
            rows.append((f"Addition, {anchors}", outcome, detail))
        rows.append(("Transitive ordering", *_outcome(tasks.ordering(), shares, "min-norm")))
        rows.append(("Transitive equivalence", *_outcome(tasks.equivalence(), shares, "min-norm")))
    if len(shares) == 3:
        rows = [(cd, *_outcome(tasks.context(cd), shares, "svm")) for cd in tasks.CONTEXT_TASKS]
    return pd.DataFrame(rows, columns=["task", "outcome", "detail"])


def _outcome(task: tasks.Task, shares: Floats, readout: str) -> tuple[str, str]:
    try:
        margin = float(fit(task, shares, readout).margins.min())
    except UnfittableError:
        return "cannot be fitted", "even the training items need more conjunctions"
    if margin == 0:
        return "ties", "unseen items are predicted as 0"
    return "generalises" if margin > 0 else "fails", f"the smallest test margin is {margin:+.3f}"


def _sources(table: pd.DataFrame) -> list[str]:
    return [column for column in table.columns if SOURCE_NAME.fullmatch(simplify(column))]
