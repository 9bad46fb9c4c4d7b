"""NumPy arrays in files: named tensors in safetensors, and columns in Parquet."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

T = TypeVar("T")


def read_only(value: T) -> T:
    """An array as a view that cannot be written to; anything else as it is."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray | None]) -> None:
    """One that is None is left out."""
    packed = {name: np.array(to, order="C") for name, to in arrays.items() if to is not None}
    path.write_bytes(safetensors.numpy.save(packed))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    return {name: read_only(values) for name, values in safetensors.numpy.load_file(path).items()}


def write_columns(path: Path, **columns: np.ndarray | None) -> None:
    """A matrix is stored as one list per row. A column that is None is left out."""
    arrays = {
        name: pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        if values.ndim == 2
        else pa.array(values)
        for name, values in columns.items()
        if values is not None
    }
    table = pa.table(arrays)
    split = pa.bool_() not in table.schema.types  # splitting bytes compresses numbers far better
    pq.write_table(
        table, path, compression="zstd", use_dictionary=False, use_byte_stream_split=split
    )


def read_columns(path: Path) -> dict[str, np.ndarray]:
    table = pq.ParquetFile(path).read()
    return {name: read_only(_array(table[name].combine_chunks())) for name in table.column_names}


def _array(column: pa.Array) -> np.ndarray:
    if isinstance(column, pa.FixedSizeListArray):
        return _array(column.flatten()).reshape(-1, column.type.list_size)
    return column.to_numpy(zero_copy_only=False)
