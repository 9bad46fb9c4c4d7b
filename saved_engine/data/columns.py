"""A table of strings as sentences or as vectors."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from saved_engine.data.class_names import sorted_classes
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import LABEL_NAMES, TEXT_NAMES, find_column, listed, missing_column
from saved_engine.errors import InputError

IDENTIFIER = re.compile(r"id|idx|index|row|unnamed: \d+", re.IGNORECASE)
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?")
_NUMBER = r"[+\-−]?([0-9][0-9.,]*|[.,][0-9]+)([eE][+-]?[0-9]+)?"
_PLAIN_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+"


def from_table(
    table: pd.DataFrame,
    name: str,
    *,
    text_column: str | None,
    label_column: str | None,
    labelled: bool,
    group_column: str | None = None,
) -> Dataset:
    """Sentences if there is a text column; vectors if all beside the label are numbers."""
    columns = list(table.columns)
    candidates = [column for column in columns if column not in (text_column, group_column)]
    if label_column is None and not labelled:
        label = _optional_label(table, candidates, name)
    else:
        label = find_column(candidates, "label", label_column, LABEL_NAMES, name)
    if label is None and labelled:
        raise missing_column(columns, "label", name)
    labels = None if label is None else _labels(table[label], name)
    others = [column for column in columns if column not in (label, group_column)]
    text = find_column(others, "text", text_column, TEXT_NAMES, name)
    if text is None:
        inputs = [column for column in others if not IDENTIFIER.fullmatch(column)]
        wordy = _wordy_columns(table[inputs]) if inputs else []
        if inputs and not wordy:
            data = _vectors(table[inputs], labels, name, _others(table, [label, *inputs]))
            unused = {f"identifier column {c!r}": 1 for c in others if IDENTIFIER.fullmatch(c)}
            return replace(data, skipped=data.skipped | unused)
        if len(wordy) < len(inputs) / 2:
            raise InputError(
                f"{name} holds numbers, but words under {listed(wordy)}. Remove what is not a "
                "number to use the rows as vectors, or choose the text column."
            )
        # With no label found, the first row may be no header at all, and would be lost.
        if len(inputs) != 1 or label is None:
            raise missing_column(columns, "text", name)
        text = inputs[0]
    data = replace(
        Dataset.from_texts(table[text].tolist(), labels),
        name=name,
        columns=_others(table, [label, text]),
    )
    return _complete_rows(data, (table[text] != "").to_numpy(), "no text")


def keep_rows(data: Dataset, keep: np.ndarray, reason: str) -> Dataset:
    """The rows under a boolean mask, with the others counted as skipped for a reason."""
    if keep.all():
        return data
    skipped = Counter(data.skipped) + Counter({reason: int((~keep).sum())})
    return replace(data.subset(keep), skipped=dict(skipped))


def _others(table: pd.DataFrame, used: list[str | None]) -> pd.DataFrame | None:
    others = table.drop(columns=[column for column in used if column is not None])
    return others if len(others.columns) else None


def _complete_rows(data: Dataset, complete: np.ndarray, reason: str) -> Dataset:
    """A note under the table, such as "Total", must not be left behind as an empty class."""
    data = keep_rows(data, complete, reason)
    return replace(data, classes=sorted_classes(data.rows["label"]))


def _labels(cells: pd.Series, name: str) -> pd.Series:
    """One label a row. Whole numbers lose the ".0" that a column with gaps gives them."""
    if cells.str.fullmatch(r"\[.*,.*\]").any() and cells.str.fullmatch(r"(\[.*\])?").all():
        raise InputError(f"The labels in {name} are lists. Give each row a single class.")
    if cells.str.fullmatch(r"(-?[0-9]+([.,]0+)?)?").all():
        return cells.str.replace(r"[.,]0+$", "", regex=True)
    return cells


def _optional_label(table: pd.DataFrame, columns: list[str], name: str) -> str | None:
    """Where labels are not needed, a `y` of fractions is a coordinate and not one."""
    if "y" in columns and table["y"].str.contains(r"[0-9][.,][0-9]*[1-9]").any():
        columns = [column for column in columns if column != "y"]
    return find_column(columns, "label", None, LABEL_NAMES, name)


def _cells(table: pd.DataFrame) -> pd.Series:
    """Column after column. One pass over them all is far quicker than one a column."""
    columns = pa.Table.from_pandas(table, preserve_index=False).columns
    return pa.concat_arrays([chunk for column in columns for chunk in column.chunks]).to_pandas()


def _by_column(values: pd.Series, table: pd.DataFrame) -> np.ndarray:
    """[row, column] from something of each of the table's `_cells`."""
    return values.to_numpy().reshape(table.shape, order="F")


def _wordy_columns(table: pd.DataFrame) -> list[str]:
    """Those that are not mostly numbers: a few typing errors get named, and make no column text."""
    sample = table.head(1000)
    cells = _cells(sample)
    given = _by_column(~cells.str.lower().isin(_MISSING), sample).sum(0)
    numbers = _by_column(cells.str.fullmatch(_NUMBER), sample).sum(0)
    return table.columns[(given > 0) & (numbers <= given / 2)].tolist()


def _vectors(
    table: pd.DataFrame, labels: pd.Series | None, name: str, others: pd.DataFrame | None
) -> Dataset:
    cells = _cells(table)
    used = _by_column(cells != "", table).any(0)
    values = _by_column(_numbers(cells, table, name), table)[:, used]
    data = Dataset.from_arrays(np.where(np.isnan(values), 0, values), labels)
    data = replace(data, name=name, features=tuple(table.columns[used]), columns=others)
    return _complete_rows(data, np.isnan(values).sum(axis=1) == 0, "missing value")


def _has_decimal_commas(cells: pd.Series) -> bool:
    """Only if some comma cannot be a thousands separator, and no cell has a point."""
    if cells.str.contains(".", regex=False).any():
        return False
    return not cells[cells.str.contains(",", regex=False)].str.fullmatch(_THOUSANDS).all()


def _numbers(cells: pd.Series, table: pd.DataFrame, name: str) -> pd.Series:
    """The values of the table's `_cells`, with NaN for the missing ones."""
    plain = cells.str.replace("−", "-")
    plain = plain.str.replace(",", ".") if _has_decimal_commas(cells) else plain
    valid = plain.str.fullmatch(_PLAIN_NUMBER)
    others = cells[~valid]
    if len(wrong := others[~others.str.lower().isin(_MISSING)]):
        column, row = divmod(wrong.index[0], len(table))
        raise InputError(
            f"Data row {row + 1} of {name} has {wrong.iloc[0]!r} under {table.columns[column]!r}. "
            "Write a plain number, as in 1234.5."
        )
    return pa.array(plain.where(valid, "nan")).cast(pa.float64()).to_pandas().astype(np.float32)
