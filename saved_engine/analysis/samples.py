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
    run: StoredRun,
    *,
    pair: tuple[int, int] | None = None,
    flips: bool = False,
    search: str = "",
    everywhere: bool = False,
) -> Evidence:
    """The judged inputs, or `everywhere` those of any margin. The surest flips come first."""
    evidence = run.judged
    if everywhere:
        evidence = run.stress if run.contract.judged_on == "stress" else run.evidence
    if pair:
        evidence = evidence[between(evidence, pair)]
    if search:
        texts = run.data.rows["text"].iloc[evidence.rows]
        evidence = evidence[texts.str.contains(search, case=False, regex=False).to_numpy()]
    if flips:
        evidence = evidence[evidence.differs]
    margins = np.where(evidence.differs, -1, 1) * evidence.margins
    return evidence[np.lexsort((margins, ~evidence.differs))]


def find(run: StoredRun, row: int) -> Evidence:
    """On that position in the data, or the point generated from it. Empty if it has none."""
    evidence = run.stress if is_generated(run, row) else run.evidence
    return evidence[evidence.rows == row]


def is_generated(run: StoredRun, row: int) -> bool:
    """Whether that position in the data stands for the point that was generated from it."""
    return run.contract.judged_on == "stress" and row in run.stress.rows


def who_is_right(classes: list[str], one: Evidence) -> str:
    """Of one input; nothing if it has no label."""
    if (label := one.labels[0]) < 0:
        return ""
    right = ["neither is", "the reference is", "the components are", "both are"]
    who = right[int(one.reference[0] == label) + 2 * int(one.decomposed[0] == label)]
    return f"Its label is {classes[label]}, so {who} right."


def table(run: StoredRun, evidence: Evidence) -> pd.DataFrame:
    """Indexed by position in the data, and with its other columns."""
    names, rows = np.array(run.classes, dtype=object), run.data.rows.iloc[evidence.rows]
    known = {
        "row": rows["row"].to_numpy(),
        "input": list(rows["text"] if run.kind.is_drawn else map(run.data.shown, evidence.rows)),
        "label": rows["label"].to_numpy(),
        "reference": names[evidence.reference],
        "runner-up": names[evidence.runner_up],
        "components": names[evidence.decomposed],
        "margin": evidence.margins,
        "differs": evidence.differs,
    }
    found = pd.DataFrame(known, pd.Index(evidence.rows, name="position"))
    if run.data.columns is None:
        return found
    yours = {name: f"{name} (yours)" for name in (*known, "decomposed")}
    return found.join(run.data.columns.rename(columns=yours))


def illustrated(run: StoredRun, evidence: Evidence) -> list[dict[str, Any]]:
    """The rows of `table`, each with its `picture` if inputs are drawn."""
    pictures = [run.data.shown(row, 56) if run.kind.is_drawn else None for row in evidence.rows]
    return table(run, evidence).assign(picture=pictures).to_dict("records")


def worst_class(run: StoredRun) -> int:
    """The one that loses the most judged inputs."""
    return int(np.bincount(run.judged.reference[run.judged.differs], minlength=1).argmax())


def flips(run: StoredRun, everywhere: bool = False) -> pd.DataFrame:
    """The inputs on which the two disagree, the surest flips first."""
    found = table(run, chosen(run, flips=True, everywhere=everywhere))
    if isinstance(run.data.items, np.ndarray):
        found["input"] = list(run.data.readable(found.index.to_numpy()))
    found = found.drop(columns=["runner-up", "differs"]).reset_index(drop=True)
    return found.rename(columns={"components": "decomposed"})


def position_of(run: StoredRun, row: int) -> int:
    """Where the data holds its source's `row`. Of two sources, the held-out one is meant."""
    found = np.flatnonzero(run.data.rows["row"].to_numpy() == row)
    if not len(found):
        raise InputError(f"{run.record.data_name} has no row {row} in this run. Rows count from 0.")
    return int(found[-1])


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
