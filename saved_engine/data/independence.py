"""A split whose held-out rows are independent of one another, and of all that was learned from."""

import re
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from saved_engine.data.copies import ModelView, copy_keys, is_known, known_keys
from saved_engine.data.dataset import Dataset, concat
from saved_engine.data.headers import listed
from saved_engine.data.keys import text_key
from saved_engine.data.splits import Split, split_rows, unseen_rows
from saved_engine.errors import InputError
from saved_engine.storage.arrays import read_arrays, write_arrays
from saved_engine.storage.folders import Entry, digest, file_digest
from saved_engine.storage.records import Record, to_json
from saved_engine.storage.store import Store

SPLITS, ARRAYS = "splits", "split.safetensors"
FOLDER, NAME_PREFIX = "folder", "prefix"  # groups that follow from an image's path


class Sampling(Record, frozen=True):
    """What was found about the rows, and done about it."""

    rows: int = 0
    copies: int = 0  # rows that repeat another, exactly or nearly
    group_column: str | None = None
    training_rows: int | None = None  # that were named with `exclude`, and found among the rows
    # Too few rows would be left if copies were kept apart.
    inseparable: bool = msgspec.field(default=False, name="entangled")

    @property
    def has_repeats(self) -> bool:
        """Whether the rows as they come differ from the distinct inputs."""
        return self.copies > 0 and not self.inseparable

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.has_repeats:
            notes.append(
                f"{self.copies:,} of {self.rows:,} rows are copies or near copies of others. "
                "A pass has to hold both with each counted once, and for the rows as they come."
            )
        if self.training_rows is not None:
            notes.append(
                f"{self.training_rows:,} rows match the excluded ones, and are not held out."
            )
        return notes


@dataclass(frozen=True, eq=False)
class IndependentSplit:
    split: Split
    sampling: Sampling = field(default_factory=Sampling)
    groups: np.ndarray | None = None  # [row] rows of one number may not be independent
    excluded: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))  # `known_keys`

    @classmethod
    def of(
        cls,
        data: Dataset,
        view: ModelView,
        *,
        held_out_from: int | None = None,
        trained_on: np.ndarray | None = None,
        excluded: Dataset | None = None,
        group_column: str | None = None,
    ) -> "IndependentSplit":
        """The first copy of each held-out input is kept, so no result has a say in the choice."""
        rows, keys = len(data), data.rows["key"].to_numpy()
        everything = concat(data, excluded) if excluded else data
        copies = copy_keys(everything, view)
        sides = group_keys(everything, group_column, copies) if group_column else copies
        named = np.isin(copies[:rows], copies[rows:]) | np.isin(sides[:rows], sides[rows:])
        learned = named if trained_on is None else named | is_known(data, trained_on)
        copies, sides = copies[:rows], sides[:rows]

        split = split_rows(sides, held_out_from=held_out_from, trained_on=sides[learned])
        held = np.flatnonzero(np.isin(sides, sides[split.held_out]))
        split = replace(split, held_out=held[unseen_rows(copies[held], np.delete(copies, held))])
        repeats = rows - len(np.unique(copies))
        sampling = Sampling(rows, repeats, group_column, int(named.sum()) if excluded else None)
        if not (split.is_enough or group_column or excluded):
            by_content = split_rows(keys, held_out_from=held_out_from, trained_on=keys[learned])
            if by_content.is_enough:  # all its rows are then one group, and no bound follows
                inseparable = Sampling(rows, repeats, inseparable=True)
                return cls(by_content, inseparable, np.zeros(rows, np.int32))
        found = cls(split, sampling, numbered(sides) if group_column else None)
        return replace(found, excluded=known_keys(excluded)) if excluded else found

    def follows_from(
        self, data: Dataset, held_out_from: int | None, trained_on: np.ndarray | None
    ) -> bool:
        """Whether the rows' keys alone give this split, so that there is nothing to store."""
        keys, found = data.rows["key"].to_numpy(), self.sampling
        plain = split_rows(keys, held_out_from=held_out_from, trained_on=trained_on)
        return found == Sampling(found.rows) and np.array_equal(plain.held_out, self.split.held_out)

    def store_in(self, store: Store) -> str:
        with tempfile.TemporaryDirectory() as folder:
            self.write(Path(folder))
            name = digest(SPLITS, to_json(self.sampling), file_digest(Path(folder, ARRAYS)))
        return store.ensure(SPLITS, name, self.write).id

    def write(self, folder: Path) -> Sampling:
        arrays = vars(self.split) | {"excluded": self.excluded, "groups": self.groups}
        write_arrays(folder / ARRAYS, arrays)
        return self.sampling

    @classmethod
    def read(cls, entry: Entry) -> "IndependentSplit":
        arrays = read_arrays(entry.file(ARRAYS))
        groups, excluded = arrays.pop("groups", None), arrays.pop("excluded")
        return cls(
            Split(**arrays),
            entry.record(Sampling),
            None if groups is None else numbered(groups),
            excluded,
        )


def numbered(groups: np.ndarray) -> np.ndarray:
    """From 0. A hash of a group's name must not be stored, since a guess could be tried on it."""
    return pd.factorize(groups)[0].astype(np.int32)


def rows_as_they_come(
    copies: np.ndarray, judged: np.ndarray, start: int
) -> tuple[np.ndarray, np.ndarray]:
    """A random sample of the rows from `start` on, as large as `judged`: those of its rows that
    have copies, and the judged rows that stand in for the others.

    `copies` is [row] keys. A popular input is thus in the sample on whichever side it fell.
    """
    rng = np.random.default_rng(0)
    has_copy = pd.Series(copies).duplicated(keep=False).to_numpy()
    drawn = start + rng.permutation(len(copies) - start)[: len(judged)]
    repeats = drawn[has_copy[drawn]]
    return repeats, rng.permutation(judged[~has_copy[judged]])[: len(drawn) - len(repeats)]


def group_keys(data: Dataset, column: str, alone: np.ndarray) -> np.ndarray:
    """[row] a hash of its group's name, or its key in `alone` if the cell is empty."""
    names = group_names(data, column)
    hashed = {name: text_key(f"group {name}") for name in names.unique()}
    return np.where(names == "", alone, np.array([hashed[name] for name in names], np.uint64))


def group_names(data: Dataset, column: str) -> pd.Series:
    own = [] if data.columns is None else list(data.columns)
    if data.columns is not None and column in own:
        return data.columns[column]
    paths = data.rows["text"]
    if data.has_paths:
        if column == FOLDER:
            return paths.map(lambda path: "/".join(path.split("/")[1:-1]))
        if column == NAME_PREFIX:
            return paths.map(lambda path: re.sub(r"[-_ ][^-_ ]*$", "", Path(path).stem))
        own += [FOLDER, NAME_PREFIX]
    choices = f"Use one of: {listed(own)}." if own else "Add it to the file."
    raise InputError(f"{data.name} has no column '{column}' to group its rows by. {choices}")
