"""A table of strings as sentences or as vectors."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from saved_engine.data.class_names import MULTI_LABEL, sorted_classes
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import (
    KNOWN_NAMES,
    LABEL_NAMES,
    PAIR_NAMES,
    TEXT_NAMES,
    find_column,
    listed,
    missing_column,
    simplify,
)
from saved_engine.data.numbers import list_columns, spread, to_numbers, wordy_columns
from saved_engine.data.skipping import MISSING_VALUE, NO_TEXT
from saved_engine.errors import InputError

PAIR_MARK = "|||"  # stands between the two sentences of a pair
IDENTIFIER = re.compile(r"(?i:idx|index|row|unnamed: \d+|(.*[\s_.-])?(id|uuid))|.*[a-z](Id|ID)")
# These name an identifier only if its values count the rows: NO is also a gas.
COUNTER = re.compile(r"(.*[\s_.-])?(no|nr|num|number|#)\.?|rownumber|s\.?no|serial", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnChoice:
    """What the user has said about a table's columns. The rest is found by name."""

    text: str | None = None  # or two names with a comma between them
    label: str | None = None
    group: str | None = None
    only: Sequence[str] = ()
    ignored: Sequence[str] = ()
    labelled: bool = True

    @property
    def expected(self) -> tuple[str, ...]:
        """Names that help to find the header."""
        named = (self.label, self.group, *(self.text or "").split(","), *self.only, *self.ignored)
        return (*KNOWN_NAMES, *filter(None, named))

    def label_in(self, table: pd.DataFrame, name: str) -> str | None:
        taken = (self.text, self.group, *self.only, *self.ignored)
        columns = [column for column in table.columns if column not in taken]
        # Where labels are not needed, a `y` of fractions is a coordinate and not one.
        optional_y = "y" in columns and not (self.labelled or self.label)
        if optional_y and table["y"].str.contains(r"[0-9][.,][0-9]*[1-9]").any():
            columns.remove("y")
        label = find_column(columns, "label", self.label, LABEL_NAMES, name)
        if label is None and self.labelled:
            raise missing_column(list(table.columns), "label", name)
        return label


def from_table(table: pd.DataFrame, name: str, choice: ColumnChoice) -> Dataset:
    """Sentences if there is a text column; vectors if all beside the label are numbers."""
    label = choice.label_in(table, name)
    labels = None if label is None else labels_of(table[label], name)
    others = [column for column in table.columns if column not in (label, choice.group)]
    only, ignored = (
        [str(find_column(others, "column", column, (), name)) for column in chosen]
        for chosen in (choice.only, choice.ignored)
    )
    others = only or [column for column in others if column not in ignored]
    identifiers = [] if only else [column for column in others if _identifies(table[column])]
    inputs = [column for column in others if column not in identifiers]
    if texts := _named_texts(table, others, inputs, choice.text, name):
        return _sentences(table, texts, label, labels, name)
    lists = list_columns(table[inputs])
    wordy = wordy_columns(table[[column for column in inputs if column not in lists]])
    unused = [c for c in lists if table[c].head(100).str.contains(r"[\"'{]").any()]
    if len(wordy) < len(inputs):
        unused += [column for column in wordy if _is_mostly_empty(table[column])]
    inputs, wordy = ([c for c in some if c not in unused] for some in (inputs, wordy))
    if inputs and not wordy:
        data = _vectors(table, inputs, lists, label, labels, name)
        notes = [f"The identifier column {column!r} is left out." for column in identifiers]
        notes += [f"The column {column!r} holds no numbers, and is left out." for column in unused]
        return replace(data, notes=(*data.notes, *notes))
    if len(wordy) < len(inputs) / 2:
        raise InputError(
            f"{name} holds numbers, but words under {listed(wordy)}. Leave those out with "
            "--ignore-columns to use the rows as vectors, or choose the text column."
        )
    # With no label found, the first row may be no header at all, and would be lost.
    if len(inputs) != 1 or label is None:
        raise missing_column(list(table.columns), "text", name)
    return _sentences(table, inputs, label, labels, name)


def _named_texts(
    table: pd.DataFrame, columns: list[str], inputs: list[str], chosen: str | None, name: str
) -> list[str]:
    """The text column, or the two of a pair, that the user or their names point to."""
    if chosen:
        parts = [chosen] if chosen in columns else chosen.split(",", 1)
        return [str(find_column(columns, "text", part.strip(), (), name)) for part in parts]
    by_name = {simplify(column): column for column in columns}
    for pair in PAIR_NAMES:
        if by_name.keys() >= set(pair):
            return [by_name[part] for part in pair]
    named = [column for column in inputs if simplify(column) in TEXT_NAMES]
    words = [c for c in wordy_columns(table[named]) if not _is_mostly_empty(table[c])]
    if not words and len(inputs) > 1 and set(wordy_columns(table[inputs])) <= set(named):
        return []  # a table of numbers, with a `body` that is one or a `comment` on a few rows
    text = find_column(words or columns, "text", None, TEXT_NAMES, name)
    return [text] if text else []


def _sentences(
    table: pd.DataFrame, texts: list[str], label: str | None, labels: pd.Series | None, name: str
) -> Dataset:
    joined = table[texts[0]]
    if len(texts) == 2:
        joined = joined.str.replace(PAIR_MARK, "| | |") + f" {PAIR_MARK} " + table[texts[1]]
    data = replace(
        Dataset.from_texts(joined.tolist(), labels),
        name=name,
        columns=other_columns(table, [label, *texts, *list_columns(table)]),
        notes=_columns_note(table, texts, label),
    )
    return _complete_rows(data, (table[texts] != "").all(axis=1).to_numpy(), NO_TEXT)


def _vectors(
    table: pd.DataFrame,
    inputs: list[str],
    lists: list[str],
    label: str | None,
    labels: pd.Series | None,
    name: str,
) -> Dataset:
    cells = table[[column for column in inputs if column not in lists]]
    cells = pd.concat([cells, *(spread(table[c], name) for c in lists if c in inputs)], axis=1)
    values = to_numbers(cells, name)
    used = ~np.isnan(values).all(axis=0)
    values = values[:, used]
    data = replace(
        Dataset.from_arrays(np.where(np.isnan(values), 0, values), labels),
        name=name,
        features=tuple(cells.columns[used]),
        columns=other_columns(table, [label, *inputs, *lists]),
        notes=_columns_note(table, inputs, label),
    )
    return _complete_rows(data, ~np.isnan(values).any(axis=1), MISSING_VALUE)


def _columns_note(table: pd.DataFrame, inputs: list[str], label: str | None) -> tuple[str, ...]:
    """Only where there was anything to choose."""
    if len(table.columns) <= 2:
        return ()
    labels = f" The label is {label!r}." if label else ""
    return (f"The input is read from {listed(inputs)}.{labels}",)


def keep_rows(data: Dataset, keep: np.ndarray, reason: str) -> Dataset:
    """The rows under a boolean mask, with the others counted as skipped for a reason."""
    if keep.all():
        return data
    skipped = Counter(data.skipped) + Counter({reason: int((~keep).sum())})
    return replace(data.subset(keep), skipped=dict(skipped))


def other_columns(table: pd.DataFrame, used: list[str | None]) -> pd.DataFrame | None:
    others = table.drop(columns=[column for column in used if column is not None])
    return others if len(others.columns) else None


def labels_of(cells: pd.Series, name: str) -> pd.Series:
    """One label a row. Whole numbers lose the ".0" that a column with gaps gives them."""
    if (
        cells.str.fullmatch(r"(\[.*\])?").all()
        and cells.str.fullmatch(r"\[.*\w[, ].*\]|\[.*,.*\]").any()
    ):
        raise InputError(MULTI_LABEL.format(name))
    if cells.str.fullmatch(r"(-?[0-9]+([.,]0+)?)?").all():
        return cells.str.replace(r"[.,]0+$", "", regex=True)
    return cells


def _identifies(cells: pd.Series) -> bool:
    if IDENTIFIER.fullmatch(str(cells.name)):
        return True
    counts = COUNTER.fullmatch(str(cells.name)) and cells.str.fullmatch(r"[0-9]*").all()
    return bool(counts and cells[cells != ""].is_unique)


def _is_mostly_empty(cells: pd.Series) -> bool:
    return bool((cells == "").mean() > 0.5)


def _complete_rows(data: Dataset, complete: np.ndarray, reason: str) -> Dataset:
    """A note under the table, such as "Total", must not be left behind as an empty class."""
    data = keep_rows(data, complete, reason)
    return replace(data, classes=sorted_classes(data.rows["label"]))
