"""A `Dataset` as a store entry, so that a run outlives the user's files.

`rows.parquet` holds the rows; `items.parquet` holds the raw bytes of each image or vector, in
small row groups, so that one image can be read without the rest. `columns.parquet` holds a
table's other columns.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from saved_engine.data.dataset import Dataset
from saved_engine.data.image_sets import ImageSet
from saved_engine.data.images import ImageSpec
from saved_engine.data.kinds import KINDS
from saved_engine.data.schema import NUMBER, Column
from saved_engine.data.skipping import gaps
from saved_engine.storage.folders import Builder, Entry, digest
from saved_engine.storage.records import Record, to_json
from saved_engine.storage.store import Store

KIND = "data"
ROWS, ITEMS, COLUMNS = "rows.parquet", "items.parquet", "columns.parquet"
_GROUP_BYTES = 2**20
_LARGEST_KEPT_SIDE = 512


class DataRecord(Record, frozen=True):
    kind: str
    classes: tuple[str, ...]
    features: tuple[str, ...]
    shape: tuple[int, ...]  # of one image or vector
    name: str
    skipped: dict[str, int]  # rows, by reason
    counts: dict[str, int]  # rows, by class
    rows: int
    left_out: int = 0
    schema: tuple[Column, ...] = ()  # if some of the features are not numbers
    is_deep: bool = False  # its pixels are float32


def store_data(store: Store, dataset: Dataset, spec: ImageSpec | None = None) -> str:
    """Store the data once and return its id. Images are stored at `spec`, under their old keys.

    Without a spec, images that share a moderate shape keep it; others take `native_spec()`.
    """
    rows = dataset.rows[["row", "label", "key", "text"]]
    shape = list(dataset.items.shape[1:]) if isinstance(dataset.items, np.ndarray) else []
    if dataset.kind.has_pixels:
        spec = spec or dataset.native_spec(_LARGEST_KEPT_SIDE)
        rows = rows.assign(history=pd.Series(dataset.images.history_at(spec), dtype=str))
        shape = list(spec.shape)
    content: dict[str, Any] = {
        "kind": str(dataset.kind),
        "classes": dataset.classes,
        "features": dataset.features,
        "shape": shape,
    }
    if any(column.type != NUMBER for column in dataset.schema):
        content["schema"] = dataset.schema
    if dataset.kind.has_pixels and dataset.images.is_deep:
        content["is_deep"] = True

    def build(folder: Path) -> DataRecord:
        table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
        options = {"compression": "zstd", "compression_level": 9, "use_dictionary": ["label"]}
        pq.write_table(table, folder / ROWS, **options)
        if dataset.columns is not None:
            dataset.columns.to_parquet(folder / COLUMNS, compression="zstd", index=False)
        if dataset.items is not None:
            _write_items(
                folder / ITEMS, dataset.pixels(spec) if spec else np.asarray(dataset.items)
            )
        own = {name: getattr(dataset, name) for name in ("name", "skipped", "left_out")}
        return DataRecord(**content, **own, counts=dataset.counts(), rows=len(rows))

    data_id = digest(KIND, to_json(content), _rows_digest(rows))
    if dataset.columns is not None:
        data_id = digest(data_id, dataset.columns.to_dict("list"))
    if gaps(dataset.skipped):  # they bear on a verdict
        data_id = digest(data_id, dataset.skipped)
    make_way(store, data_id, dataset.left_out)
    return store.ensure(KIND, data_id, build).id


def make_way(store: Store, data_id: str, left_out: int) -> None:
    """Data that came without some of its columns gives way to a copy that has more of them."""
    if store.has(KIND, data_id) and store.get(KIND, data_id).record(DataRecord).left_out > left_out:
        store.delete(KIND, data_id)


def shareable_copier(entry: Entry, with_columns: Sequence[str]) -> Builder:
    """Writes stored data as `Dataset.shareable` has it."""
    data = _load(entry).shareable(with_columns)

    def build(folder: Path) -> dict[str, Any]:
        manifest = to_json(entry.copier()(folder))
        (folder / COLUMNS).unlink(missing_ok=True)
        if data.columns is not None:
            data.columns.to_parquet(folder / COLUMNS, compression="zstd", index=False)
        if data.kind.has_pixels:
            rows = pq.read_table(folder / ROWS).to_pandas().assign(text=data.rows["text"])
            rows.to_parquet(folder / ROWS, compression="zstd", index=False)
        return manifest | {"left_out": data.left_out}

    return build


def load_data(store: Store, data_id: str) -> Dataset:
    """Stored data. No image is read until one is asked for."""
    return _load(store.get(KIND, data_id))


def load_example(name: str) -> Dataset:
    """The shipped data set `example:name`."""
    return _load(Store().example(KIND, name))


def _rows_digest(rows: pd.DataFrame) -> str:
    """Keys stand for the content, so that a stored set is found without decoding any image."""
    numbers = rows["key"].to_numpy("<u8").tobytes() + rows["row"].to_numpy("<i8").tobytes()
    worded = ["label", "text", "history"] if "history" in rows else ["label"]
    return digest(hashlib.sha256(numbers).hexdigest(), [rows[name].tolist() for name in worded])


def _group_rows(item_bytes: int) -> int:
    return max(1, _GROUP_BYTES // item_bytes)


def _write_items(path: Path, items: np.ndarray) -> None:
    size = math.prod(items.shape[1:]) * items.itemsize
    schema = pa.schema([pa.field("item", pa.binary(size), nullable=False)])
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(path, schema, **options) as writer:
        for start in range(0, len(items), _group_rows(size)):
            block = items[start : start + _group_rows(size)]
            buffers = [None, pa.py_buffer(block.tobytes())]
            column = pa.Array.from_buffers(pa.binary(size), len(block), buffers)
            writer.write_table(pa.table([column], schema=schema))


def _as_array(table: pa.Table, dtype: str, shape: Sequence[int]) -> np.ndarray:
    buffer = table["item"].combine_chunks().buffers()[1]
    return np.frombuffer(buffer, dtype, count=len(table) * math.prod(shape)).reshape(-1, *shape)


def _load(entry: Entry) -> Dataset:
    about = entry.record(DataRecord)
    rows, columns = (_frame(entry, file) for file in (ROWS, COLUMNS))
    items: ImageSet | np.ndarray | None = None
    if KINDS[about.kind].has_pixels:
        history = rows.pop("history").to_numpy(dtype=object)
        items = replace(_lazy_images(entry, about), history=history)
    elif ITEMS in entry.files:
        items = _as_array(pq.ParquetFile(entry.file(ITEMS)).read(), "<f4", about.shape)
    schema = about.schema or tuple(map(Column, about.features))
    data = Dataset(about.name, KINDS[about.kind], rows, items, about.classes, about.skipped, schema)
    return replace(data, columns=columns, left_out=about.left_out)


def _frame(entry: Entry, file: str) -> Any:
    return pq.ParquetFile(entry.file(file)).read().to_pandas() if file in entry.files else None


def _lazy_images(entry: Entry, about: DataRecord) -> ImageSet:
    shape, dtype = about.shape, "<f4" if about.is_deep else "u1"

    @cache
    def checked() -> tuple[Path, pq.FileMetaData]:
        path = entry.file(ITEMS)
        return path, pq.read_metadata(path)

    @lru_cache(maxsize=32)
    def group(index: int) -> np.ndarray:
        path, metadata = checked()
        with pq.ParquetFile(path, metadata=metadata) as file:  # one a call: threads share none
            return _as_array(file.read_row_group(index, use_threads=False), dtype, shape)

    def load(position: int) -> np.ndarray:
        index, offset = divmod(position, _group_rows(math.prod(shape) * np.dtype(dtype).itemsize))
        return group(index)[offset]

    return ImageSet.lazy(load, range(about.rows), np.tile(shape, (about.rows, 1)), about.is_deep)
