"""Tables as spreadsheets and scripts save them, read into strings and written back safely."""

import bz2
import gzip
import io
import lzma
import re
import zlib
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
from saved_engine.data.json_tables import read_json
from saved_engine.data.text_files import decoded
from saved_engine.errors import InputError
from saved_engine.storage.archives import damaged, open_zip

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_PACKED: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".parquet",
    *_WORKBOOK_SUFFIXES,
    *_JSON_SUFFIXES,
    *_PACKED,
)
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def read_table(
    path_or_bytes: str | Path | bytes,
    name: str = "",
    *,
    expected: Collection[str] = KNOWN_NAMES,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A table's cells as trimmed strings, so that `NA` and `01` stay what they are.

    The ending of `name` (by default the path's) gives the format. Titles above the header, and
    empty rows and columns, are dropped; `expected` column names help to find the header.
    `attrs["notes"]` says what had to be assumed.
    """
    if not isinstance(path_or_bytes, bytes):
        name = name or Path(path_or_bytes).name
    data = path_or_bytes if isinstance(path_or_bytes, bytes) else _read(Path(path_or_bytes))
    limits.check_upload(len(data), name)
    suffix, notes = table_suffix(name), list[str]()
    data = _unpacked(data, name)
    if suffix == ".parquet":
        frame = _read_parquet(data, name)
    # Some programs give the ending .xls to a table of text.
    elif suffix in set(_WORKBOOK_SUFFIXES) - {".xls"} or data.startswith((_ZIP, _OLD_EXCEL)):
        frame = _frame(_read_workbook(data, name, expected))
    else:
        text, notes = decoded(data, encoding)
        is_json = suffix in _JSON_SUFFIXES
        frame = read_json(text, name) if is_json else _frame(read_delimited(text, name, expected))
    table = as_strings(frame, name)
    table.attrs["notes"] = notes
    return table


def table_suffix(name: str) -> str | None:
    """The ending that tells a table's format, under any compression; None if it is no table's."""
    path = Path(name.lower())
    suffix = (path.with_suffix("").suffix or ".csv") if path.suffix in _PACKED else path.suffix
    return suffix if suffix in TABLE_SUFFIXES else None


def _unpacked(data: bytes, name: str) -> bytes:
    if (codec := _PACKED.get(Path(name).suffix.lower())) is None:
        return data
    try:
        data = codec.open(io.BytesIO(data)).read(limits.MAX_UPLOAD_BYTES + 1)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise damaged(name) from error
    limits.check_upload(len(data), f"{name}, unpacked,")
    return data


def table_columns(path: str | Path, encoding: str | None = None) -> list[str]:
    """The names that a column chooser can offer."""
    return list(read_table(path, encoding=encoding).columns)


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
        if not (pa.types.is_struct(column.type) or column.name.startswith("__index_level_"))
    ]
    return table.select(kept).to_pandas(ignore_metadata=True)


def _read_workbook(data: bytes, name: str, expected: Collection[str]) -> list[list[str]]:
    """The first visible sheet with familiar column names, else the longest."""
    from python_calamine import CalamineError, SheetVisibleEnum

    if data.startswith(_ZIP):
        with open_zip(data, name) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_upload(unpacked, f"{name}, unpacked,")
    try:
        with pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
            about = book.book.sheets_metadata
            shown = [one.name for one in about if one.visible == SheetVisibleEnum.Visible]
            shown = [title for title in shown if title in book.sheet_names]  # no charts
            sheets = pd.read_excel(book, shown, header=None, dtype=object, na_filter=False)
    except (CalamineError, ValueError) as error:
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
