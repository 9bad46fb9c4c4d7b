"""From whatever the user names to a checked `Dataset`."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TypeAlias

import pandas as pd

from saved_engine import limits
from saved_engine.data.columns import ColumnChoice, from_table, keep_rows
from saved_engine.data.dataset import Dataset
from saved_engine.data.folders import FolderReader
from saved_engine.data.headers import SEARCHED_ROWS, known_cells
from saved_engine.data.hub import PRESETS, is_from_hub, read_hub
from saved_engine.data.image_files import File, folder_files, read_image_files, zip_files
from saved_engine.data.images import IMAGE_SUFFIXES
from saved_engine.data.listed_images import beside_table, image_column, read_listed
from saved_engine.data.npz import read_npz
from saved_engine.data.skipping import NO_LABEL
from saved_engine.data.storage import load_example
from saved_engine.data.tables import TABLE_SUFFIXES, as_strings, read_table, table_suffix
from saved_engine.data.text_files import decode
from saved_engine.errors import InputError
from saved_engine.progress import Progress, silent
from saved_engine.storage.archives import open_zip

DATA_SUFFIXES = (*TABLE_SUFFIXES, ".npz", ".zip")

_HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(/[\w.-]+){1,2}(@[\w./-]+)?")

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Dataset


def read_data(
    source: Source,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    columns: Sequence[str] | None = None,
    ignore_columns: Sequence[str] | None = None,
    encoding: str | None = None,
    labelled: bool = True,
    progress: Progress = silent,
) -> Dataset:
    """Read a path, `example:NAME`, a hub name or preset (`NAME[:SPLIT]`), or a DataFrame.

    With `labelled`, rows without a label are skipped and two classes are required. Without it,
    as for predicting, labels are kept where there are any and one row is enough. A
    `group_column` is never part of the input.
    """
    roles = (text_column or None, label_column or None, group_column)
    choice = ColumnChoice(*roles, columns or (), ignore_columns or (), labelled)
    if isinstance(source, Dataset):
        data = source
    elif isinstance(source, pd.DataFrame):
        data = from_table(as_strings(source, "DataFrame"), "DataFrame", choice)
    elif isinstance(source, str | os.PathLike):
        data = _Reader(choice, encoding, progress).named(source)
    else:
        raise InputError(
            f"Data cannot be a {type(source).__name__}. Give a path or a DataFrame, or build a "
            "Dataset with Dataset.from_texts, from_arrays or from_images."
        )
    return _checked(data, labelled=labelled)


@dataclass(frozen=True)
class _Reader:
    """Picks the reader for a source, and hands it the user's choices."""

    choice: ColumnChoice
    encoding: str | None
    progress: Progress

    def named(self, source: str | os.PathLike[str]) -> Dataset:
        given = os.fspath(source)
        if given.startswith("example:"):
            return load_example(given.removeprefix("example:"))
        path = _path(given)
        if given and path.exists():
            try:
                return self.folder(path) if path.is_dir() else self.file(path)
            except PermissionError as error:
                raise InputError(f"Cannot read {path}: permission denied.") from error
        location, split = given.rsplit(":", 1) if ":" in given else (given, None)
        if location and split and (folder := _path(location)).is_dir():
            return self.folder(folder, split)
        if isinstance(source, str) and _is_hub_name(location):
            return read_hub(location, split, given, self.choice, self.progress)
        raise InputError(
            f"There is no file or folder {given!r}. Check the path, or give example:wordnet, "
            f"example:fashion, a hub data set as OWNER/NAME, or one of {', '.join(PRESETS)}."
        )

    def folder(self, path: Path, split: str | None = None) -> Dataset:
        files, name = folder_files(path), path.resolve().name + (f":{split}" if split else "")
        if {file.path.suffix.lower() for file in files} & {".parquet", ".arrow"}:
            return read_hub(str(path.resolve()), split, name, self.choice, self.progress)
        return FolderReader(name, split, self.choice, self.encoding, self.progress).read(files)

    def file(self, path: Path) -> Dataset:
        suffix, choice = path.suffix.lower(), self.choice
        if suffix == ".parquet" and is_from_hub(path):
            return read_hub(str(path.resolve()), None, path.name, choice, self.progress)
        if suffix == ".txt" and not choice.labelled and (lines := self.bare_lines(path)):
            return replace(Dataset.from_texts(lines), name=path.name)
        if table_suffix(path.name):
            return self.table(path)
        if suffix == ".npz":
            return read_npz(
                path, label_array=choice.label, group_array=choice.group, labelled=choice.labelled
            )
        if suffix == ".zip":
            files = zip_files(open_zip(path, path.name), path.name)
            return FolderReader(path.name, None, choice, self.encoding, self.progress).read(files)
        if suffix in IMAGE_SUFFIXES:
            file = File(PurePosixPath(path.name), path.stat().st_size, path.absolute().read_bytes)
            return read_image_files([file], path.name, self.progress)
        raise InputError(
            f"{path.name} is not in a format that can be read. Save it as one of "
            f"{', '.join(DATA_SUFFIXES)}, or give a folder of images."
        )

    def table(self, path: Path) -> Dataset:
        table = read_table(path, expected=self.choice.expected, encoding=self.encoding)
        find = beside_table(table, path, self.choice)
        if find and (column := image_column(table, find)):
            data = read_listed(table, column, find, path.name, self.choice, self.progress)
        else:
            data = from_table(table, path.name, self.choice)
        return replace(data, notes=(*table.attrs["notes"], *data.notes))

    def bare_lines(self, path: Path) -> list[str]:
        """The sentences of a file with one a line; nothing if it is a table."""
        limits.check_upload(path.stat().st_size, path.name)
        lines = [
            line.strip() for line in re.split(r"[\r\n]+", decode(path.read_bytes(), self.encoding))
        ]
        lines = list(filter(None, lines))
        cells = (re.split(r'["\t,;|]', line) for line in lines[:SEARCHED_ROWS])
        has_header = any(
            known_cells(row, self.choice.expected) > (at > 0) for at, row in enumerate(cells)
        )
        has_columns = all("\t" in line or not re.search(r"[^\W\deE]", line) for line in lines[1:9])
        return [] if has_header or (has_columns and len(lines) > 1) else lines


def _path(given: str) -> Path:
    """A path typed in the browser has not been through a shell."""
    return Path(given).expanduser() if given.startswith("~/") else Path(given)


def _is_hub_name(name: str) -> bool:
    """A mistyped path must not be looked for on the network."""
    path = Path(name)
    like_a_path = (
        path.suffix.lower() in DATA_SUFFIXES or not path.parts or Path(path.parts[0]).is_dir()
    )
    return name in PRESETS or bool(_HUB_NAME.fullmatch(name) and not like_a_path)


def _checked(data: Dataset, *, labelled: bool) -> Dataset:
    limits.check_rows(len(data), data.name)
    if not len(data):
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in data.skipped.items())
        raise InputError(f"{data.name} has no usable rows ({reasons or 'it is empty'}).")
    if not labelled:
        return data
    limits.check_classes(len(data.classes), data.name)
    data = keep_rows(data, (data.rows["label"] != "").to_numpy(), NO_LABEL)
    present = [name for name, count in data.counts().items() if count]
    if len(present) < 2:
        found = f"only one class, {present[0]!r}" if present else "no labels"
        fix = "label the rows"
        if data.kind.has_pixels:
            fix = "put each class's images in a subfolder, or list them in a table"
        raise InputError(f"{data.name} has {found}. At least two classes are needed: {fix}.")
    return data
