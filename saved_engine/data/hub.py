"""Data sets of the Hugging Face hub, by name or from a local folder in its layout."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from saved_engine import limits
from saved_engine.data.class_names import cell_text, name_labels
from saved_engine.data.columns import ColumnChoice, from_table
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import LABEL_NAMES, find_column, listed, missing_column
from saved_engine.data.hub_errors import hub_advice
from saved_engine.data.hub_stream import sample_positions, streamed_sample
from saved_engine.data.image_files import scan_images
from saved_engine.data.tables import as_strings
from saved_engine.errors import InputError
from saved_engine.progress import Progress
from saved_engine.storage.archives import damaged

PRESETS = {
    "dbpedia14": "fancyzhx/dbpedia_14",
    "ag_news": "fancyzhx/ag_news",
    "cifar10": "uoft-cs/cifar10",
}
RETRIES = 2
ROW = "position in the sample"


def read_hub(
    location: str, split: str | None, name: str, choice: ColumnChoice, progress: Progress
) -> Dataset:
    """One split (by default `train`), sampled down to `limits.HUB_ROWS` rows.

    `location` is a preset, OWNER/NAME[/CONFIG][@REVISION], or a path.
    """
    try:
        part, positions, total, notes = _sample(
            PRESETS.get(location, location), split, name, progress
        )
    except InputError:
        raise
    except Exception as error:  # the network, the hub and each file format raise their own
        raise InputError(f"Cannot load {name} as a hub data set. {hub_advice(error)}") from error
    label = find_column(part.column_names, "label", choice.label, LABEL_NAMES, name)
    if label is None and choice.labelled:
        raise missing_column(part.column_names, "label", name)
    class_names = getattr(part.features.get(label), "names", None)
    labels, classes = name_labels(_column(part, label), len(part), class_names)
    limits.check_classes(len(classes), name)

    image = None if choice.text or choice.only else _image_column(part)
    if image:
        data = _read_images(part, image, labels, name, progress)
        if choice.group in part.column_names:
            cells = pd.Series(_column(part, choice.group), dtype=object).map(cell_text)
            groups = {choice.group: cells[data.rows["row"]].tolist()}
            data = replace(data, columns=pd.DataFrame(groups))
    else:
        frame = part.to_pandas().assign(**{label: labels} if label else {})
        # Numbering the rows keeps the empty ones, so that they stay in step with `positions`.
        table = as_strings(frame.assign(**{ROW: range(len(frame))}), name)
        table = table.drop(columns=ROW)
        data = from_table(table, name, replace(choice, label=label, labelled=False))
    skipped = Counter(data.skipped)
    skipped[f"outside the random sample of {limits.HUB_ROWS:,} rows"] = total - len(part)
    rows = data.rows.assign(row=positions[data.rows["row"].to_numpy()])
    data = replace(data, rows=rows, classes=classes, skipped=dict(+skipped))
    return replace(data, numbered=class_names is not None, notes=(*notes, *data.notes))


def is_from_hub(parquet: Path) -> bool:
    """Whether a Parquet file holds the images or the class names of a hub data set."""
    try:
        features = (pq.read_schema(parquet).metadata or {}).get(b"huggingface", b"")
    except pa.ArrowException as error:
        raise damaged(parquet.name) from error
    return b'"Image"' in features or b'"ClassLabel"' in features


def _sample(
    location: str, split: str | None, name: str, progress: Progress
) -> tuple[Any, np.ndarray, int, list[str]]:
    """The rows, their positions, the split's length, and notes."""
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # it would report even a local folder's use
    datasets.config.USE_PARQUET_EXPORT = False  # that asks a second server, for nothing we need
    datasets.config.STREAMING_READ_MAX_RETRIES = RETRIES
    datasets.config.STREAMING_OPEN_MAX_RETRIES = RETRIES
    splits = _splits(location, name)
    split = split or ("train" if "train" in splits else next(iter(splits)))
    if split not in splits:
        raise InputError(f"{name} has no split {split!r}. Use one of {', '.join(splits)}.")
    if isinstance(whole := splits[split], datasets.IterableDataset):
        return streamed_sample(whole, split, progress)
    is_table = Path(location).is_file() and not _image_column(whole)  # a table is read whole
    positions = np.arange(len(whole)) if is_table else sample_positions(len(whole))
    return whole.with_format(None).select(positions), positions, len(whole), []


def _splits(location: str, name: str) -> dict[str, Any]:
    import datasets

    if any(Path(location, file).is_file() for file in ("dataset_dict.json", "state.json")):
        splits = datasets.load_from_disk(location)
    elif Path(location).is_file():
        splits = datasets.Dataset.from_parquet(location)
    elif Path(location).is_dir():
        splits = datasets.load_dataset(location)
    else:
        path, _, revision = location.partition("@")
        owner, repository, *config = path.split("/")
        where = {"path": f"{owner}/{repository}", "revision": revision or None}
        try:
            splits = datasets.load_dataset(**where, name=next(iter(config), None), streaming=True)
        except ValueError as error:
            if "config" not in str(error).lower():
                raise
            configs = datasets.get_dataset_config_names(**where)
            raise InputError(
                f"{name} needs one of its configs: {listed(configs)}. "
                f"Name it as in {where['path']}/{configs[0]}."
            ) from error
    return splits if isinstance(splits, dict) else {"train": splits}


def _column(part: Any, column: str | None) -> list[Any] | None:
    return None if column is None else part.select_columns(column)[:][column]


def _image_column(part: Any) -> str | None:
    from datasets import Image

    return next((name for name, kind in part.features.items() if isinstance(kind, Image)), None)


def _read_images(
    part: Any, column: str, labels: list[str], name: str, progress: Progress
) -> Dataset:
    """Take the encoded files, so that they are decoded as an image from any other source is."""
    from datasets import Image

    files = part.select_columns(column).cast_column(column, Image(decode=False))

    def read(position: int) -> bytes:
        file = files[position][column] or {}
        return file.get("bytes") or (Path(file["path"]).read_bytes() if file.get("path") else b"")

    return scan_images(read, labels, [""] * len(labels), name, progress)
