"""What a folder or a zip holds: tables, images in class folders, or images listed in a table."""

import re
from dataclasses import dataclass, replace

import pandas as pd

from saved_engine import limits
from saved_engine.data.columns import ColumnChoice, from_table
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import listed
from saved_engine.data.image_files import File, has_class_folders, is_image, read_image_files
from saved_engine.data.listed_images import finder_among, image_column, read_listed
from saved_engine.data.tables import read_table, table_suffix
from saved_engine.errors import InputError
from saved_engine.progress import Progress

SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev)(?:ing)?(?![a-z])")
SELDOM_DATA = (".txt", ".json")  # beside other tables, these are a read-me or settings


@dataclass(frozen=True)
class FolderReader:
    name: str
    split: str | None
    choice: ColumnChoice
    encoding: str | None
    progress: Progress

    def read(self, files: list[File]) -> Dataset:
        tables = [file for file in files if table_suffix(file.path.name)]
        tables = [one for one in tables if table_suffix(one.path.name) not in SELDOM_DATA] or tables
        if tables and not any(map(is_image, files)):
            return self._joined(tables)
        if tables and (self.choice.label or not has_class_folders(files)):
            for file in self._of_split(tables):
                if data := self._listed_in(file, files):
                    return data
        return read_image_files(files, self.name, self.progress, self.split)

    def _of_split(self, tables: list[File]) -> list[File]:
        """Those of the wanted split, by default `train`; all if their names tell of none."""
        splits: dict[str, list[File]] = {}
        for file in sorted(tables, key=lambda one: one.path):
            found = SPLIT.findall(str(file.path).lower())
            splits.setdefault(found[-1] if found else "", []).append(file)
        if self.split and self.split not in splits:
            known = ", ".join(filter(None, splits)) or "none"
            raise InputError(f"{self.name} has no split {self.split!r}. It has: {known}.")
        return splits.get(self.split or "train") or splits.get("") or next(iter(splits.values()))

    def _table(self, file: File) -> pd.DataFrame:
        limits.check_upload(file.size, file.path.name)
        return read_table(
            file.read(), file.path.name, expected=self.choice.expected, encoding=self.encoding
        )

    def _joined(self, tables: list[File]) -> Dataset:
        chosen = self._of_split(tables)
        if len(chosen) > 1 and table_suffix(chosen[0].path.name) == ".txt":
            raise InputError(
                f"{self.name} holds {len(chosen):,} text files. Give one table, with a column of "
                "texts and a column of labels."
            )
        parts, names = [*map(self._table, chosen)], [str(file.path) for file in chosen]
        if len({frozenset(part.columns) for part in parts}) > 1:
            raise InputError(
                f"{self.name} holds tables with different columns: {listed(names)}. Give one."
            )
        data = from_table(pd.concat(parts, ignore_index=True), self.name, self.choice)
        notes = [note for part in parts for note in part.attrs["notes"]]
        if len(tables) > 1:
            notes.append(f"Of {len(tables)} tables, these were read and joined: {listed(names)}.")
        return replace(data, notes=(*dict.fromkeys(notes), *data.notes))

    def _listed_in(self, file: File, files: list[File]) -> Dataset | None:
        try:
            table = self._table(file)
        except InputError:
            if table_suffix(file.path.name) in SELDOM_DATA:
                return None
            raise
        find = finder_among(files, file.path.parent)
        if not (column := image_column(table, find)):
            return None
        data = read_listed(table, column, find, self.name, self.choice, self.progress)
        return replace(data, notes=(f"The labels are from {file.path}.", *data.notes))
