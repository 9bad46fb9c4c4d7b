"""A sample of one split of a hub data set, streamed so that little is kept."""

from typing import Any

import numpy as np
import pyarrow as pa

from saved_engine import limits
from saved_engine.progress import Progress

SAMPLE_SEED = 0
BATCH = 1_000


def sample_positions(total: int) -> np.ndarray:
    """At random, since many hub data sets are sorted by class."""
    return np.sort(np.random.RandomState(SAMPLE_SEED).permutation(total)[: limits.HUB_ROWS])


def streamed_sample(
    stream: Any, split: str, progress: Progress
) -> tuple[Any, np.ndarray, int, list[str]]:
    """The sample as a `datasets.Dataset`, its rows' positions, how many were read, and notes."""
    import datasets

    about = (stream.info.splits or {}).get(split)
    total, size = (about.num_examples, about.num_bytes) if about else (0, 0)
    if size > limits.HUB_BYTES:  # it will not be read to its end, so start anywhere
        stream, total = stream.shuffle(seed=SAMPLE_SEED, buffer_size=1), 0
    wanted, rng = sample_positions(total), np.random.default_rng(SAMPLE_SEED)
    parts, positions, ranks = list[pa.Table](), np.zeros(0, int), np.zeros(0)
    rows, read, notes = 0, 0, []
    for batch in stream.with_format("arrow").iter(BATCH):
        own = rows + np.arange(len(batch))
        parts.append(batch)
        positions = np.append(positions, own)
        ranks = np.append(ranks, rng.random(len(batch)) - np.isin(own, wanted))
        rows, read = rows + len(batch), read + batch.nbytes
        if len(ranks) > 2 * limits.HUB_ROWS:
            parts, positions, ranks = _best(parts, positions, ranks)
        progress("Reading the data set", rows, max(rows, total))
        if read > limits.HUB_BYTES:
            notes.append(
                f"Reading stopped after {rows:,} rows, at {read / limits.GIGABYTE:.1f} GB. "
                "If the data set is sorted, the sample may lack classes."
            )
            break
    (table,), positions, _ = _best(parts, positions, ranks)
    return (
        datasets.Dataset(table, datasets.DatasetInfo(features=stream.features)),
        positions,
        rows,
        notes,
    )


def _best(
    parts: list[pa.Table], positions: np.ndarray, ranks: np.ndarray
) -> tuple[list[pa.Table], np.ndarray, np.ndarray]:
    kept = np.sort(np.argsort(ranks)[: limits.HUB_ROWS])
    return (
        [pa.concat_tables(parts, promote_options="permissive").take(kept)],
        positions[kept],
        ranks[kept],
    )
