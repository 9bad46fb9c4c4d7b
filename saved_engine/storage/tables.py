"""NumPy columns in Parquet. A matrix is stored as one list per row."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def write_columns(path: Path, **columns: np.ndarray) -> None:
    arrays = {
        name: pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        if values.ndim == 2
        else pa.array(values)
        for name, values in columns.items()
    }
    options = {"compression": "zstd", "use_dictionary": False, "use_byte_stream_split": True}
    pq.write_table(pa.table(arrays), path, **options)


def read_columns(path: Path) -> dict[str, np.ndarray]:
    table = pq.ParquetFile(path).read()
    return {name: _array(table[name].combine_chunks()) for name in table.column_names}


def _array(column: pa.Array) -> np.ndarray:
    if isinstance(column, pa.FixedSizeListArray):
        return _array(column.flatten()).reshape(-1, column.type.list_size)
    return column.to_numpy(zero_copy_only=False, writable=True)
