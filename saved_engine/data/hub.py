"""Data sets of the Hugging Face hub, by name or from a local folder in its layout."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from saved_engine import limits
from saved_engine.data.class_names import name_labels
from saved_engine.data.columns import from_table, label_column, other_columns
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import listed, of_split
from saved_engine.data.hub_errors import fetching
from saved_engine.data.image_files import undecoded
from saved_engine.data.options import Reading
from saved_engine.data.tables import tidied
from saved_engine.errors import InputError
from saved_engine.storage.archives import damaged

PRESETS = {
    "dbpedia14": "fancyzhx/dbpedia_14",
    "ag_news": "fancyzhx/ag_news",
    "cifar10": "uoft-cs/cifar10",
}
DOWNLOAD = "Download it with `hf download --repo-type dataset`, and give its folder."


def read_hub(location: str, split: str | None, name: str, reading: Reading) -> Dataset:
    """One split (by default `train`), sampled down to `limits.HUB_ROWS` rows.

    `location` is a preset, OWNER/NAME[/CONFIG][@REVISION], or a path.
    """
    with fetching(name):
        whole, share = _split(PRESETS.get(location, location), split, name)
    images = [title for title, kind in whole.features.items() if type(kind).__name__ == "Image"]
    most = None if Path(location).is_file() and not images else limits.HUB_ROWS
    positions = np.sort(np.random.RandomState(0).permutation(len(whole))[:most])
    part = whole.with_format("arrow").select(positions)
    table = part.remove_columns(images).to_pandas().reindex(range(len(part))).set_axis(positions)
    label = label_column(table, name, reading)
    class_names = getattr(part.features.get(label), "names", None)
    labels, classes = name_labels(table[label].tolist() if label else None, len(part), class_names)
    if label and share < 1 and _is_sorted(pd.Series(labels)):
        raise InputError(f"{name} is sorted by class, and too large to fetch whole. {DOWNLOAD}")
    if images and not (reading.text_column or reading.columns):
        data = undecoded(partial(_file, part, images[0]), labels, [""] * len(part), name)
        groups = other_columns(table, [one for one in table if one != reading.group_column])
        data = replace(data, rows=data.rows.assign(row=positions), columns=groups)
    else:
        table = tidied(table.assign(**{label: labels} if label else {}), name)
        data = from_table(table, name, replace(reading, label_column=label, labelled=False))
    notes = (f"Only {share:.0%} of its files were read, chosen at random.",) * (share < 1)
    data = replace(data, classes=classes, numbered=bool(class_names), notes=notes + data.notes)
    reason = f"outside the random sample of {len(part):,} rows"
    return data.skipping({reason: len(whole) - len(part)})


def is_from_hub(parquet: Path) -> bool:
    """Whether a Parquet file holds the images or the class names of a hub data set."""
    try:
        features = (pq.read_schema(parquet).metadata or {}).get(b"huggingface", b"")
    except pa.ArrowException as error:
        raise damaged(parquet.name) from error
    return b'"Image"' in features or b'"ClassLabel"' in features


def _split(location: str, split: str | None, name: str) -> tuple[Any, float]:
    """As a `datasets.Dataset`, and the share of its files that that holds."""
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # it would report even a local folder's use
    datasets.config.USE_PARQUET_EXPORT = False  # that asks a second server, for nothing we need
    if Path(location).is_file():
        return datasets.Dataset.from_parquet(location), 1
    if any(Path(location, file).is_file() for file in ("dataset_dict.json", "state.json")):
        saved = datasets.load_from_disk(location)
        return of_split(saved if isinstance(saved, dict) else {"train": saved}, split, name), 1
    if Path(location).is_dir():
        return of_split(datasets.load_dataset(location), split, name), 1
    return _fetched(location, split, name)


def _fetched(location: str, split: str | None, name: str) -> tuple[Any, float]:
    """Of a split that is too large, only some files are fetched, chosen at random."""
    import datasets
    from huggingface_hub import HfFileSystem

    path, _, revision = location.partition("@")
    owner, repository, *config = path.split("/")
    where = {"path": f"{owner}/{repository}", "revision": revision or None}
    try:
        builder = datasets.load_dataset_builder(**where, name=next(iter(config), None))
    except ValueError as error:
        if "config" not in str(error).lower():
            raise
        configs = datasets.get_dataset_config_names(**where)
        fix = f"Name it as in {where['path']}/{configs[0]}"
        raise InputError(f"{name} needs one of its configs: {listed(configs)}. {fix}.") from error
    files = list(of_split(builder.config.data_files, split, name))
    order = np.random.RandomState(0).permutation(len(files))
    sizes = np.cumsum(HfFileSystem().sizes([files[at] for at in order]))
    if not (chosen := [files[at] for at in sorted(order[sizes <= limits.HUB_BYTES])]):
        raise InputError(f"The files of {name} are too large to fetch for a sample. {DOWNLOAD}")
    asked = where | {"name": builder.config.name, "data_files": chosen, "split": "train"}
    if builder.name == "csv":  # pandas would take the class NA for a gap, and 01 for 1
        first = next(iter(datasets.load_dataset(**asked, streaming=True)))
        named = {c: of for c, of in (builder.info.features or {}).items() if hasattr(of, "names")}
        features = datasets.Features(dict.fromkeys(first, datasets.Value("string")) | named)
        asked |= {"features": features, "na_filter": False}
    return datasets.load_dataset(**asked, verification_mode="no_checks"), len(chosen) / len(files)


def _is_sorted(labels: pd.Series) -> bool:
    """Whether a label follows itself clearly more often than chance has it."""
    chance = (labels.value_counts(normalize=True) ** 2).sum()
    excess = (labels == labels.shift()).mean() - chance
    return chance == 1 or excess > 4 * np.sqrt(chance * (1 - chance) / len(labels))


def _file(rows: Any, column: str, position: int) -> bytes:
    """Still encoded, so that it is decoded as an image from any other source is."""
    file = rows[position][column][0].as_py() or {}
    return file.get("bytes") or (Path(file["path"]).read_bytes() if file.get("path") else b"")
