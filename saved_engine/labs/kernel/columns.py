"""Columns of a user's table, as components and as numbers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from saved_engine.data.class_names import sorted_classes
from saved_engine.data.columns import IDENTIFIER
from saved_engine.data.headers import listed
from saved_engine.errors import InputError
from saved_engine.labs.kernel.tasks import Floats, Ints

MAX_COMPONENTS = 5  # an item has 2^C - 1 conjunctions
TARGET_NAMES = ("target", "y", "label", "class")
SPLIT_NAMES = ("split", "train", "training", "set")


def named(table: pd.DataFrame) -> list[str]:
    """The columns with a heading. One without is the row number that a script saved."""
    return [column for column in table.columns if not column.startswith("Unnamed: ")]


def is_identifier(column: str) -> bool:
    return bool(IDENTIFIER.fullmatch(column.strip()))


def require_present(table: pd.DataFrame, wanted: Sequence[str], name: str) -> None:
    if missing := [column for column in wanted if column not in table.columns]:
        raise InputError(
            f"{name} has no column {listed(missing)}. Its columns are {listed(named(table))}."
        )


def encode(
    table: pd.DataFrame, components: Sequence[str], name: str
) -> tuple[Ints, tuple[tuple[str, ...], ...]]:
    """Items [row, component] and each component's value names."""
    require_present(table, components, name)
    if not 2 <= len(set(components)) == len(components) <= MAX_COMPONENTS:
        raise InputError(
            f"Items need 2 to {MAX_COMPONENTS} different component columns, and {name} gives "
            f"{listed(components) or 'none'}. Choose the columns that say what an item is made of."
        )
    for column in components:
        require(table[column] != "", table[column], name, "Give every item all its components.")
    values = tuple(sorted_classes(table[column]) for column in components)
    codes = [
        pd.Index(known).get_indexer(pd.Index(table[column]))
        for column, known in zip(components, values, strict=True)
    ]
    return np.column_stack(codes).astype(np.int64), values


def as_numbers(cells: pd.Series) -> Floats:
    """The cells as numbers, with NaN for all that are not finite numbers."""
    parsed = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(parsed), parsed, np.nan)


def require(good: pd.Series | np.ndarray, cells: pd.Series, name: str, fix: str) -> None:
    """Name the first cell of a column that is not `good`."""
    if not good.all():
        row = int(np.argmin(good))
        cell = cells.iloc[row]
        found = f"is {listed([cell])}" if cell else "is empty"
        raise InputError(f"In data row {row + 1} of {name}, {cells.name!r} {found}. {fix}")
