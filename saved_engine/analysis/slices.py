"""Disagreement among the judged inputs, by class, pair, length or any column of the user's."""

from typing import cast

import numpy as np
import pandas as pd

from saved_engine.data.headers import listed
from saved_engine.errors import InputError
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.run import StoredRun

BY_CLASS, BY_PAIR, BY_LENGTH = "The reference's class", "Competing pair", "Length in words"
BINS, MOST_VALUES = 5, 20


def ways(run: StoredRun) -> list[str]:
    own = [BY_CLASS, BY_PAIR, BY_LENGTH] if run.data.kind.has_tokens else [BY_CLASS, BY_PAIR]
    others = [] if run.data.columns is None else list(run.data.columns)
    return list(dict.fromkeys([*own, *others, *run.data.features]))


def disagreement_by(run: StoredRun, way: str) -> pd.DataFrame:
    """A row for each of the commonest values, with an exact interval that is wrong with risk δ."""
    if way not in ways(run):
        raise InputError(f"There is no column '{way}'. Use one of: {listed(ways(run))}.")
    evidence = run.judged
    values = _values(run, evidence, way)
    counts = (
        pd.Series(evidence.differs).groupby(values, observed=True).agg(inputs="size", flips="sum")
    )
    counts = counts[counts["inputs"].rank(method="first", ascending=False) <= MOST_VALUES]
    ends = [
        evidence[(values == value).to_numpy()].rate.bounds(run.contract.delta / 2)
        for value in counts.index
    ]
    low, high = np.reshape(ends, (-1, 2)).T
    table = counts.assign(disagreement=counts["flips"] / counts["inputs"], low=low, high=high)
    return table.rename(index=str).rename_axis(way)


def members(run: StoredRun, way: str) -> dict[str, np.ndarray]:
    """Each value → the judged inputs that have it, as positions in the data."""
    groups = pd.Series(run.judged.rows).groupby(_values(run, run.judged, way), observed=True)
    return {str(value): rows.to_numpy() for value, rows in groups}


def _values(run: StoredRun, evidence: Evidence, way: str) -> pd.Series:
    """[input] Numbers of many values are put into bins of equal count."""
    data, names = run.data, np.array(run.classes, dtype=object)
    if way == BY_CLASS:
        return pd.Series(names[evidence.reference])
    if way == BY_PAIR:
        first, second = names[np.sort(evidence.rivals).T]
        return pd.Series(first + " and " + second)
    if way == BY_LENGTH:
        cells = data.rows["text"].iloc[evidence.rows].str.split().str.len()
    elif way in data.features:
        cells = pd.Series(data.readable(evidence.rows)[:, data.features.index(way)])
    else:
        cells = cast(pd.DataFrame, data.columns)[way].iloc[evidence.rows]
    cells = cells.reset_index(drop=True)
    numbers = pd.to_numeric(cells, errors="coerce")
    if numbers.nunique() <= 2 * BINS or (numbers.isna() & (cells != "")).any():
        return cells.replace("", "(empty)")
    bins = pd.qcut(numbers, BINS, duplicates="drop").cat.rename_categories(str)
    return bins.cat.add_categories("(empty)").fillna("(empty)")
