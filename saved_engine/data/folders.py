"""What a folder or a zip holds: tables, images in class folders, or images listed in a table."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from saved_engine import limits
from saved_engine.data import image_files
from saved_engine.data.columns import from_table, label_column, labels_of, other_columns
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import TEXT_NAMES, listed, of_split, simplify
from saved_engine.data.image_files import File, is_image
from saved_engine.data.images import IMAGE_SUFFIXES
from saved_engine.data.options import Reading
from saved_engine.data.skipping import IMAGE_NOT_FOUND, UNREAD
from saved_engine.data.tables import all_text, read_cells, table_suffix
from saved_engine.errors import InputError

Finder = Callable[[str], File | None]  # from a cell to the image that it names
SAMPLED_ROWS = 20
NAMES_A_FILE = re.compile("image|img|file|photo|picture|path", re.IGNORECASE)
SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev)(?:ing)?(?![a-z])")
SELDOM_DATA = (".txt", ".json")  # beside other tables, these are a read-me or settings


def read_files(files: list[File], name: str, split: str | None, reading: Reading) -> Dataset:
    tables = [file for file in files if table_suffix(file.path.name)]
    tables = [one for one in tables if table_suffix(one.path.name) not in SELDOM_DATA] or tables
    if tables and not any(map(is_image, files)):
        return from_table(_joined(tables, name, split, reading), name, reading)
    may_list = tables and (reading.label_column or not image_files.has_class_folders(files))
    for file in _of_split(tables, name, split) if may_list else ():
        try:
            table = _table(file, reading)
        except InputError:
            if table_suffix(file.path.name) in SELDOM_DATA:
                continue
            raise
        if data := _listed(table, _finder(files, file.path.parent), name, reading):
            return replace(data, notes=(f"The labels are from {file.path}.", *data.notes))
    return image_files.in_class_folders(files, name, split)


def read_table_file(path: Path, reading: Reading) -> Dataset:
    """Its own rows, or the images in its folder if it has no text and seems to name them."""
    table, name = read_cells(path, path.name, reading), path.name
    first = all_text(table.head(1)).iloc[0]
    named = first[first.str.lower().str.endswith((*IMAGE_SUFFIXES,))]
    is_short = len(first) <= 3 and any(map(NAMES_A_FILE.search, table))
    has_text = reading.text_column or any(simplify(column) in TEXT_NAMES for column in table)
    if (len(named) or is_short) and not (has_text or reading.columns or reading.known):
        near = _finder(image_files.folder_files(path.parent), PurePosixPath())

        def find(cell: str) -> File | None:
            own = File.at(path.parent / cell, PurePosixPath(cell))
            return own if own.size and is_image(own) else near(cell)

        if data := _listed(table, find, name, reading):
            return data
        if len(named) and not reading.ignore_columns:
            raise InputError(
                f"{name} lists images under {named.index[0]!r}, and {named.iloc[0]!r} is not in "
                "its folder. Put it beside its images, or name that column in --ignore-columns."
            )
    return from_table(table, name, reading)


def _of_split(tables: list[File], name: str, split: str | None) -> list[File]:
    """Those of the wanted split, by default `train`; all if their names tell of none."""
    splits: dict[str, list[File]] = {}
    for file in sorted(tables, key=lambda one: one.path):
        splits.setdefault(["", *SPLIT.findall(str(file.path).lower())][-1], []).append(file)
    return of_split(splits, split, name)


def _table(file: File, reading: Reading) -> pd.DataFrame:
    limits.check_table(0 if reading.max_rows else file.size, file.path.name)
    return read_cells(file.read(), file.path.name, reading)


def _joined(tables: list[File], name: str, split: str | None, reading: Reading) -> pd.DataFrame:
    chosen = _of_split(tables, name, split)
    if len(chosen) > 1 and table_suffix(chosen[0].path.name) == ".txt":
        raise InputError(
            f"{name} holds {len(chosen):,} text files. Give one table, with a column of texts and "
            "a column of labels."
        )
    parts, names = [_table(file, reading) for file in chosen], [str(one.path) for one in chosen]
    if len({frozenset(part.columns) for part in parts}) > 1:
        raise InputError(f"{name} holds tables with different columns: {listed(names)}. Give one.")
    table = pd.concat(map(all_text, parts), ignore_index=True) if parts[1:] else parts[0]
    notes = [f"Of {len(tables)} tables, these were read and joined: {listed(names)}."]
    notes = [note for part in parts for note in part.attrs["notes"]] + notes * (len(tables) > 1)
    table.attrs = parts[0].attrs | {"notes": notes, "unread": sum(p.attrs["unread"] for p in parts)}
    return table


def _finder(files: list[File], folder: PurePosixPath) -> Finder:
    """By path, by file name, or by name without its ending. `folder` is the table's."""
    by_path = {file.path: file for file in files if is_image(file)}
    near = [path for path in by_path if path.is_relative_to(folder)] or by_path
    counts = Counter(name for path in near for name in (path.name, path.stem))
    by_name = {one: by_path[at] for at in near for one in (at.name, at.stem) if counts[one] == 1}

    def find(cell: str) -> File | None:
        path = PurePosixPath(cell.replace("\\", "/"))
        return by_path.get(folder / path) or by_path.get(path) or by_name.get(path.name)

    return find


def _listed(table: pd.DataFrame, find: Finder, name: str, reading: Reading) -> Dataset | None:
    """By the column in which most cells are different images; a named one before any other."""
    sample = all_text(table.head(SAMPLED_ROWS))
    for column in sorted(sample, key=lambda title: not NAMES_A_FILE.search(title)):
        found = {file.path for cell in sample[column] if len(cell) < 250 and (file := find(cell))}
        if len(found) > len(sample) / 2:
            break
    else:
        return None
    label = label_column(table.drop(columns=column), name, reading)
    files = [find(cell) for cell in all_text(table[[column]])[column]]
    there = table[[file is not None for file in files]]
    labels = labels_of(there[label], name).tolist() if label else None
    data = image_files.of_files(list(filter(None, files)), labels, name)
    return replace(
        data.skipping({IMAGE_NOT_FOUND: len(table) - len(there), UNREAD: table.attrs["unread"]}),
        rows=data.rows.assign(row=there.index),
        columns=other_columns(there, [column, label]),
        notes=(*table.attrs["notes"], f"The images are those listed under {column!r}."),
    )
