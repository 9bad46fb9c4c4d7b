"""Images that a table lists: by path, by file name, or by name without its ending."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from saved_engine.data.columns import ColumnChoice, labels_of, other_columns
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import TEXT_NAMES, simplify
from saved_engine.data.image_files import File, folder_files, is_image, scan_files
from saved_engine.data.images import IMAGE_SUFFIXES
from saved_engine.data.skipping import IMAGE_NOT_FOUND
from saved_engine.errors import InputError
from saved_engine.progress import Progress

Finder = Callable[[str], File | None]
SAMPLED_ROWS = 20
NAMES_A_FILE = re.compile("image|img|file|photo|picture|path", re.IGNORECASE)


def finder_among(files: list[File], folder: PurePosixPath) -> Finder:
    """`folder` is the table's. A bare name must belong to one image alone."""
    images = list(filter(is_image, files))
    by_path = {file.path: file for file in images}
    near = [file for file in images if file.path.is_relative_to(folder)] or images
    named = [(name, file) for file in near for name in (file.path.name, file.path.stem)]
    counts = Counter(name for name, _ in named)
    by_name = {name: file for name, file in named if counts[name] == 1}

    def find(cell: str) -> File | None:
        path = PurePosixPath(cell.replace("\\", "/"))
        return by_path.get(folder / path) or by_path.get(path) or by_name.get(path.name)

    return find


def beside_table(table: pd.DataFrame, path: Path, choice: ColumnChoice) -> Finder | None:
    """For a table on disk that has no text column, and seems to name images."""
    if choice.text or choice.only or any(simplify(column) in TEXT_NAMES for column in table):
        return None
    endings = table.head(SAMPLED_ROWS).apply(
        lambda cells: cells.str.lower().str.endswith((*IMAGE_SUFFIXES,))
    )
    is_short = len(table.columns) <= 3 and any(map(NAMES_A_FILE.search, table.columns))
    if not (endings.any(axis=None) or is_short):
        return None
    searched: list[Finder] = []

    def find(cell: str) -> File | None:
        own = path.parent / cell.replace("\\", "/")
        if own.suffix.lower() in IMAGE_SUFFIXES and own.is_file():
            return File(PurePosixPath(cell), own.stat().st_size, own.absolute().read_bytes)
        if not searched:
            searched.append(finder_among(folder_files(path.parent), PurePosixPath()))
        return searched[0](cell)

    if endings.all().any() and not image_column(table, find):
        column = endings.all().idxmax()
        raise InputError(
            f"{path.name} lists images under {column!r}, and {table[column].iloc[0]!r} is not in "
            "its folder. Put the table beside its images, or upload both in one zip."
        )
    return find


def image_column(table: pd.DataFrame, find: Finder) -> str | None:
    """The column in which most cells are different images; a named one before any other."""
    sample = table.head(SAMPLED_ROWS)
    for column in sorted(sample, key=lambda title: not NAMES_A_FILE.search(title)):
        found = {file.path for cell in sample[column] if len(cell) < 250 and (file := find(cell))}
        if len(found) > len(sample) / 2:
            return column
    return None


def read_listed(
    table: pd.DataFrame,
    column: str,
    find: Finder,
    name: str,
    choice: ColumnChoice,
    progress: Progress,
) -> Dataset:
    label = choice.label_in(table.drop(columns=column), name)
    labels = labels_of(table[label], name).tolist() if label else [""] * len(table)
    files = [find(cell) for cell in table[column]]
    there = [at for at, file in enumerate(files) if file]
    data = scan_files(list(filter(None, files)), [labels[at] for at in there], name, progress)
    rows = data.rows.assign(row=[there[at] for at in data.rows["row"]])
    others = other_columns(table.iloc[rows["row"]].reset_index(drop=True), [column, label])
    skipped = Counter(data.skipped) + Counter({IMAGE_NOT_FOUND: len(table) - len(there)})
    note = f"The images are those listed under {column!r}."
    return replace(data, rows=rows, columns=others, skipped=dict(skipped), notes=(note,))
