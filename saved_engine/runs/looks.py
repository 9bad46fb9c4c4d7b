"""The record of every look at a held-out set. It only grows: deleting a run undoes no look."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from safetensors import safe_open

from saved_engine.contract import Contract
from saved_engine.errors import DamagedError
from saved_engine.runs.record import MASKS, Look, RunRecord
from saved_engine.storage.files import write_whole
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.records import to_json
from saved_engine.storage.store import SHIPPED, Store

if TYPE_CHECKING:
    from saved_engine.runs.stored_run import StoredRun

FOLDER = "looks"
FORMAT_1_FOLDER = "scored"  # a folder for each held-out set, with an empty file for each run
SKETCH_KEYS, SHARED_ROWS = 64, 0.1
NOT_MASKS = ("scores", "multipliers", "thresholds")


@dataclass(frozen=True)
class Looks:
    """A verdict, beside all that are known on the same rows."""

    this: Look
    known: list[Look]  # the earliest first
    of_other_examples: int = 0  # shipped runs of other models, which were none of the user's tries

    @classmethod
    def at(cls, run: "StoredRun", contract: Contract, fresh: np.ndarray | None = None) -> "Looks":
        """The run's verdict under `contract`: on its held-out set, or on rows of `fresh` keys."""
        own = first_look(run.entry, run.store)
        this = msgspec.structs.replace(own, contract=contract, when=now(), shipped=False)
        known, others = [*_recorded(run.store), *run.record.looks], list[Look]()
        if fresh is None:
            for model, look in _shipped(run.store):
                (known if model == run.record.model else others).append(look)
            known += [*_of_format_1(run.store, own), own]
        else:
            this = msgspec.structs.replace(this, held_out=rows_digest(fresh), sketch=sketch(fresh))
        known = [look for look in known if _share_rows(look, this)]
        known.sort(key=lambda look: (not look.shipped, look.when))
        unique: dict[str, Look] = {}
        for look in (*known, this):
            unique.setdefault(_name(look), look)
        return cls(this, list(unique.values()), sum(_share_rows(look, this) for look in others))

    @property
    def is_first(self) -> bool:
        return _name(self.known[0]) == _name(self.this)

    @property
    def bound_was_chosen(self) -> bool:
        """Whether an earlier look could have shaped this bound, which ε, γ and η do not enter."""
        first, this = self.known[0], self.this
        limits = {"epsilon": 0, "gamma": 0, "eta": 0}
        before, after = (one.contract and one.contract.changed(**limits) for one in (first, this))
        return (first.held_out, first.masks, before) != (this.held_out, this.masks, after)

    @property
    def masks_tried(self) -> int:
        return len({look.masks for look in self.known}) + self.of_other_examples


def record_look(run: "StoredRun", fresh: np.ndarray | None = None) -> Looks:
    looks = Looks.at(run, run.contract, fresh)
    record_all(run.store, looks.known)
    return looks


def record_all(store: Store, looks: Iterable[Look]) -> None:
    for look in looks:
        path = store.home / FOLDER / f"{_name(look)}.json"
        if not (look.shipped or path.exists()):
            write_whole(path, msgspec.json.encode(look))


def first_look(entry: Entry, store: Store) -> Look:
    """The verdict that a run was stored with."""
    return _first_look(entry.path, entry.files[MASKS], entry.manifest["created"], store)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def rows_digest(keys: np.ndarray) -> str:
    return hashlib.sha256(np.sort(keys).tobytes()).hexdigest()[:16]


def sketch(keys: np.ndarray) -> tuple[int, ...]:
    return tuple(np.unique(keys)[:SKETCH_KEYS].tolist())


def masks_digest(entry: Entry) -> str:
    """The same for a run with only its verdict, and for that run with all its evidence."""
    content = hashlib.sha256()
    with safe_open(entry.file(MASKS), "numpy") as arrays:
        for name in sorted(set(arrays.keys()) - set(NOT_MASKS)):
            content.update(name.encode() + arrays.get_tensor(name).tobytes())
    return content.hexdigest()[:16]


@lru_cache(maxsize=16_384)
def _name(look: Look) -> str:
    return digest(look.held_out, look.masks, to_json(look.contract))


def _share_rows(first: Look, second: Look) -> bool:
    """Keys are hashes, so those below the end of both sketches are a random sample of each set."""
    if first.held_out == second.held_out or not (first.sketch and second.sketch):
        return first.held_out == second.held_out
    end = min(first.sketch[-1], second.sketch[-1])
    a, b = ({key for key in one.sketch if key <= end} for one in (first, second))
    return len(a & b) > SHARED_ROWS * min(len(a), len(b))


@lru_cache(maxsize=1024)
def _first_look(folder: Path, masks_checksum: str, created: str, store: Store) -> Look:
    entry = Entry.open(folder)
    record, masks = entry.record(RunRecord), masks_digest(entry)
    # A folder may have been saved under another contract than the one that it was made under.
    carried = (look for look in record.looks if look.masks == masks)
    own = (record.held_out, record.sketch, entry.id, masks, record.contract, record.created)
    return next(carried, Look(*own, store.is_shipped(entry)))


def _recorded(store: Store) -> list[Look]:
    folder = store.home / FOLDER
    names = os.listdir(folder) if folder.exists() else []  # noqa: PTH208  pages ask many times
    return [_read(folder, name) for name in names if name.endswith(".json")]


@lru_cache(maxsize=16_384)
def _read(folder: Path, name: str) -> Look:
    path = folder / name
    try:
        return msgspec.json.decode(path.read_bytes(), type=Look)
    except msgspec.DecodeError as error:
        raise DamagedError(f"{path} is damaged. Restore it from a copy, or delete it.") from error


@lru_cache(maxsize=16)
def _shipped(store: Store) -> list[tuple[str, Look]]:
    """Each with its model."""
    runs = (
        Entry.open(folder) for folder in store.folders("runs") if folder.is_relative_to(SHIPPED)
    )
    return [(run.manifest["model"], first_look(run, store)) for run in runs]


def _of_format_1(store: Store, own: Look) -> list[Look]:
    looks = []
    for path in (store.home / FORMAT_1_FOLDER / own.held_out).glob("*"):
        if run := store.find("runs", path.name):
            looks.append(first_look(run, store))
        else:
            when = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat()
            looks.append(Look(own.held_out, (), path.name, path.name, None, when))
    return looks
