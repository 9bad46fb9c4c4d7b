"""From whatever the user names to a checked `Dataset`."""

import os
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from saved_engine import limits
from saved_engine.data.columns import from_table
from saved_engine.data.dataset import Dataset
from saved_engine.data.folders import read_files, read_table_file
from saved_engine.data.headers import SEARCHED_ROWS, known_cells
from saved_engine.data.hub import PRESETS, is_from_hub, read_hub
from saved_engine.data.image_files import File, decoded, folder_files, zip_files
from saved_engine.data.images import IMAGE_SUFFIXES
from saved_engine.data.npz import read_npz
from saved_engine.data.options import Reading
from saved_engine.data.skipping import NO_LABEL
from saved_engine.data.storage import load_example
from saved_engine.data.tables import TABLE_SUFFIXES, table_suffix, tidied
from saved_engine.data.text_files import decode
from saved_engine.errors import InputError
from saved_engine.options import sort_options
from saved_engine.progress import Progress, silent
from saved_engine.storage.archives import open_zip

DATA_SUFFIXES = (*TABLE_SUFFIXES, ".npz", ".zip")
_HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(/[\w.-]+){1,2}(@[\w./-]+)?")


def read_data(source: Any, *, progress: Progress = silent, **options: Any) -> Dataset:
    """Read a path, `example:NAME`, a hub name or preset (`NAME[:SPLIT]`), or a DataFrame.

    `options` are the fields of `Reading`. If `labelled`, rows without a label are skipped and two
    classes are required. If not, as for predicting, one row is enough.
    """
    (reading,) = sort_options(options, Reading)
    return decoded(open_data(source, reading), progress)


def open_data(source: Any, reading: Reading) -> Dataset:
    """As `read_data`, but image files are only listed, and wait for `decoded`."""
    if isinstance(source, Dataset):
        data = source
    elif isinstance(source, pd.DataFrame):
        data = from_table(tidied(source.reset_index(drop=True), "DataFrame"), "DataFrame", reading)
    elif isinstance(source, str | os.PathLike):
        data = _named(source, reading)
    else:
        raise InputError(
            f"Data cannot be a {type(source).__name__}. Give a path or a DataFrame, or build a "
            "Dataset with Dataset.from_texts, from_arrays or from_images."
        )
    limits.check_rows(0 if reading.max_rows else len(data), data.name)
    if not (data.with_rows() and reading.labelled):
        return data
    limits.check_classes(len(data.classes), data.name)
    data = data.only((data.rows["label"] != "").to_numpy(), NO_LABEL)
    if len(present := data.rows["label"].unique()) < 2:
        found = f"only one class, {present[0]!r}" if len(present) else "no labels"
        folders = "put each class's images in a subfolder, or list them in a table"
        fix = folders if data.kind.has_pixels else "label the rows"
        raise InputError(f"{data.name} has {found}. At least two classes are needed: {fix}.")
    return data


def read_one(given: Any, like: Dataset) -> Dataset:
    """One input of the kind of `like`: a sentence, an image or its file, a row, or a signal."""
    one = given if isinstance(given, Dataset) else like.kind.parsed(given, like)
    if isinstance(one, pd.DataFrame):
        one = open_data(one, Reading(labelled=False, known=like.schema, decimal="."))
    elif isinstance(one, np.ndarray):
        one = Dataset.from_arrays(one, signals=not like.kind.has_pixels)
    elif not isinstance(one, Dataset):
        one = Dataset.from_texts([one]) if isinstance(one, str) else Dataset.from_images([one])
    if len(one) != 1:
        raise InputError(f"{one.name} has {len(one):,} rows. Give one.")
    return one


def _named(source: str | os.PathLike[str], reading: Reading) -> Dataset:
    given = os.fspath(source)
    if given.startswith("example:"):
        return load_example(given.removeprefix("example:"))
    if given and (path := _path(given)).exists():
        try:
            return _folder(path, None, reading) if path.is_dir() else _file(path, reading)
        except PermissionError as error:
            raise InputError(f"Cannot read {path}: permission denied.") from error
    location, split = given.rsplit(":", 1) if ":" in given else (given, None)
    if location and split and (folder := _path(location)).is_dir():
        return _folder(folder, split, reading)
    if isinstance(source, str) and _is_hub_name(location):
        return read_hub(location, split, given, reading)
    raise InputError(
        f"There is no file or folder {given!r}. Check the path, or give example:wordnet, "
        f"example:fashion, a hub data set as OWNER/NAME, or one of {', '.join(PRESETS)}."
    )


def _folder(path: Path, split: str | None, reading: Reading) -> Dataset:
    files, name = folder_files(path), path.resolve().name + (f":{split}" if split else "")
    if {file.path.suffix.lower() for file in files} & {".parquet", ".arrow"}:
        return read_hub(str(path.resolve()), split, name, reading)
    return read_files(files, name, split, reading)


def _file(path: Path, reading: Reading) -> Dataset:
    name, suffix = path.name, path.suffix.lower()
    if suffix == ".parquet" and is_from_hub(path):
        return read_hub(str(path.resolve()), None, name, reading)
    if suffix == ".txt" and not reading.labelled and (lines := _bare_lines(path, reading)):
        return replace(Dataset.from_texts(lines), name=name)
    if table_suffix(name):
        return read_table_file(path, reading)
    if suffix == ".npz":
        return read_npz(path, reading)
    if suffix == ".zip":
        return read_files(zip_files(open_zip(path, name), name), name, None, reading)
    if suffix in IMAGE_SUFFIXES:
        return read_files([File.at(path, PurePosixPath(name))], name, None, reading)
    raise InputError(
        f"{name} is not in a format that can be read. Save it as one of "
        f"{', '.join(DATA_SUFFIXES)}, or give a folder of images."
    )


def _bare_lines(path: Path, reading: Reading) -> list[str]:
    """The sentences of a file with one a line; nothing if it is a table."""
    limits.check_table(0 if reading.max_rows else path.stat().st_size, path.name)
    text = decode(path.read_bytes(), reading.encoding)
    lines = list(filter(None, map(str.strip, re.split(r"[\r\n]+", text))))
    rows = enumerate(re.split(r'["\t,;|]', line) for line in lines[:SEARCHED_ROWS])
    has_header = any(known_cells(row, reading.expected) > (at > 0) for at, row in rows)
    has_columns = all("\t" in line or not re.search(r"[^\W\deE]", line) for line in lines[1:9])
    return [] if has_header or (has_columns and len(lines) > 1) else lines


def _path(given: str) -> Path:
    """A path typed in the browser has not been through a shell."""
    return Path(given).expanduser() if given.startswith("~/") else Path(given)


def _is_hub_name(name: str) -> bool:
    """A mistyped path must not be looked for on the network."""
    if name in PRESETS or not _HUB_NAME.fullmatch(name):
        return name in PRESETS
    return not (Path(name).suffix.lower() in DATA_SUFFIXES or Path(name.split("/")[0]).is_dir())
