"""The role of each column of a table, and its rows as sentences or as vectors."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from saved_engine.data import cells
from saved_engine.data.cells import EMPTY, LISTS, WORDS, as_text, is_filled
from saved_engine.data.class_names import MULTI_LABEL, folded, refuse_twins, sorted_classes
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import (
    LABEL_NAMES,
    OUTCOME_NAMES,
    PAIR_NAMES,
    TEXT_NAMES,
    find_column,
    listed,
    missing_column,
    simplify,
)
from saved_engine.data.options import Reading
from saved_engine.data.schema import CATEGORY, DATE, NUMBER, Column, codes_of
from saved_engine.data.skipping import MISSING_VALUE, NO_LABEL, NO_TEXT, UNREAD
from saved_engine.data.tables import all_text
from saved_engine.errors import InputError

PAIR_MARK = "|||"  # stands between the two sentences of a pair
IDENTIFIER = re.compile(r"(?i:idx|index|row|unnamed: \d+|(.*[\s_.-])?(id|uuid))|.*[a-z](Id|ID)")
# These name an identifier only if its values count the rows: NO is also a gas.
COUNTER = re.compile(r"(.*[\s_.-])?(no|nr|num|number|#)\.?|rownumber|s\.?no|serial", re.IGNORECASE)
SURE_NAMES = 3  # so many of the first names for a text or a label leave no doubt
SENTENCE_WORDS, FEW_VALUES = 6, 20


def from_table(table: pd.DataFrame, name: str, reading: Reading) -> Dataset:
    """`table` is as `tidied` leaves it."""
    label, skipped = label_column(table, name, reading), {UNREAD: table.attrs["unread"]}
    if label:
        table = table.assign(**{label: labels_of(table[label], name)})
    if label and reading.labelled and (table[label] == "").any() and (table[label] != "").any():
        skipped[NO_LABEL] = int((table[label] == "").sum())  # as a row of totals or of units is
        table = table[table[label] != ""]
    others = [column for column in table if column not in (label, reading.group_column)]
    if reading.known:
        inputs, notes = _known_inputs(table, others, reading.known, name), []
    else:
        inputs, notes = _inputs(table, others, name, reading)
    labels, is_text = table[label] if label else None, None in inputs.values()
    if is_text and not (
        label or reading.text_column or simplify(others[0]) in TEXT_NAMES or others[1:]
    ):
        raise missing_column(list(table), "text", name)  # the first row may be no header at all
    if is_text:
        data, has_input = _sentences(all_text(table[list(inputs)]), labels)
    else:
        data, has_input = _vectors(table, inputs, labels, name, reading)
    if len(table.columns) > 2:
        labelled = f" The label is {label!r}." if label else ""
        notes.insert(0, f"The input is read from {listed(list(inputs))}.{labelled}")
    data = replace(
        data,
        name=name,
        rows=data.rows.assign(row=table.index),
        columns=other_columns(table, [label, *inputs]),
        notes=(*table.attrs["notes"], *notes),
    )
    data = data.skipping(skipped).only(has_input, NO_TEXT if is_text else MISSING_VALUE)
    return replace(data, classes=sorted_classes(data.rows["label"]))


def label_column(table: pd.DataFrame, name: str, reading: Reading) -> str | None:
    """Names such as `class` and `y` also serve for inputs, so they count only without a rival."""
    taken = set(map(simplify, reading.named))
    columns = [column for column in table if simplify(column) not in taken]
    if reading.label_column:
        return find_column(list(table), "label", reading.label_column, (), name)
    for column in [column for column in columns if simplify(column) == "y"]:
        if (
            "z" in map(simplify, table)
            or as_text(table[column]).str.contains(r"[.,]\d*[1-9]").any()
        ):
            columns.remove(column)  # a coordinate
    label = find_column(columns, "label", None, LABEL_NAMES, name)
    if label is None and reading.labelled:
        raise missing_column(list(table), "label", name)
    if label and reading.labelled and simplify(label) not in LABEL_NAMES[:SURE_NAMES]:
        rivals = [column for column in columns if simplify(column) in OUTCOME_NAMES]
        if label not in (columns[0], columns[-1]) and not set(map(simplify, table)) & {*TEXT_NAMES}:
            rivals.append(columns[-1])
        if rivals := [one for one in rivals if 1 < as_text(table[one]).nunique() <= FEW_VALUES]:
            raise InputError(
                f"In {name}, {listed([label, rivals[0]])} could each be the label. "
                "Choose one with --label-column."
            )
    return label


def _inputs(
    table: pd.DataFrame, others: list[str], name: str, reading: Reading
) -> tuple[dict[str, str | None], list[str]]:
    """Each input column's type, which is None for a text; and notes on those left out."""

    def found(names: Sequence[str] | None) -> list[str]:
        return [str(find_column(others, "column", one.strip(), (), name)) for one in names or ()]

    if chosen := reading.text_column:
        return dict.fromkeys(found([chosen] if chosen in others else chosen.split(",", 1))), []
    only, ignored, forced = map(
        found, (reading.columns, reading.ignore_columns, reading.categories)
    )
    offered = only or [column for column in others if column not in ignored]
    by_name = {simplify(column): column for column in offered}
    if pair := next((pair for pair in PAIR_NAMES if by_name.keys() >= set(pair)), None):
        return {by_name[part]: None for part in pair}, []
    wanted = [*only, *forced]
    types = {
        c: cells.type_of(table[c]) for c in offered if c in wanted or not _identifies(table[c])
    }
    types = {column: CATEGORY if column in forced else of for column, of in types.items()}
    wordy = [c for c, of in types.items() if of in (WORDS, CATEGORY) and c not in forced]
    sparse = [c for c in wordy if c not in wanted and is_filled(table[c]).mean() < 0.5]
    if text := _text_column(
        table, types, [c for c in wordy if c not in sparse or len(types) == 1], name
    ):
        return {text: None}, []
    inputs: dict[str, str | None] = {
        column: CATEGORY if of == WORDS else of
        for column, of in types.items()
        if of != EMPTY and column not in sparse and (of != WORDS or column in wanted)
    }
    if not inputs:
        raise missing_column(list(table), "text", name)
    unused = [column for column in offered if column not in inputs]
    note = f"Left out as identifiers, names or mostly empty: {listed(unused)}. See --columns."
    return inputs, [note] * bool(unused)


def _text_column(
    table: pd.DataFrame, types: dict[str, str], wordy: list[str], name: str
) -> str | None:
    """Of the `wordy` columns, the one that is the input; None if the others are."""
    numbers = [column for column, of in types.items() if of in (NUMBER, LISTS)]
    lengths = {
        c: as_text(table[c].head(cells.SAMPLED_ROWS)).str.count(r"\S+").mean() for c in wordy
    }
    prose = [column for column in wordy if lengths[column] >= SENTENCE_WORDS]
    free = [c for c in wordy if types[c] == WORDS or c in prose]
    sure = [column for column in types if simplify(column) in TEXT_NAMES[:SURE_NAMES]]
    named = [c for c in sure if c in wordy or len(types) == 1] or free
    text = find_column(named, "text", None, TEXT_NAMES, name)
    if text and (text in sure or len(numbers) < 2):
        return text
    if wordy and sum(of != EMPTY for of in types.values()) == 1:
        return wordy[0]
    if doubtful := [text] if text else prose or free * (not numbers):
        raise InputError(
            f"The input of {name} may be the text under {listed(doubtful)}, or its other columns. "
            f"Give --text-column '{doubtful[0]}', or --ignore-columns '{','.join(doubtful)}'."
        )
    return None


def _known_inputs(
    table: pd.DataFrame, others: list[str], known: Sequence[Column], name: str
) -> dict[str, str | None]:
    """The table's own names for the columns that a model or other data has settled."""
    own = {simplify(column): column for column in others} | {column: column for column in others}
    inputs: dict[str, str | None] = {}
    absent = []
    for column in known:
        holder = column.name.rpartition("[")[0]
        if title := own.get(column.name) or own.get(simplify(column.name)):
            inputs[title] = column.type
        elif holder in own and is_filled(table[own[holder]]).any():
            inputs[own[holder]] = LISTS
        else:
            absent.append(column.name)
    if absent:
        raise InputError(
            f"{name} lacks the input columns {listed(absent)}; it has {listed(list(table))}. "
            "Give it the columns of the data that the model goes with."
        )
    return inputs


def _sentences(texts: pd.DataFrame, labels: pd.Series | None) -> tuple[Dataset, np.ndarray]:
    joined = texts.iloc[:, 0]
    if len(texts.columns) == 2:
        joined = joined.str.replace(PAIR_MARK, "| | |") + f" {PAIR_MARK} " + texts.iloc[:, 1]
    return Dataset.from_texts(joined.tolist(), labels), (texts != "").all(axis=1).to_numpy()


def _vectors(
    table: pd.DataFrame,
    inputs: dict[str, str | None],
    labels: pd.Series | None,
    name: str,
    reading: Reading,
) -> tuple[Dataset, np.ndarray]:
    known = {key: one for one in reading.known for key in (simplify(one.name), one.name)}
    parts = [table[[column for column, of in inputs.items() if of != LISTS]]]
    parts += [cells.spread(table[column], name) for column, of in inputs.items() if of == LISTS]
    own = {title: column for part in parts for title, column in part.items()}
    if reading.known and len(own) != len(reading.known):
        raise InputError(
            f"{name} has {len(own)} inputs a row, and should have {len(reading.known)}."
        )
    numbers = table[[column for column, of in inputs.items() if of == NUMBER]]
    marks = {} if reading.decimal else cells.decimal_marks(numbers, table.attrs["decimal"], name)
    values, schema = np.empty((len(table), len(own)), np.float32), []
    has_input = np.zeros(len(table), bool)
    for at, (title, given) in enumerate(own.items()):
        column = Column(title, inputs.get(title) or NUMBER)
        settled = known.get(title) or known.get(simplify(title), column)
        if column.type == CATEGORY:
            given = as_text(given)
            if not reading.known and simplify(title) not in map(simplify, reading.categories or ()):
                refuse_twins(
                    given.unique(), f"Under {title!r} in {name}", f"--categories '{title}'"
                )
            spelled = {folded(word): word for word in settled.categories}
            rows, words = given.factorize()
            words = [w if w in settled.categories else spelled.get(folded(w), w) for w in words]
            column, found = (
                replace(column, categories=tuple(sorted({*words}))),
                codes_of(words)[rows],
            )
        elif column.type == DATE:
            found = cells.to_days(as_text(given), reading.date_order, name)
        else:
            found = cells.to_numbers(given, reading.decimal or marks.get(title, "."), name)
        values[:, at], has_input = found, has_input | is_filled(given).to_numpy()
        schema.append(replace(column, name=settled.name))
    return Dataset.from_vectors(values, labels, tuple(schema)), has_input


def other_columns(table: pd.DataFrame, used: list[str | None]) -> pd.DataFrame | None:
    """As text, and without typed lists, which may be long."""
    others = [c for c in table if c not in used and cells.type_of(table[c]) != LISTS]
    return all_text(table[others]).reset_index(drop=True) if others else None


def labels_of(given: pd.Series, name: str) -> pd.Series:
    """One label a row. Whole numbers lose the ".0" that a column with gaps gives them."""
    text = as_text(given)
    if text.str.fullmatch(r"(\[.*\])?").all() and text.str.contains(r"\w |,").any():
        raise InputError(MULTI_LABEL.format(name))
    if text.str.fullmatch(r"(-?[0-9]+([.,]0+)?)?").all():
        return text.str.replace(r"[.,]0+$", "", regex=True)
    return text


def _identifies(given: pd.Series) -> bool:
    if COUNTER.fullmatch(str(given.name)):
        numbers = as_text(given[is_filled(given)])
        if numbers.str.fullmatch(r"[0-9]+").all() and numbers.is_unique:
            return True
    return bool(IDENTIFIER.fullmatch(str(given.name)))
