"""The store: entries named by a digest of what determines them, which makes it the cache too."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import platformdirs

from saved_engine.errors import DamagedError, InputError
from saved_engine.paths import ASSETS
from saved_engine.storage.checkpoints import Checkpoint, checkpointed
from saved_engine.storage.folders import Builder, Entry, publish
from saved_engine.storage.hosts import is_abandoned, partial_prefix
from saved_engine.storage.records import Record

SHIPPED = ASSETS / "store"
EXAMPLES = "examples.json"
ENTRY_ID = re.compile(r"[0-9a-f]{16}")


class Store:
    """Folders `<kind>/<id>` under `home`, laid over the read-only shipped ones."""

    def __init__(self, home: str | Path | None = None, *, with_shipped: bool = True) -> None:
        chosen = home or os.environ.get("SAVED_HOME") or platformdirs.user_data_dir("saved")
        self.home = Path(chosen).expanduser().resolve()
        self._roots = tuple(dict.fromkeys([self.home, SHIPPED] if with_shipped else [self.home]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Store) and self._roots == other._roots

    def __hash__(self) -> int:
        return hash(self._roots)

    def find(self, kind: str, entry_id: str) -> Entry | None:
        if ENTRY_ID.fullmatch(entry_id):
            for root in self._roots:
                if (root / kind / entry_id).is_dir():
                    return Entry.open(root / kind / entry_id)
        return None

    def get(self, kind: str, entry_id: str) -> Entry:
        entry = self.find(kind, entry_id)
        if entry is None:
            raise InputError(
                f"'{entry_id}' is not among the {kind} stored in {self.home}. Set SAVED_HOME to "
                "the store that holds it, or open a zip of the run, which carries its model "
                "and data."
            )
        return entry

    def folders(self, kind: str) -> list[Path]:
        """Of every entry of a kind, by id."""
        found = {path.name: path for root in self._roots[::-1] for path in (root / kind).glob("*")}
        return [found[name] for name in sorted(found) if ENTRY_ID.fullmatch(name)]

    def entries(self, kind: str) -> Iterator[Entry]:
        """Every readable entry of a kind. One damaged entry does not hide the others."""
        for folder in self.folders(kind):
            with suppress(InputError):
                yield Entry.open(folder)

    def checkpoint(self, *request: object) -> AbstractContextManager[Checkpoint]:
        """Where the work that `request` determines is saved until it is done."""
        return checkpointed(self.home, *request)

    def ensure(self, kind: str, entry_id: str, build: Builder) -> Entry:
        """The stored entry, built first if it is missing or damaged."""
        target = self.home / kind / entry_id
        try:
            if entry := self.find(kind, entry_id):
                return entry.verified()
        except DamagedError:
            if target.exists():
                target.rename(
                    Path(tempfile.mkdtemp(prefix=".damaged-", dir=target.parent), entry_id)
                )
        self._sweep_partials(kind)
        return publish(target, entry_id, build)

    def ensure_resumably(
        self, kind: str, entry_id: str, build: Callable[[Path, Checkpoint], Record]
    ) -> Entry:
        with self.checkpoint(kind, entry_id) as checkpoint:
            return self.ensure(kind, entry_id, lambda folder: build(folder, checkpoint))

    def is_shipped(self, entry: Entry) -> bool:
        return entry.path.is_relative_to(SHIPPED)

    def delete(self, kind: str, entry_id: str) -> None:
        """By one rename, and only from the user's own store. It need not be there."""
        folder = self.home / kind / entry_id
        with (
            suppress(FileNotFoundError),
            tempfile.TemporaryDirectory(prefix=partial_prefix(), dir=folder.parent) as trash,
        ):
            folder.rename(Path(trash) / entry_id)

    def examples(self, kind: str) -> dict[str, str]:
        """Example name → id."""
        found: dict[str, str] = {}
        for path in (root / kind / EXAMPLES for root in reversed(self._roots)):
            if path.exists():
                found |= json.loads(path.read_bytes())
        return found

    def example(self, kind: str, name: str) -> Entry:
        examples = self.examples(kind)
        if name not in examples:
            known = ", ".join(f"example:{known}" for known in examples)
            raise InputError(f"There is no example:{name} among the {kind}. Use one of: {known}.")
        return self.get(kind, examples[name])

    def mark_example(self, kind: str, name: str, entry_id: str) -> None:
        text = json.dumps(self.examples(kind) | {name: entry_id}, indent=1)
        (self.home / kind / EXAMPLES).write_text(text + "\n", encoding="utf-8")

    def _sweep_partials(self, kind: str) -> None:
        """Remove what killed processes left half-written."""
        for path in (self.home / kind).glob(".partial-*"):
            if is_abandoned(path):
                shutil.rmtree(path, ignore_errors=True)
