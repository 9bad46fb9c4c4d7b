"""A table's input columns, and how a model that was trained on them turns them into numbers.

In a `Dataset`, a row has one float32 for each column: its number, its date in days, or a hash of
its category. A gap among numbers or dates is NaN.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

NUMBER, DATE, CATEGORY = "number", "date", "category"
FIRST_DAY = pd.Timestamp("1899-12-30")  # as in spreadsheets, so a serial number is the same date
MOST_CATEGORIES = 50  # of a column; rarer ones get no input of their own
MOST_LEVELS = 10  # whole numbers with no more values than this are codes or counts
FITTED_ROWS = 20_000


@dataclass(frozen=True)
class Column:
    name: str
    type: str = NUMBER
    categories: tuple[str, ...] = ()  # "" is an empty cell. A model has a 0/1 input for each.
    # What a model knows beyond that:
    is_discrete: bool = False  # then the boundary search leaves it alone
    fill: float | None = None  # takes the place of a gap; None if the model cannot take gaps
    marks_gaps: bool = False  # a 0/1 input follows its value

    @property
    def width(self) -> int:
        """How many of the model's inputs it makes."""
        return len(self.categories) or 1 + self.marks_gaps

    def joined(self, other: "Column") -> "Column":
        return replace(self, categories=tuple(sorted({*self.categories, *other.categories})))

    def encoded(self, values: np.ndarray) -> np.ndarray:
        """[row, width]"""
        if self.type == CATEGORY:
            return values[:, None] == codes_of(self.categories)
        gaps = np.isnan(values)
        filled = values if self.fill is None else np.where(gaps, np.float32(self.fill), values)
        return np.column_stack([filled, gaps][: self.width])

    def readable(self, values: np.ndarray) -> pd.Series:
        """Words, dates as text, or numbers; "" for a gap."""
        cells = pd.Series(values)
        if self.type == CATEGORY:
            cells = cells.map(dict(zip(codes_of(self.categories), self.categories, strict=True)))
        elif self.type == DATE:
            cells = (FIRST_DAY + pd.to_timedelta(cells, "D")).dt.strftime("%Y-%m-%d")
        return cells.astype(object).fillna("")


Schema = tuple[Column, ...]


def codes_of(words: Iterable[str]) -> np.ndarray:
    """24 bits of a hash, which float32 holds exactly. So a row's key depends on no other row."""
    return np.array([zlib.crc32(word.encode()) >> 8 for word in words], np.float32)


def columns_of(model: Any) -> Schema:
    """Of a model or its record. One from an earlier release has only their names, if any."""
    return model.columns or tuple(Column(name) for name in model.features if name)


def with_discrete(columns: Schema, values: np.ndarray) -> Schema:
    """`values` is [row, column]."""
    sample = values[:: 1 + len(values) // FITTED_ROWS]
    levels = (np.unique(own[~np.isnan(own)]) for own in sample.T)
    few = (bool(len(own) <= MOST_LEVELS and (own == own.round()).all()) for own in levels)
    return tuple(
        replace(column, is_discrete=is_few or column.type == CATEGORY)
        for column, is_few in zip(columns, few, strict=True)
    )


def fitted(columns: Schema, values: np.ndarray) -> Schema:
    """With what scikit-learn's imputer and one-hot encoder learn from these training rows."""
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import OneHotEncoder

    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    medians = imputer.fit(values[:: 1 + len(values) // FITTED_ROWS]).statistics_.tolist()

    def learned(column: Column, own: np.ndarray, median: float) -> Column:
        if column.type != CATEGORY:
            return replace(column, fill=median, marks_gaps=bool(np.isnan(own).any()))
        encoder = OneHotEncoder(max_categories=MOST_CATEGORIES + 1)
        encoder.fit(column.readable(own).to_numpy()[:, None])
        (seen,), (rare,) = encoder.categories_, encoder.infrequent_categories_
        return replace(column, categories=tuple(np.setdiff1d(seen, [] if rare is None else rare)))

    return tuple(map(learned, with_discrete(columns, values), values.T, medians))


def encoded(columns: Schema, values: np.ndarray) -> np.ndarray:
    """[row, input] as a model with these columns takes them."""
    if all(one.width == 1 and not one.categories for one in columns) and np.isfinite(values).all():
        return values
    return np.hstack(list(map(Column.encoded, columns, values.T)), dtype=np.float32)


def fixed_inputs(columns: Schema) -> tuple[int, ...]:
    """The positions of a model's inputs that are not continuous."""
    fixed = [column.is_discrete or at > 0 for column in columns for at in range(column.width)]
    return tuple(np.flatnonzero(fixed).tolist())
