"""Cells as numbers, in the ways that spreadsheets and scripts write them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from saved_engine.errors import InputError

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?")
_DIGITS = r"([0-9][0-9.,]*|[.,][0-9]+)([eE][+-]?[0-9]+)?"
_NUMBER = rf"[+\-−]?{_DIGITS}|\({_DIGITS}\)|(?i:true|false)"
_PLAIN_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_THOUSANDS = r"[+(-]?[1-9][0-9]{0,2}(,[0-9]{3})+\)?"
SAMPLED_ROWS = 1000


def wordy_columns(table: pd.DataFrame) -> list[str]:
    """Those that are not mostly numbers: a few typing errors get named, and make no column text."""
    if table.empty:
        return []
    sample = table.head(SAMPLED_ROWS)
    cells = _cells(sample)
    given = _by_column(~cells.str.lower().isin(_MISSING), sample).sum(0)
    numbers = _by_column(cells.str.fullmatch(_NUMBER), sample).sum(0)
    return table.columns[(given > 0) & (numbers <= given / 2)].tolist()


def to_numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    """float32 [row, column], with NaN for missing cells. True is 1, and (1.2) is −1.2."""
    cells = _cells(table)
    plain = cells.str.replace("−", "-")
    plain = plain.str.replace(",", ".") if _has_decimal_commas(cells) else plain
    odd = ~plain.str.fullmatch(_PLAIN_NUMBER)
    others = plain[odd].str.lower().str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    others = others.replace({"true": "1", "false": "0"} | dict.fromkeys(_MISSING, "nan"))
    if len(wrong := others[~others.str.fullmatch(f"{_PLAIN_NUMBER}|nan")]):
        column, row = divmod(wrong.index[0], len(table))
        raise InputError(
            f"Data row {row + 1} of {name} has {cells[wrong.index[0]]!r} under "
            f"{table.columns[column]!r}. Write a plain number, as in 1234.5."
        )
    values = pa.array(plain.mask(odd, others)).cast(pa.float64()).to_pandas().astype(np.float32)
    return _by_column(values, table)


def list_columns(table: pd.DataFrame) -> list[str]:
    """Those whose cells are lists, as `[0.1, 0.2]`."""
    firsts = table.head(1).squeeze(axis=0)
    opening = [column for column, cell in firsts.items() if cell[:1] in ("[", "")]
    filled = {column: table[column][table[column] != ""].head(SAMPLED_ROWS) for column in opening}
    return [
        c for c, cells in filled.items() if len(cells) and cells.str.fullmatch(r"(?s)\[.*\]").all()
    ]


def spread(cells: pd.Series, name: str) -> pd.DataFrame:
    """A column of lists, as a column for each position."""
    lists = cells.str.strip("[] ").str.split(r"[,\s]+", regex=True)
    lengths = lists.str.len()[cells != ""]
    if lengths.min() != lengths.max():
        raise InputError(
            f"The lists under {cells.name!r} in {name} have {lengths.min()} to {lengths.max()} "
            "numbers. Give them one length, or leave them out with --ignore-columns."
        )
    table = pd.DataFrame(lists.tolist(), index=cells.index).fillna("").astype(cells.dtype)
    return table.rename(columns=lambda at: f"{cells.name}[{at}]")


def _cells(table: pd.DataFrame) -> pd.Series:
    """Column after column. One pass over them all is far quicker than one a column."""
    columns = pa.Table.from_pandas(table, preserve_index=False).columns
    return pa.concat_arrays([chunk for column in columns for chunk in column.chunks]).to_pandas()


def _by_column(values: pd.Series, table: pd.DataFrame) -> np.ndarray:
    """[row, column] from something of each of the table's `_cells`."""
    return values.to_numpy().reshape(table.shape, order="F")


def _has_decimal_commas(cells: pd.Series) -> bool:
    """Only if some comma cannot be a thousands separator, and no cell has a point."""
    if cells.str.contains(".", regex=False).any():
        return False
    return not cells[cells.str.contains(",", regex=False)].str.fullmatch(_THOUSANDS).all()
