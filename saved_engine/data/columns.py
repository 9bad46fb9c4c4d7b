"""The role of each column of a table, and its rows as sentences or as vectors."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from saved_engine.data import headers
from saved_engine.data.cells import EMPTY, LISTS, WORDS, as_text, is_filled, read_values, type_of
from saved_engine.data.class_names import MULTI_LABEL, sorted_classes
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import LABEL_NAMES, TEXT_NAMES, find_column, listed, simplify
from saved_engine.data.options import Reading
from saved_engine.data.schema import CATEGORY, NUMBER, Schema
from saved_engine.data.skipping import MISSING_VALUE, NO_LABEL, NO_TEXT, UNREAD
from saved_engine.data.tables import all_text
from saved_engine.errors import InputError

TEXT = "text"  # the type of a column of sentences
PAIR_MARK = "|||"  # stands between the two sentences of a pair
IDENTIFIER = re.compile(r"(?i:idx|index|row|unnamed: \d+|(.*[\s_.-])?(id|uuid))|.*[a-z](Id|ID)")
# These name an identifier only if its values count the rows: NO is also a gas.
COUNTER = re.compile(r"(.*[\s_.-])?(no|nr|num|number|#)\.?|rownumber|s\.?no|serial", re.IGNORECASE)
SURE_NAMES = 3  # so many of the first names for a text or a label leave no doubt
SENTENCE_WORDS, FEW_VALUES = 6, 20


def from_table(table: pd.DataFrame, name: str, reading: Reading) -> Dataset:
    """`table` is as `tidied` leaves it."""
    label, rows, labels = label_column(table, name, reading), len(table), None
    if label:
        labels = labels_of(table[label], name)
        if reading.labelled and not (labels == "").all():  # a row of totals or of units has none
            table, labels = table[labels != ""], labels[labels != ""]
    others = [column for column in table if column not in (label, reading.group_column)]
    types = _known(others, reading.known, name) or _inputs(table, others, name, reading)
    notes = [f"The input is read from {listed([*types])}."]
    notes += [f"The label is {label!r}."] if label else []
    if TEXT in types.values():
        first, *second = (as_text(table[column]) for column in types)
        texts = first
        if second:
            texts = first.str.replace(PAIR_MARK, "| | |") + f" {PAIR_MARK} " + second[0]
        data, reason = Dataset.from_texts(texts.tolist(), labels), NO_TEXT
        has_input = np.all([column != "" for column in (first, *second)], axis=0)
    else:
        values, schema = read_values(table, types, name, reading)
        data, reason = Dataset.from_vectors(values, labels, schema), MISSING_VALUE
        has_input = np.any([is_filled(table[column]) for column in types], axis=0)
        if unused := [column for column in others if column not in types]:
            notes.append(f"These columns are left out: {listed(unused)}.")
    data = replace(
        data.skipping({UNREAD: table.attrs["unread"], NO_LABEL: rows - len(table)}),
        name=name,
        rows=data.rows.assign(row=table.index),
        columns=other_columns(table, [label, *types]),
        notes=(*table.attrs["notes"], *notes * (len(table.columns) > 2)),
    ).only(has_input, reason)
    return replace(data, classes=sorted_classes(data.rows["label"]))


def label_column(table: pd.DataFrame, name: str, reading: Reading) -> str | None:
    """Names such as `class` and `y` also serve for inputs, so they count only without a rival."""
    if reading.label_column:
        return find_column(list(table), "label", reading.label_column, (), name)
    taken, names = set(map(simplify, reading.named)), {simplify(one): one for one in table}
    y = as_text(table[names["y"]]) if "y" in names else None
    if y is not None and ("z" in names or y.str.contains(r"[.,]\d*[1-9]").any()):
        taken.add("y")  # a coordinate
    columns = [column for column in table if simplify(column) not in taken]
    label = find_column(columns, "label", None, LABEL_NAMES, name)
    if label is None and reading.labelled:
        raise headers.missing_column(list(table), "label", name)
    if label and reading.labelled and simplify(label) not in LABEL_NAMES[:SURE_NAMES]:
        rivals = [column for column in columns if simplify(column) in headers.OUTCOME_NAMES]
        if label not in (columns[0], columns[-1]) and names.keys().isdisjoint(TEXT_NAMES):
            rivals.append(columns[-1])
        if rivals := [one for one in rivals if 1 < as_text(table[one]).nunique() <= FEW_VALUES]:
            raise headers.ambiguous([label, rivals[0]], "label", name)
    return label


def _inputs(table: pd.DataFrame, others: list[str], name: str, reading: Reading) -> dict[str, str]:
    """The type of each column that is part of the input."""

    def found(names: Sequence[str] | None) -> list[str]:
        return [str(find_column(others, "column", one.strip(), (), name)) for one in names or ()]

    if chosen := reading.text_column:
        return dict.fromkeys(found([chosen] if chosen in others else chosen.split(",", 1)), TEXT)
    only, ignored = found(reading.columns), found(reading.ignore_columns)
    offered = only or [one for one in others if one not in ignored and not _identifies(table[one])]
    by_name = {simplify(column): column for column in offered}
    if pair := next((pair for pair in headers.PAIR_NAMES if by_name.keys() >= set(pair)), None):
        return {by_name[part]: TEXT for part in pair}
    forced = dict.fromkeys(found(reading.categories), CATEGORY)
    types = {one: of for one in offered if (of := type_of(table[one])) != EMPTY} | forced
    wordy = [one for one, of in types.items() if of in (WORDS, CATEGORY) and one not in forced]
    for column in wordy if len(types) > 1 and not only else ():
        if is_filled(table[column]).mean() < 0.5:  # a comment on a few rows is no input
            del types[column]
    if text := _text_column(table, types, [one for one in wordy if one in types], name):
        return {text: TEXT}
    inputs = {c: CATEGORY if of == WORDS else of for c, of in types.items() if of != WORDS or only}
    if not inputs:
        raise InputError(
            f"{name} has no texts, numbers or categories to read under {listed(list(table))}. "
            "Name the columns in a header row and fill them in, or give --text-column."
        )
    return inputs


def _text_column(
    table: pd.DataFrame, types: dict[str, str], wordy: list[str], name: str
) -> str | None:
    """Of the `wordy` columns, the one that is the input; None if the others are."""
    numbers = sum(of in (NUMBER, LISTS) for of in types.values())
    lengths = {one: as_text(table[one].head(1000)).str.count(r"\S+").mean() for one in wordy}
    prose = [column for column in wordy if lengths[column] >= SENTENCE_WORDS]
    free = [column for column in wordy if types[column] == WORDS or column in prose]
    sure = [c for c in (wordy or types) if simplify(c) in TEXT_NAMES[:SURE_NAMES]]
    text = find_column(sure or free or wordy * (len(types) == 1), "text", None, TEXT_NAMES, name)
    if text and (numbers < 2 or (sure and wordy)):
        return text
    # Without a label beside it, a lone column's first row may be no header at all.
    if wordy and len(types) == 1 and len(table.columns) > 1:
        return wordy[0]
    if len(types) > 1 and (doubtful := [text] if text in wordy else prose or free * (not numbers)):
        raise InputError(
            f"The input of {name} may be the text under {listed(doubtful)}, or its other columns. "
            f"Give --text-column '{doubtful[0]}', or --ignore-columns '{','.join(doubtful)}'."
        )
    return None


def _known(others: list[str], known: Schema, name: str) -> dict[str, str]:
    """By the table's own names, the columns that a model or other data has settled."""
    own = {simplify(column): column for column in others} | {column: column for column in others}
    types, absent = {}, []
    for column in known:
        if title := own.get(column.name) or own.get(simplify(column.name)):
            types[title] = column.type
        elif title := own.get(column.name.rpartition("[")[0]):
            types[title] = LISTS
        else:
            absent.append(column.name)
    if absent:
        raise InputError(
            f"{name} lacks the input columns {listed(absent)}. It has {listed(others)}."
        )
    return types


def other_columns(table: pd.DataFrame, used: list[str | None]) -> pd.DataFrame | None:
    """As text, and without typed lists, which may be long."""
    others = [c for c in table if c not in used and type_of(table[c]) != LISTS]
    return all_text(table[others]).reset_index(drop=True) if others else None


def labels_of(given: pd.Series, name: str) -> pd.Series:
    """One label a row. Whole numbers lose the ".0" that a column with gaps gives them."""
    text = as_text(given)
    if text.str.fullmatch(r"(\[.*\])?").all() and text.str.contains(r"\w |,").any():
        raise InputError(MULTI_LABEL.format(name))
    if text.str.fullmatch(r"(-?[0-9]+([.,]0+)?)?").all():
        return text.str.replace(r"[.,]0+$", "", regex=True)
    return text


def _identifies(cells: pd.Series) -> bool:
    numbers = as_text(cells[is_filled(cells)]) if COUNTER.fullmatch(str(cells.name)) else None
    counts = numbers is not None and numbers.str.fullmatch("[0-9]+").all() and numbers.is_unique
    return bool(counts or IDENTIFIER.fullmatch(str(cells.name)))
