"""Data sets of the Hugging Face hub, by name or from a local folder in its layout."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from saved_engine import limits
from saved_engine.data.class_names import name_labels
from saved_engine.data.columns import from_table, label_column
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import listed
from saved_engine.data.hub_errors import hub_advice
from saved_engine.data.hub_stream import require_every_class, sample_positions, streamed_sample
from saved_engine.data.image_files import undecoded
from saved_engine.data.options import Reading
from saved_engine.data.tables import all_text, tidied
from saved_engine.errors import InputError
from saved_engine.storage.archives import damaged

PRESETS = {
    "dbpedia14": "fancyzhx/dbpedia_14",
    "ag_news": "fancyzhx/ag_news",
    "cifar10": "uoft-cs/cifar10",
}
RETRIES = 2


def read_hub(location: str, split: str | None, name: str, reading: Reading) -> Dataset:
    """One split (by default `train`), sampled down to `limits.HUB_ROWS` rows.

    `location` is a preset, OWNER/NAME[/CONFIG][@REVISION], or a path.
    """
    try:
        part, positions, total, is_whole = _sample(
            PRESETS.get(location, location), split, name, reading
        )
    except InputError:
        raise
    except Exception as error:  # the network, the hub and each file format raise their own
        raise InputError(f"Cannot load {name} as a hub data set. {hub_advice(error)}") from error
    images = _image_columns(part)
    table = part.remove_columns(images).to_pandas().reindex(range(len(part))).set_axis(positions)
    label = label_column(table, name, reading)
    class_names = getattr(part.features.get(label), "names", None)
    labels, classes = name_labels(table[label].tolist() if label else None, len(part), class_names)
    limits.check_classes(len(classes), name)
    if label and not is_whole:
        require_every_class(labels, class_names, name)
    if images and not (reading.text_column or reading.columns):
        data = _images(part, images[0], labels, name)
        groups = all_text(table.filter([reading.group_column])).reset_index(drop=True)
        data = replace(
            data, rows=data.rows.assign(row=positions), columns=groups if groups.size else None
        )
    else:
        table = tidied(table.assign(**{label: labels} if label else {}), name)
        data = from_table(table, name, replace(reading, label_column=label, labelled=False))
    notes = [f"The sample is of {total:,} rows from parts chosen at random."] * (not is_whole)
    data = replace(data, classes=classes, numbered=bool(class_names), notes=(*notes, *data.notes))
    return data.skipping(
        {f"outside the random sample of {limits.HUB_ROWS:,} rows": total - len(part)}
    )


def is_from_hub(parquet: Path) -> bool:
    """Whether a Parquet file holds the images or the class names of a hub data set."""
    try:
        features = (pq.read_schema(parquet).metadata or {}).get(b"huggingface", b"")
    except pa.ArrowException as error:
        raise damaged(parquet.name) from error
    return b'"Image"' in features or b'"ClassLabel"' in features


def _sample(
    location: str, split: str | None, name: str, reading: Reading
) -> tuple[Any, np.ndarray, int, bool]:
    """The rows, their positions, how many they were drawn from, and whether that was all."""
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # it would report even a local folder's use
    datasets.config.USE_PARQUET_EXPORT = False  # that asks a second server, for nothing we need
    datasets.config.STREAMING_READ_MAX_RETRIES = RETRIES
    datasets.config.STREAMING_OPEN_MAX_RETRIES = RETRIES
    if any(Path(location, file).is_file() for file in ("dataset_dict.json", "state.json")):
        splits = datasets.load_from_disk(location)
    elif Path(location).is_file():
        splits = datasets.Dataset.from_parquet(location)
    else:
        splits = datasets.load_dataset(location) if Path(location).is_dir() else _streams(location)
    splits = splits if isinstance(splits, dict) else {"train": splits}
    split = split or ("train" if "train" in splits else next(iter(splits)))
    if split not in splits:
        raise InputError(f"{name} has no split {split!r}. Use one of {', '.join(splits)}.")
    if isinstance(whole := splits[split], datasets.IterableDataset):
        return streamed_sample(whole, split, reading.progress)
    is_table = Path(location).is_file() and not _image_columns(whole)  # a table is read whole
    positions = np.arange(len(whole)) if is_table else sample_positions(len(whole))
    return whole.with_format(None).select(positions), positions, len(whole), True


def _streams(location: str) -> dict[str, Any]:
    import datasets

    path, _, revision = location.partition("@")
    owner, repository, *config = path.split("/")
    where = {"path": f"{owner}/{repository}", "revision": revision or None}
    asked = where | {"name": next(iter(config), None), "streaming": True}
    try:
        splits = datasets.load_dataset(**asked)
    except ValueError as error:
        if "config" not in str(error).lower():
            raise
        configs = datasets.get_dataset_config_names(**where)
        raise InputError(
            f"{location} needs one of its configs: {listed(configs)}. "
            f"Name it as in {where['path']}/{configs[0]}."
        ) from error
    first = next(iter(splits.values()))
    if first.info.builder_name != "csv":
        return splits
    # pandas would take the class NA for a gap, and 01 for 1.
    stated, text = first.features or {}, datasets.Value("string")
    features = {
        c: stated[c] if hasattr(stated.get(c), "names") else text for c in next(iter(first))
    }
    return datasets.load_dataset(**asked, features=datasets.Features(features), na_filter=False)


def _image_columns(part: Any) -> list[str]:
    return [name for name, kind in part.features.items() if type(kind).__name__ == "Image"]


def _images(part: Any, column: str, labels: list[str], name: str) -> Dataset:
    """Take the encoded files, so that they are decoded as an image from any other source is."""
    files = part.select_columns(column).with_format("arrow")

    def read(position: int) -> bytes:
        file = files[position][column][0].as_py() or {}
        return file.get("bytes") or (Path(file["path"]).read_bytes() if file.get("path") else b"")

    return undecoded(read, labels, [""] * len(labels), name)
