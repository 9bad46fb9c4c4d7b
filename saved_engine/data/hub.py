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
from saved_engine.data.columns import from_table
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import LABEL_NAMES, find_column, missing_column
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
SAMPLE_SEED = 0


def read_hub(
    location: str,
    split: str | None,
    name: str,
    *,
    text_column: str | None,
    label_column: str | None,
    group_column: str | None = None,
    labelled: bool,
    progress: Progress,
) -> Dataset:
    """One split (by default `train`), sampled down to `limits.HUB_ROWS` rows."""
    whole = _load_split(PRESETS.get(location, location), split, name)
    # Sampled at random, since many hub data sets are sorted by class.
    order = np.random.RandomState(SAMPLE_SEED).permutation(len(whole))
    positions = np.sort(order[: limits.HUB_ROWS])
    part = whole.select(positions)
    label = find_column(part.column_names, "label", label_column, LABEL_NAMES, name)
    if label is None and labelled:
        raise missing_column(part.column_names, "label", name)
    class_names = getattr(part.features.get(label), "names", None)
    labels, classes = name_labels(_column(part, label), len(part), class_names)
    limits.check_classes(len(classes), name)

    image = None if text_column else _image_column(part)
    if image:
        data = _read_images(part, image, labels, name, progress)
        if group_column in part.column_names:
            cells = pd.Series(_column(part, group_column), dtype=object).map(cell_text)
            data = replace(
                data, columns=pd.DataFrame({group_column: cells[data.rows["row"]].tolist()})
            )
    else:
        frame = part.to_pandas().assign(**{label: labels} if label else {})
        # Numbering the rows keeps the empty ones, so that they stay in step with `positions`.
        table = as_strings(frame.assign(row=range(len(frame))), name)
        data = from_table(
            table,
            name,
            text_column=text_column,
            label_column=label,
            group_column=group_column,
            labelled=False,
        )
    skipped = Counter(data.skipped)
    del skipped["identifier column 'row'"]
    skipped[f"outside the random sample of {limits.HUB_ROWS:,} rows"] = len(whole) - len(part)
    rows = data.rows.assign(row=positions[data.rows["row"].to_numpy()])
    numbered = class_names is not None
    return replace(data, rows=rows, classes=classes, skipped=dict(+skipped), numbered=numbered)


def holds_images(parquet: Path) -> bool:
    """Whether a Parquet file is one downloaded from a hub data set of images."""
    try:
        features = (pq.read_schema(parquet).metadata or {}).get(b"huggingface", b"")
    except pa.ArrowException as error:
        raise damaged(parquet.name) from error
    return b'"Image"' in features


def _load_split(location: str, split: str | None, name: str) -> Any:
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # it would report even a local folder's use
    try:
        if any(Path(location, file).is_file() for file in ("dataset_dict.json", "state.json")):
            splits = datasets.load_from_disk(location)
        elif Path(location).is_file():
            splits = datasets.Dataset.from_parquet(location)
        else:
            splits = datasets.load_dataset(location)
    except Exception as error:  # the network, the hub and each file format raise their own
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"Cannot load {name} as a hub data set: {reason} If it is a file, check the path; "
            "otherwise check the name and the network, or download it and give its folder."
        ) from error
    if not isinstance(splits, dict):
        splits = {"train": splits}
    split = split or ("train" if "train" in splits else next(iter(splits)))
    if split not in splits:
        raise InputError(f"{name} has no split {split!r}. Use one of {', '.join(splits)}.")
    return splits[split].with_format(None)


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
