"""CSV and TSV text as rows of cells."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import islice

from saved_engine import limits
from saved_engine.data.headers import SEARCHED_ROWS, header_index, known_cells
from saved_engine.errors import InputError

_DELIMITERS = "\t;,|"  # on a tie the first wins: cells often hold commas, and seldom tabs
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*[\r\n]', re.IGNORECASE)


def read_delimited(text: str, name: str, expected: Collection[str]) -> list[list[str]]:
    """The header and the non-empty rows below it."""
    csv.field_size_limit(limits.MAX_UPLOAD_BYTES)  # the default is too small for a long document
    text = text.rstrip("\x1a\x00")
    if text.count("\n") > limits.MAX_ROWS:  # refuse before the slow work of parsing
        limits.check_rows(re.sub(r'"[^"]*"', "", text).count("\n") - 1, name)
    if hint := _EXCEL_HINT.match(text):
        delimiter, text = hint[1], "\n" + text[hint.end() :]
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _fit(text[:1_000_000], each, expected))
    try:
        records = list(_records(text, delimiter, name))
    except InputError:
        if delimiter != "\t":
            raise
        # Many TSV files have no quoting at all: their quotation marks are part of the text.
        records = list(_records(text, delimiter, name, quoted=False))
    if not records:
        return []
    records = records[header_index([row for _, row in records[:SEARCHED_ROWS]], expected) :]
    width = len(records[0][1])
    for line, row in records:
        if len(row) > width and any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Line {line} of {name} has {len(row)} cells and the header has {width}. "
                f"Put double quotes around a cell that holds {delimiter!r}."
            )
    return [row[:width] for _, row in records]


def _fit(sample: str, delimiter: str, expected: Collection[str]) -> tuple[int, float]:
    """How well a delimiter splits a table: familiar names first, then rows of the header's width.

    `csv.Sniffer` counts characters, so titles and the punctuation of sentences mislead it.
    """
    reader = csv.reader(_lines(sample), delimiter=delimiter, skipinitialspace=True)
    rows = list(islice((row for row in reader if "".join(row).strip()), SEARCHED_ROWS))
    if not rows:
        return 0, 0.0
    header, *body = rows[header_index(rows, expected) :]
    even = (1 + sum(len(row) == len(header) for row in body)) / len(rows)
    return known_cells(header, expected), even if len(header) > 1 else 0.5


def _lines(text: str) -> Iterator[str]:
    """Lines with their ends, without the fourfold copy that `io.StringIO` makes."""
    return (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def _records(
    text: str, delimiter: str, name: str, *, quoted: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Non-empty rows with the line that each starts on. Strict, or a lone quote swallows rows."""
    reader = csv.reader(
        _lines(text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line, count = 1, 0
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                limits.check_rows(count, name)
                count += 1
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line} of {name} has a cell whose double quotes do not close at its end. "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from error
