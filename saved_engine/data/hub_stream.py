"""A sample of one split of a hub data set, streamed so that little is kept."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from saved_engine import limits
from saved_engine.errors import InputError
from saved_engine.progress import Progress

SAMPLE_SEED = 0
BATCH = 1_000
LEAST_STRETCHES = 5  # in which a class must turn up, for others of its size not to be missed


def sample_positions(total: int) -> np.ndarray:
    """At random, since many hub data sets are sorted by class."""
    return np.sort(np.random.RandomState(SAMPLE_SEED).permutation(total)[: limits.HUB_ROWS])


def streamed_sample(
    stream: Any, split: str, progress: Progress
) -> tuple[Any, np.ndarray, int, bool]:
    """A `datasets.Dataset`, its rows' positions, how many were read, and whether that was all.

    Of a set that is too large to read, small parts are read in a random order.
    """
    about = (stream.info.splits or {}).get(split)
    total, size = (about.num_examples, about.num_bytes) if about else (0, 0)
    if size <= limits.HUB_BYTES and (found := _drawn(stream, total, progress))[-1]:
        return found
    parts = stream.reshard().shuffle(SAMPLE_SEED, buffer_size=1, max_buffer_input_shards=1)
    return _drawn(parts, 0, progress)


def require_every_class(labels: list[str], stated: list[str] | None, name: str) -> None:
    """`labels` are those of a sample from some parts, in the order in which they were read."""
    rows = pd.Series(labels)
    stretches = rows[rows != rows.shift()].value_counts()
    is_sorted = rows.value_counts().reindex(stretches.index) >= 3 * stretches
    lacks_some = is_sorted.any() and len(stretches) < len(stated or ())
    if lacks_some or (is_sorted & (stretches < LEAST_STRETCHES)).any():
        raise InputError(
            f"{name} is sorted by class, and too large to sample all of it while streaming. "
            "Download it with `hf download --repo-type dataset`, and give its folder."
        )


def _drawn(stream: Any, total: int, progress: Progress) -> tuple[Any, np.ndarray, int, bool]:
    import datasets

    wanted, rng = sample_positions(total), np.random.default_rng(SAMPLE_SEED)
    parts, ranks, rows, read = [], [], 0, 0  # the rows of the lowest ranks are kept

    def best() -> tuple[list[pa.Table], list[pd.Series]]:
        kept = np.sort(np.argsort((own := pd.concat(ranks)).to_numpy())[: limits.HUB_ROWS])
        return [pa.concat_tables(parts, promote_options="permissive").take(kept)], [own.iloc[kept]]

    for batch in stream.with_format("arrow").iter(BATCH):
        positions = rows + np.arange(len(batch))
        parts.append(batch)
        ranks.append(pd.Series(rng.random(len(batch)) - np.isin(positions, wanted), positions))
        rows, read = rows + len(batch), read + batch.nbytes
        if len(parts) * BATCH > limits.HUB_ROWS:
            parts, ranks = best()
        progress("Reading the data set", rows, max(rows, total))
        if read > limits.HUB_BYTES:
            break
    (table,), (kept,) = best()
    sample = datasets.Dataset(table, datasets.DatasetInfo(features=stream.features))
    return sample, kept.index.to_numpy(), rows, read <= limits.HUB_BYTES
