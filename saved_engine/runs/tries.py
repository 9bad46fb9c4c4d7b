"""Numbering the tries on a set of held-out rows, so that they can share one risk δ.

The record only grows: deleting a run undoes no try.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock
from msgspec.structs import replace

from saved_engine.runs import upgrade
from saved_engine.runs.record import RunRecord, Try
from saved_engine.storage.files import write_atomically
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.store import SHIPPED, Store

FOLDER = "looks"
SKETCH_KEYS = 64
SHARED_ROWS = 0.1  # two sets that have more in common count as one


class Tries:
    """Those that a store knows of, with those that `run` brought from elsewhere."""

    def __init__(self, store: Store, model: str, brought: Iterable[Try] = ()) -> None:
        self.store, self.model, self.brought = store, model, list(brought)
        self.folder = store.home / FOLDER

    def number(self, this: Try) -> int:
        """The one that it got first, or else the next. Raises OSError if that cannot be kept."""
        if (stored := _read(self.folder / _file(this))) and stored.number:
            return stored.number
        if known := self.on_rows_of(this).get(_file(this)):
            return known.number or 1
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "numbering.lock"):
            known_tries = self.on_rows_of(this)
            new = known_tries.get(_file(this)) or replace(this, number=self.next_number(this))
            self.keep([*(one for one in self.brought if _file(one) in known_tries), new])
        return new.number or 1

    def next_number(self, this: Try) -> int:
        """A record that cannot be read counts as a try on these rows, since it may have been."""
        numbers = [one.number or 0 for one in self.on_rows_of(this).values()]
        return max([len(numbers), *numbers]) + self._recorded().count(None) + 1

    def on_rows_of(self, this: Try) -> dict[str, Try]:
        """By file name, each with its number. Those without one are numbered in order of time."""
        recorded = self._recorded()
        own = [*filter(None, recorded), *self.brought]
        own += msgspec.convert([*upgrade.format_1_tries(self.store, this.held_out)], list[Try])
        own.sort(key=lambda one: (one.number is None, one.when))
        found: dict[str, Try] = {}
        for one in (*_shipped(self.store, self.model), *own):
            if _share_rows(one.held_out, one.sketch, this.held_out, this.sketch):
                found.setdefault(_file(one), one)
        unnumbered = [name for name, one in found.items() if one.number is None]
        for number, name in enumerate(unnumbered, 1 + recorded.count(None)):
            found[name] = replace(found[name], number=number)
        return found

    def keep(self, tries: Iterable[Try]) -> None:
        for one in tries:
            if not _read(path := self.folder / _file(one)):
                write_atomically(path, msgspec.json.encode(one))

    def _recorded(self) -> list[Try | None]:
        names = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208  quicker
        return [_read(self.folder / name) for name in names if name.endswith(".json")]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def rows_digest(keys: np.ndarray) -> str:
    return hashlib.sha256(np.sort(keys).tobytes()).hexdigest()[:16]


def sketch(keys: np.ndarray) -> tuple[int, ...]:
    return tuple(np.unique(keys)[:SKETCH_KEYS].tolist())


def try_of(record: RunRecord, kappa: float, judged_on: str) -> Try:
    """ε, γ and η do not enter the bound, and δ and the kind of bound only widen it."""
    return Try(record.held_out, record.sketch, record.digest, kappa, judged_on, now())


@lru_cache(maxsize=16_384)
def _file(one: Try) -> str:
    return f"{digest(one.held_out, one.masks, one.kappa, one.judged_on)}.json"


@lru_cache(maxsize=16_384)
def _share_rows(first: str, one: tuple[int, ...], second: str, other: tuple[int, ...]) -> bool:
    """Keys are hashes, so those below the end of both sketches are a random sample of each set."""
    if first == second or not (one and other):
        return first == second
    a, b = ({key for key in keys if key <= min(one[-1], other[-1])} for keys in (one, other))
    return len(a & b) > SHARED_ROWS * min(len(a), len(b))


def _read(path: Path) -> Try | None:
    """None if it is missing or damaged."""
    try:
        return _parsed(path, path.stat().st_mtime_ns)
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, AttributeError):
        return None


@lru_cache(maxsize=16_384)
def _parsed(path: Path, modified: int) -> Try:
    return msgspec.convert(upgrade.as_try(json.loads(path.read_bytes())), Try)


@lru_cache(maxsize=16)
def _shipped(store: Store, model: str) -> list[Try]:
    """An example's listed runs were its first tries, whatever the user's clock says."""
    runs = [Entry.open(one) for one in store.folders("runs") if one.is_relative_to(SHIPPED)]
    own = [upgrade.run_manifest(run, store) for run in runs if run.manifest["model"] == model]
    roots = store.examples("runs").values()
    listed = [run for run in own if (run["plan"]["root"] or run["id"]) in roots]
    records = sorted(msgspec.convert(listed, list[RunRecord]), key=lambda record: record.created)
    return [
        replace(try_of(record, record.plan.kappa, "natural"), when=record.created)
        for record in records
    ]
