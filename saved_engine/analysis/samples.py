"""The inputs that a verdict rests on, as tables."""

from typing import Any

import numpy as np
import pandas as pd

from saved_engine.data.dataset import PATH, Dataset
from saved_engine.errors import InputError
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.run import StoredRun

MARGIN_BINS = 24


def between(evidence: Evidence, pair: tuple[int, int]) -> np.ndarray:
    """[input] whether the two classes compete for it, or it flips from one to the other."""
    return np.isin(evidence.rivals, pair).sum(1) == 2


def chosen(
    run: StoredRun, *, pair: tuple[int, int] | None = None, flips: bool = False, search: str = ""
) -> Evidence:
    """The judged inputs, the surest flips first."""
    evidence = run.judged
    if pair:
        evidence = evidence[between(evidence, pair)]
    if search:
        texts = run.data.rows["text"].iloc[evidence.rows]
        evidence = evidence[texts.str.contains(search, case=False, regex=False).to_numpy()]
    if flips:
        evidence = evidence[evidence.differs]
    return evidence[
        np.lexsort((np.where(evidence.differs, -1, 1) * evidence.margins, ~evidence.differs))
    ]


def find(run: StoredRun, row: int) -> tuple[Evidence, bool] | None:
    """The evidence on one row of the data, and whether it is of a point generated from that row."""
    if run.contract.judged_on == "stress" and row in run.stress.rows:
        return run.stress[run.stress.rows == row], True
    if row in run.evidence.rows:
        return run.evidence[run.evidence.rows == row], False
    return None


def table(run: StoredRun, evidence: Evidence) -> pd.DataFrame:
    names, rows = np.array(run.classes, dtype=object), run.data.rows.iloc[evidence.rows]
    unnamed = "row " + rows["row"].astype(str)
    known = pd.DataFrame(
        {
            "input": rows["text"].where(rows["text"] != "", unnamed).to_numpy(),
            "label": names[evidence.labels],
            "reference": names[evidence.reference],
            "runner-up": names[evidence.runner_up],
            "components": names[evidence.decomposed],
            "margin": evidence.margins,
            "differs": evidence.differs,
        },
        index=pd.Index(evidence.rows, name="position"),
    )
    return _with_user_columns(known, run)


def flips(run: StoredRun) -> pd.DataFrame:
    """The judged inputs on which the two disagree, the surest flips first."""
    evidence = chosen(run, flips=True)
    rows, names = run.data.rows.iloc[evidence.rows], np.array(run.classes, dtype=object)
    inputs: Any = rows["text"].to_numpy()
    if isinstance(run.data.items, np.ndarray):
        inputs = list(run.data.readable(evidence.rows))
    known = {
        "row": rows["row"].to_numpy(),
        "reference": names[evidence.reference],
        "decomposed": names[evidence.decomposed],
        "margin": evidence.margins,
        "label": rows["label"].to_numpy(),
        "input": inputs,
    }
    return _with_user_columns(pd.DataFrame(known, evidence.rows), run).reset_index(drop=True)


def position_of(run: StoredRun, row: int) -> int:
    """Where the data holds its source's `row`. Of two sources, the held-out one is meant."""
    found = np.flatnonzero(run.data.rows["row"].to_numpy() == row)
    if not len(found):
        raise InputError(
            f"{run.record.data_name} has no row {row} in this run. "
            "Rows count from 0, as in `flips()`."
        )
    return int(found[-1])


def _with_user_columns(table: pd.DataFrame, run: StoredRun) -> pd.DataFrame:
    """`table` is indexed by position in the data."""
    if run.data.columns is None:
        return table
    return table.join(run.data.columns.rename(columns={name: f"{name} (yours)" for name in table}))


def pair_counts(run: StoredRun) -> pd.DataFrame:
    """Judged inputs and flips for each pair of classes that compete, the most flips first."""
    evidence = run.judged
    first, second = np.sort(evidence.rivals).T
    frame = pd.DataFrame({"first": first, "second": second, "flips": evidence.differs})
    counts = frame.groupby(["first", "second"])["flips"].agg(inputs="size", flips="sum")
    return counts.reset_index().sort_values(["flips", "inputs"], ascending=False, ignore_index=True)


def by_margin(evidence: Evidence, delta: float) -> pd.DataFrame:
    """Disagreement in bands of margin that hold few inputs near zero and many far from it."""
    order = np.argsort(evidence.margins, kind="stable")
    edges = np.linspace(0, 1, MARGIN_BINS + 1)[1:-1] ** 2
    least = 25
    cuts = np.unique((edges * len(order) // least * least).astype(int))
    rows = []
    for band in filter(len, np.split(order, cuts)):
        flips = int(evidence.differs[band].sum())
        low, high = evidence[band].rate.bounds(delta / 2)
        rows.append((np.median(evidence.margins[band]), flips / len(band), low, high, len(band)))
    return pd.DataFrame(rows, columns=["margin", "disagreement", "low", "high", "inputs"])


def other_columns(data: Dataset) -> pd.DataFrame:
    """With the images' paths, if it has them."""
    columns = data.rows[[]] if data.columns is None else data.columns
    return columns.assign(**{PATH: data.rows["text"]}) if data.has_paths else columns
