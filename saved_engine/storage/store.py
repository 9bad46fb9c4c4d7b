"""The store: entries named by a digest of what determines them, which makes it the cache too."""

import json
import os
import re
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from saved_engine.errors import DamagedError, InputError
from saved_engine.paths import ASSETS
from saved_engine.storage.checkpoints import Checkpoint, checkpointed
from saved_engine.storage.files import work_folder
from saved_engine.storage.folders import Builder, Entry, publish
from saved_engine.storage.hosts import is_abandoned, partial_prefix

SHIPPED = ASSETS / "store"
EXAMPLES = "examples.json"
ENTRY_ID = re.compile(r"[0-9a-f]{16}")
IN_USE = "in-use"
PRIVATE = 0o700


class Store:
    """Folders `<kind>/<id>` under `home`, laid over the read-only shipped ones."""

    def __init__(self, home: str | Path | None = None, *, with_shipped: bool = True) -> None:
        chosen = home or os.environ.get("SAVED_HOME") or _default_home()
        self.home = Path(chosen).expanduser().resolve()
        self._roots = tuple(dict.fromkeys([self.home, SHIPPED] if with_shipped else [self.home]))
        self._make_private()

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

    def has(self, kind: str, entry_id: str) -> bool:
        """False for a damaged entry too, which `ensure` would build again."""
        with suppress(DamagedError):
            return bool((entry := self.find(kind, entry_id)) and entry.verified())
        return False

    def lock(self) -> FileLock:
        """Held while deleting, so that no work starts on what is about to go."""
        return FileLock(self.home / "deleting.lock")

    @contextmanager
    def using(self, *runs: str | None) -> Iterator[None]:
        """During the block, these runs are not deleted, nor is any model, data or cache."""
        with ExitStack() as stack:
            with suppress(OSError), self.lock():  # nothing is deleted from a read-only store
                note = stack.enter_context(work_folder(self.home / IN_USE))
                for run in filter(None, runs):
                    (note / run).touch()
            yield

    def in_use(self) -> set[str] | None:
        """The runs that living processes are `using`. None if no work is running."""
        notes = [one for one in self.home.glob(f"{IN_USE}/.partial-*") if not is_abandoned(one)]
        runs: set[str] = set()
        for note in notes:
            with suppress(FileNotFoundError):  # that work has just ended
                runs |= {run.name for run in note.iterdir()}
        return runs if notes else None

    @contextmanager
    def checkpoint(self, *request: object) -> Iterator[Checkpoint]:
        """Where the work that `request` determines is saved until it is done."""
        with self.using(), checkpointed(self.home, *request) as checkpoint:
            yield checkpoint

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
        return publish(target, entry_id, build)

    def ensure_resumably(
        self, kind: str, entry_id: str, build: Callable[[Path, Checkpoint], Any]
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

    def _make_private(self) -> None:
        """A folder that the user has chosen, and filled or opened to a group, keeps its mode."""
        with suppress(OSError):  # it may be read-only, or another user's
            self.home.mkdir(PRIVATE, parents=True, exist_ok=True)
            mode, is_default = self.home.stat().st_mode, self.home == _default_home()
            if mode & ~PRIVATE & 0o777 and (
                is_default or not (mode & stat.S_IWGRP or any(self.home.iterdir()))
            ):
                self.home.chmod(PRIVATE)


def _default_home() -> Path:
    return platformdirs.user_data_path("saved").resolve()
