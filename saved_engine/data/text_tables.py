"""Tables that are saved as text: CSV, TSV and JSON. Files are read row by row."""

import csv
import heapq
import io
import json
import random
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain, count, islice
from typing import Any, TextIO

import pandas as pd

from saved_engine import limits
from saved_engine.data.headers import SEARCHED_ROWS, header_index, known_cells
from saved_engine.data.options import Reading
from saved_engine.errors import InputError

Lines = Iterable[tuple[int, Any]]  # each row, with the number of the line that it starts on
EXAMPLE = '{"text": "...", "label": "..."}'
_DELIMITERS = "\t;,|"  # on a tie the first wins: cells often hold commas, and seldom tabs
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*[\r\n]', re.IGNORECASE)


def read_delimited(text: TextIO, name: str, reading: Reading) -> pd.DataFrame:
    csv.field_size_limit(limits.GIGABYTE)  # the default is too small for a long document
    start = text.read(1_000_000)
    hint = _EXCEL_HINT.match(start)
    delimiter = max(hint[1] if hint else _DELIMITERS, key=partial(_fit, start, reading.expected))

    def table(quoting: Any) -> pd.DataFrame:
        text.seek(0)
        rows = _rows(text, delimiter, quoting, name)
        return from_rows(islice(rows, bool(hint), None), name, reading)

    try:
        found = table(csv.QUOTE_MINIMAL)
    except InputError:
        if delimiter != "\t":
            raise
        found = table(csv.QUOTE_NONE)  # in many TSV files, quotation marks are part of the text
    if delimiter in ";\t":  # as spreadsheets save it where the comma is the decimal mark
        found.attrs["decimal"] = ""
    return found


def from_rows(lines: Iterator[tuple[int, Any]], name: str, reading: Reading) -> pd.DataFrame:
    """From non-empty rows of cells. A repeat of the header, as joined files have, is not data."""
    if not (top := list(islice(lines, SEARCHED_ROWS))):
        return pd.DataFrame()
    (_, header), *top = top[header_index([row for _, row in top], reading.expected) :]
    body, rows, total = _kept((one for one in chain(top, lines) if one[1] != header), name, reading)
    for line, row in body:
        if "".join(row[len(header) :]).strip():
            raise InputError(
                f"Line {line} of {name} has {len(row)} cells and the header has {len(header)}. "
                "Put double quotes around a cell that holds the separator."
            )
    cells = [row[: len(header)] + [""] * (len(header) - len(row)) for _, row in body]
    return of_total(pd.DataFrame(cells, rows, header, dtype=object), total)


def of_total(table: pd.DataFrame, total: int) -> pd.DataFrame:
    table.attrs["unread"] = total - len(table)
    return table


def _kept(lines: Lines, name: str, reading: Reading) -> tuple[list[Any], list[int], int]:
    """All rows or, under --max-rows, a random sample; their positions; and how many there were."""
    counter, rng = count(), random.Random(0)
    rows = zip(lines, counter, strict=False)
    if reading.max_rows:
        kept = heapq.nsmallest(limits.rows_to_read(reading.max_rows), rows, lambda _: rng.random())
        kept.sort(key=lambda one: one[1])
    else:
        limits.check_rows(len(kept := list(islice(rows, limits.MAX_ROWS + 1))), name)
    return [row for row, _ in kept], [at for _, at in kept], next(counter)


def _fit(sample: str, expected: Collection[str], delimiter: str) -> tuple[int, float]:
    """How well a delimiter splits a table: familiar names first, then rows of the header's width.

    `csv.Sniffer` counts characters, so titles and the punctuation of sentences mislead it.
    """
    reader = csv.reader(io.StringIO(sample, ""), delimiter=delimiter, skipinitialspace=True)
    rows = list(islice((row for row in reader if "".join(row).strip()), SEARCHED_ROWS)) or [[""]]
    header, *body = rows[header_index(rows, expected) :]
    even = (1 + sum(len(row) == len(header) for row in body)) / len(rows)
    return known_cells(header, expected), even if len(header) > 1 else 0.5


def _rows(text: TextIO, delimiter: str, quoting: Any, name: str) -> Iterator[tuple[int, list[str]]]:
    """The non-empty ones. Strict, or a lone quote swallows rows."""
    form: dict[str, Any] = {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": True}
    reader, line = csv.reader(text, strict=True, **form), 1
    try:
        for row in reader:
            if "".join(row).strip(" \t\r\n\xa0\x1a\x00"):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line} of {name} has a cell whose double quotes do not close at its end. "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from error


def read_json(text: TextIO, name: str, reading: Reading) -> pd.DataFrame:
    """One object a line, a list of objects, or any layout of pandas' `to_json`."""
    lines = (one for one in enumerate(text, 1) if one[1].strip())
    top = list(islice(lines, 2))
    if len(top) == 2 and re.fullmatch(r"\s*\{.*\}\s*", top[0][1]):
        kept, rows, total = _kept(chain(top, lines), name, reading)
        records = [_parsed(piece, line, name) for line, piece in kept]
    else:
        text.seek(0)
        records, rows, total = _kept(_records(_parsed(text.read(), 1, name)), name, reading)
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} must hold one list of objects, each as {EXAMPLE}.")
    with pd.option_context("future.infer_string", False):  # Arrow would refuse half of an emoji
        return of_total(pd.DataFrame(records, rows, dtype=object).infer_objects(), total)


def _parsed(piece: str, line: int, name: str) -> Any:
    try:
        return json.loads(piece.rstrip() or "[]")
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {line + error.lineno - 1} of {name} is not valid JSON ({error.msg}). "
            f"Write one object a line, as in {EXAMPLE}."
        ) from error
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply. Write flat rows, as {EXAMPLE}.") from error


def _records(whole: Any) -> list[Any]:
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else [whole]
    values = list(whole.values())
    lists = [value for value in values if isinstance(value, list)]
    if holders := [rows for rows in lists if rows and isinstance(rows[0], dict)]:
        return holders[0] if len(holders) == 1 else holders
    if {"columns", "data"} <= whole.keys():
        return [dict(zip(whole["columns"], row, strict=False)) for row in whole["data"]]
    nested = values and all(isinstance(value, dict) for value in values)
    if nested and not all(key.isdecimal() for key in values[0]):
        return values
    by_column = nested or (len(lists) == len(values) and len(set(map(len, lists))) == 1)
    return pd.DataFrame(whole, dtype=object).to_dict("records") if by_column else [whole]
