"""Images that a table lists: by path, by file name, or by name without its ending."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

import pandas as pd

from saved_engine.data.cells import as_text
from saved_engine.data.columns import label_column, labels_of, other_columns
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import TEXT_NAMES, simplify
from saved_engine.data.image_files import File, folder_files, is_image, of_files
from saved_engine.data.images import IMAGE_SUFFIXES
from saved_engine.data.options import Reading
from saved_engine.data.skipping import IMAGE_NOT_FOUND, UNREAD
from saved_engine.data.tables import all_text
from saved_engine.errors import InputError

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


def listed_beside(table: pd.DataFrame, path: Path, reading: Reading) -> Dataset | None:
    """For a table on disk that has no text column, and seems to name images."""
    if reading.text_column or reading.columns or any(simplify(one) in TEXT_NAMES for one in table):
        return None
    sample = all_text(table.head(SAMPLED_ROWS).select_dtypes(exclude="floating"))
    named = [
        one for one in sample if sample[one].str.lower().str.endswith((*IMAGE_SUFFIXES,)).any()
    ]
    if not (named or (len(table.columns) <= 3 and any(map(NAMES_A_FILE.search, table)))):
        return None
    searcher = cache(lambda: finder_among(folder_files(path.parent), PurePosixPath()))

    def find(cell: str) -> File | None:
        own = File.at(path.parent / cell.replace("\\", "/"), PurePosixPath(cell))
        return own if own.size and is_image(own) else searcher()(cell)

    if not (data := listed_in(table, find, path.name, reading)) and named and not reading.named:
        raise InputError(
            f"{path.name} lists images under {named[0]!r}, and {sample[named[0]].iloc[0]!r} is not "
            "in its folder. Put the table beside its images, or upload both in one zip."
        )
    return data


def listed_in(table: pd.DataFrame, find: Finder, name: str, reading: Reading) -> Dataset | None:
    """By the column in which most cells are different images; a named one before any other."""
    sample = all_text(table.head(SAMPLED_ROWS))
    for column in sorted(sample, key=lambda title: not NAMES_A_FILE.search(title)):
        found = {file.path for cell in sample[column] if len(cell) < 250 and (file := find(cell))}
        if len(found) > len(sample) / 2:
            break
    else:
        return None
    label = label_column(table.drop(columns=column), name, reading)
    files = [find(cell) for cell in as_text(table[column])]
    there = table[[file is not None for file in files]]
    labels = labels_of(there[label], name).tolist() if label else [""] * len(there)
    data = of_files(list(filter(None, files)), labels, name)
    return replace(
        data.skipping({IMAGE_NOT_FOUND: len(table) - len(there), UNREAD: table.attrs["unread"]}),
        rows=data.rows.assign(row=there.index),
        columns=other_columns(there, [column, label]),
        notes=(*table.attrs["notes"], f"The images are those listed under {column!r}."),
    )
