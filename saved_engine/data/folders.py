"""What a folder or a zip holds: tables, images in class folders, or images listed in a table."""

import re
from dataclasses import replace

import pandas as pd

from saved_engine import limits
from saved_engine.data.columns import from_table
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import listed
from saved_engine.data.image_files import File, has_class_folders, in_class_folders, is_image
from saved_engine.data.listed_images import finder_among, listed_in
from saved_engine.data.options import Reading
from saved_engine.data.tables import all_text, read_cells, table_suffix
from saved_engine.errors import InputError

SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev)(?:ing)?(?![a-z])")
SELDOM_DATA = (".txt", ".json")  # beside other tables, these are a read-me or settings


def read_files(files: list[File], name: str, split: str | None, reading: Reading) -> Dataset:
    tables = [file for file in files if table_suffix(file.path.name)]
    tables = [one for one in tables if table_suffix(one.path.name) not in SELDOM_DATA] or tables
    if tables and not any(map(is_image, files)):
        return from_table(_joined(tables, name, split, reading), name, reading)
    may_list = tables and (reading.label_column or not has_class_folders(files))
    for file in _of_split(tables, name, split) if may_list else ():
        try:
            table = _table(file, reading)
        except InputError:
            if table_suffix(file.path.name) in SELDOM_DATA:
                continue
            raise
        if data := listed_in(table, finder_among(files, file.path.parent), name, reading):
            return replace(data, notes=(f"The labels are from {file.path}.", *data.notes))
    return in_class_folders(files, name, split)


def _of_split(tables: list[File], name: str, split: str | None) -> list[File]:
    """Those of the wanted split, by default `train`; all if their names tell of none."""
    splits: dict[str, list[File]] = {}
    for file in sorted(tables, key=lambda one: one.path):
        splits.setdefault(["", *SPLIT.findall(str(file.path).lower())][-1], []).append(file)
    if split and split not in splits:
        known = ", ".join(filter(None, splits)) or "none"
        raise InputError(f"{name} has no split {split!r}. It has: {known}.")
    return splits.get(split or "train") or splits.get("") or next(iter(splits.values()))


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
