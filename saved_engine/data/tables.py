"""Tables as spreadsheets and scripts save them, read into cells and written back safely."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from saved_engine import limits
from saved_engine.data.cells import as_text, is_filled
from saved_engine.data.class_names import cell_text
from saved_engine.data.headers import KNOWN_NAMES, header_index, known_cells
from saved_engine.data.options import Reading
from saved_engine.data.text_files import FIX, encoding_of
from saved_engine.data.text_tables import from_rows, of_total, read_delimited, read_json
from saved_engine.errors import InputError
from saved_engine.storage.archives import damaged, open_zip

_JSON = (".jsonl", ".ndjson", ".json")
_WORKBOOKS = (".xlsx", ".xlsm", ".ods")  # and .xls, which some programs give to a table of text
_PACKED: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xls", *_WORKBOOKS, *_JSON, *_PACKED)
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BATCH_ROWS = 2**15
_BLOCK_BYTES = 2**26  # the first such block tells the encoding

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def read_cells(source: Path | bytes, name: str, reading: Reading) -> pd.DataFrame:
    """A table as `tidied` leaves it. The ending of `name` gives the format.

    In `attrs` are any `notes`, the rows left `unread`, and the likely `decimal` mark, if any.
    """
    codec = _PACKED.get(Path(name).suffix.lower())
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        try:
            return tidied(_frame(codec.open(file) if codec else file, name, reading), name)
        except (EOFError, lzma.LZMAError, zlib.error, pa.ArrowInvalid, OSError) as error:
            raise damaged(name) from error


def read_table(
    source: Path | bytes, name: str = "", *, expected: Sequence[str] = KNOWN_NAMES
) -> pd.DataFrame:
    """With every cell as text. `expected` column names help to find the header."""
    name = name or ("" if isinstance(source, bytes) else source.name)
    return all_text(read_cells(source, name, Reading(familiar=expected)))


def all_text(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({title: as_text(cells) for title, cells in table.items()}, table.index)


def table_columns(path: str | Path, encoding: str | None = None) -> list[str]:
    """The names that a column chooser can offer."""
    return list(read_cells(Path(path), Path(path).name, Reading(encoding=encoding, max_rows=1)))


def table_suffix(name: str) -> str | None:
    """The ending that tells a table's format, under any compression; None if it is no table's."""
    path = Path(name.lower())
    suffix = (path.with_suffix("").suffix or ".csv") if path.suffix in _PACKED else path.suffix
    return suffix if suffix in TABLE_SUFFIXES else None


def tidied(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Distinct headings, and no empty rows. The index holds each row's position in its file.

    Typed numbers and lists stay as they are. All else is trimmed text, so `NA` and `01` stay too.
    """
    columns, repeats, has_cells = {}, Counter[str](), np.zeros(len(frame), bool)
    for position, (title, cells) in enumerate(frame.items(), start=1):
        first = next(iter(cells.dropna()), None) if cells.dtype == object else None
        if cells.dtype.kind not in "iuf" and not isinstance(first, np.ndarray):
            cells = as_text(cells)
        heading = " ".join(cell_text(title).replace("\ufeff", "").split())
        has_cells |= (filled := is_filled(cells).to_numpy())
        if heading or filled.any():
            repeats[heading] += 1
            suffix = f" ({repeats[heading]})" if repeats[heading] > 1 else ""
            columns[heading + suffix if heading else f"Unnamed: {position}"] = cells
    if not has_cells.any():
        raise InputError(f"{name} has no rows of data. It needs a header row and rows below it.")
    table = pd.DataFrame(columns, copy=False)
    if not has_cells.all():
        table = table[has_cells].set_axis((frame.index - np.cumsum(~has_cells))[has_cells])
    table.attrs = {"notes": [], "unread": 0, "decimal": "."} | frame.attrs
    return table


def to_csv(frame: pd.DataFrame) -> str:
    """CSV text without the index, in which no cell or heading can run as a spreadsheet formula."""
    safe = frame.rename(columns=_defuse)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_defuse).to_numpy())
    return safe.to_csv(index=False, lineterminator="\n")


def _defuse(value: Any) -> Any:
    """A leading apostrophe makes a cell text. A plain number, such as the label -1, needs none."""
    if not isinstance(value, str):
        return value
    risky = _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return ("'" if risky else "") + re.sub(r"\r\n?", "\n", value)  # a bare CR would start a row


def _frame(file: BinaryIO, name: str, reading: Reading) -> pd.DataFrame:
    suffix, objects = table_suffix(name), 0
    while not reading.max_rows and (block := file.read(_BLOCK_BYTES)):  # before any slow parsing
        limits.check_table(file.tell(), name)
        limits.check_rows(objects := objects + block.count(b"\n{") * (suffix in _JSON), name)
    if suffix == ".parquet":
        return _read_parquet(
            pq.ParquetFile(file, pre_buffer=False, buffer_size=2**16), name, reading.max_rows
        )
    file.seek(0)
    start = file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)
    file.seek(0)
    if suffix in _WORKBOOKS or start.startswith((_ZIP, _OLD_EXCEL)):
        return from_rows(enumerate(_sheet(file.read(), name, reading.expected), 1), name, reading)
    encoding = reading.encoding or encoding_of(start, name)
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
        frame = (read_json if suffix in _JSON else read_delimited)(text, name, reading)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{name} is not in the encoding {encoding}. {FIX}") from error
    if not (reading.encoding or encoding.lower().startswith("utf")):
        frame.attrs["notes"] = [f"{name} is not UTF-8, and was read as {encoding}."]
    return frame


def _read_parquet(file: pq.ParquetFile, name: str, max_rows: int | None) -> pd.DataFrame:
    total, schema = file.metadata.num_rows, file.schema_arrow
    flat = [one.name for one in schema if not pa.types.is_struct(one.type)]
    names = [one for one in flat if not one.startswith("__index_level_")]
    limits.check_rows(0 if max_rows else total, name)
    rows = np.random.default_rng(0).permutation(total)[: max_rows and limits.rows_to_read(max_rows)]
    is_kept = np.isin(np.arange(total), rows)

    def kept(title: str) -> pd.Series:
        done, parts = 0, []
        for batch in file.iter_batches(_BATCH_ROWS, columns=[title], use_threads=False):
            parts.append(batch[0].filter(is_kept[done : (done := done + len(batch))]))
        return pa.chunked_array(parts, schema.field(title).type).to_pandas(use_threads=False)

    frame = pd.DataFrame({title: kept(title) for title in names}, range(len(rows)), copy=False)
    return of_total(frame.set_axis(np.sort(rows)), total)


def _sheet(data: bytes, name: str, expected: Sequence[str]) -> list[list[str]]:
    """The rows of the first visible sheet with familiar column names, else of the longest."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if data.startswith(_ZIP):
        with open_zip(data, name) as archive:
            limits.check_upload(
                sum(one.file_size for one in archive.infolist()), f"{name}, unpacked,"
            )
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            book.get_sheet_by_name(one.name).to_python()
            for one in book.sheets_metadata
            if one.visible == SheetVisibleEnum.Visible and one.typ == SheetTypeEnum.WorkSheet
        ]
    except CalamineError as error:
        raise damaged(name) from error

    def rank(rows: list[list[str]]) -> tuple[int, int]:
        known = min(2, known_cells(rows[header_index(rows, expected)], expected))
        return known, 0 if known == 2 else len(rows)

    texts = ((list(map(cell_text, row)) for row in sheet) for sheet in sheets)
    filled = ([row for row in rows if "".join(row).strip()] for rows in texts)
    return max(filter(None, filled), key=rank, default=[])
