"""Tables as spreadsheets and scripts save them, read into strings and written back safely."""

import io
import json
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from saved_engine import limits
from saved_engine.data.class_names import cell_text
from saved_engine.data.delimited import read_delimited
from saved_engine.data.headers import KNOWN_NAMES, header_index, known_cells
from saved_engine.data.text_files import decode
from saved_engine.errors import InputError
from saved_engine.storage.archives import DAMAGED, damaged, open_zip

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm", *_JSON_SUFFIXES)

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def read_table(
    path_or_bytes: str | Path | bytes, name: str = "", *, expected: Collection[str] = KNOWN_NAMES
) -> pd.DataFrame:
    """A table's cells as trimmed strings, so that `NA` and `01` stay what they are.

    The ending of `name` (by default the path's) gives the format. Titles above the header, and
    empty rows and columns, are dropped; `expected` column names help to find the header.
    """
    if not isinstance(path_or_bytes, bytes):
        name = name or Path(path_or_bytes).name
    data = path_or_bytes if isinstance(path_or_bytes, bytes) else _read(Path(path_or_bytes))
    limits.check_upload(len(data), name)
    suffix = Path(name).suffix.lower()
    if suffix == ".parquet":
        frame = _read_parquet(data, name)
    elif suffix in (".xlsx", ".xlsm") or data.startswith(b"PK\x03\x04"):
        frame = _frame(_read_workbook(data, name, expected))
    elif suffix in _JSON_SUFFIXES:
        frame = _read_json(decode(data), name)
    else:
        frame = _frame(read_delimited(decode(data), name, expected))
    return as_strings(frame, name)


def table_columns(path: str | Path) -> list[str]:
    """The names that a column chooser can offer."""
    return list(read_table(path).columns)


def as_strings(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Any DataFrame in the form that `read_table` returns."""
    limits.check_rows(len(frame), name)
    columns: dict[str, pa.Array] = {}
    filled_rows = np.zeros(len(frame), bool)
    repeats: Counter[str] = Counter()
    for position, (title, values) in enumerate(frame.items(), start=1):
        cells = _strings(values)
        heading = " ".join(cell_text(title).replace("\ufeff", "").split())
        filled = pc.binary_length(cells).to_numpy() > 0
        filled_rows |= filled
        if heading or filled.any():
            repeats[heading] += 1
            suffix = f" ({repeats[heading]})" if repeats[heading] > 1 else ""
            columns[heading + suffix if heading else f"Unnamed: {position}"] = cells
    if not filled_rows.any():
        raise InputError(f"{name} has no rows of data. It needs a header row and rows below it.")
    return pa.table(columns).filter(filled_rows).to_pandas()


def to_csv(frame: pd.DataFrame) -> str:
    """CSV text without the index, in which no cell or heading can run as a spreadsheet formula."""
    safe = frame.rename(columns=_defuse)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_defuse).to_numpy())
    return safe.to_csv(index=False, lineterminator="\n")


def _strings(values: pd.Series) -> pa.Array:
    """`cell_text` of each value, trimmed. Arrow does the numbers, of which there are millions."""
    if values.dtype.kind in "iuf":
        return pa.array(values, from_pandas=True).cast(pa.large_string()).fill_null("")
    return pa.array([cell_text(value).strip() for value in values.tolist()], pa.large_string())


def _defuse(value: Any) -> Any:
    """A leading apostrophe makes a cell text. A plain number, such as the label -1, needs none."""
    if not isinstance(value, str):
        return value
    risky = _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return ("'" if risky else "") + re.sub(r"\r\n?", "\n", value)  # a bare CR would start a row


def _read(path: Path) -> bytes:
    try:
        limits.check_upload(path.stat().st_size, path.name)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _frame(rows: list[list[str]]) -> pd.DataFrame:
    """From a header and its rows. A repeat of the header, as joined files have, is not data."""
    header, *body = rows or [[]]
    padded = [row + [""] * (len(header) - len(row)) for row in body if row != header]
    return pd.DataFrame(padded, columns=header, dtype=object)


def _read_parquet(data: bytes, name: str) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        limits.check_rows(file.metadata.num_rows, name)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise damaged(name) from error
    kept = [
        position
        for position, column in enumerate(table.schema)
        if not (pa.types.is_nested(column.type) or column.name.startswith("__index_level_"))
    ]
    return table.select(kept).to_pandas(ignore_metadata=True)


def _read_workbook(data: bytes, name: str, expected: Collection[str]) -> list[list[str]]:
    """The first sheet with familiar column names, else the longest."""
    with open_zip(data, name) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_upload(unpacked, f"{name}, unpacked,")
    try:
        sheets = pd.read_excel(
            io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (*DAMAGED, KeyError, ValueError, OSError, SyntaxError) as error:
        raise damaged(name) from error
    tables = []
    for sheet in sheets.values():
        cells = ([cell_text(value) for value in row] for row in sheet.to_numpy().tolist())
        if rows := [row for row in cells if "".join(row).strip()]:
            tables.append(rows[header_index(rows, expected) :])

    def rank(rows: list[list[str]]) -> tuple[int, int]:
        known = min(2, known_cells(rows[0], expected))
        return known, 0 if known == 2 else len(rows)

    return max(tables, key=rank, default=[])


def _read_json(text: str, name: str) -> pd.DataFrame:
    """One object a line, or one list of objects."""
    records = []
    pieces = [text] if text.lstrip()[:1] == "[" else re.split(r"\r\n?|\n", text)
    for line, piece in enumerate(pieces):
        try:
            value = json.loads(piece) if piece.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(
                f"Line {line + error.lineno} of {name} is not valid JSON ({error.msg}). "
                'Write one object a line, as in {"text": "...", "label": "..."}.'
            ) from error
        records += value if isinstance(value, list) else [value]
        limits.check_rows(len(records), name)
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f'{name} must hold objects, as in {{"text": "...", "label": "..."}}.')
    return pd.DataFrame(records, dtype=object)
