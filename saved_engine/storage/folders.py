"""Immutable, checksummed folders that appear by one atomic rename."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from saved_engine.errors import DamagedError, InputError
from saved_engine.storage.files import sync, work_folder
from saved_engine.storage.records import FORMAT, Record, to_json

MANIFEST = "manifest.json"

AnyRecord = TypeVar("AnyRecord", bound=Record)
Builder = Callable[[Path], Record | Mapping[str, Any]]
"""Writes files into an empty folder and returns what its manifest should say."""


def digest(*parts: object) -> str:
    """A short name for JSON-like values, the same on every machine."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True, eq=False)
class Entry:
    """A published folder. Reach its files through `file`, which checks them first."""

    path: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> "Entry":
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            newer = manifest["format"] > FORMAT
            checksum = manifest.pop("checksum", None)
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise _damaged(path, MANIFEST, "is missing or unreadable") from error
        if newer:
            raise InputError(
                f"{path} has format {manifest['format']}, and this SAVED reads up to {FORMAT}. "
                "Upgrade SAVED to open it."
            )
        if checksum != digest(manifest):
            raise _damaged(path, MANIFEST, "has been changed")
        return cls(path, manifest)

    def record(self, kind: type[AnyRecord]) -> AnyRecord:
        try:
            return msgspec.convert(self.manifest, kind)
        except msgspec.ValidationError as error:
            raise _damaged(self.path, MANIFEST, f"is not what was expected ({error})") from error

    @property
    def id(self) -> str:
        return self.manifest["id"]

    @property
    def files(self) -> dict[str, str]:
        """Name → SHA-256."""
        return self.manifest["files"]

    def file(self, name: str) -> Path:
        path = self.path / name
        if name not in self.files or path.parent != self.path or not path.is_file():
            raise _damaged(self.path, name, "is missing")
        if file_digest(path) != self.files[name]:
            raise _damaged(self.path, name, "does not match its checksum")
        return path

    def verified(self) -> "Entry":
        for name in self.files:
            self.file(name)
        return self

    def copier(self, **changes: Any) -> Builder:
        """A builder that writes this entry again, with `changes` to its manifest."""

        def build(folder: Path) -> dict[str, Any]:
            for name in self.files:
                shutil.copyfile(self.file(name), folder / name)
            return self.manifest | changes

        return build


def publish(target: Path, entry_id: str, build: Builder) -> Entry:
    """Build a folder beside `target` and rename it into place, so nobody sees half of it."""
    with work_folder(target.parent) as work:
        folder = work / "entry"
        folder.mkdir()
        manifest = to_json(build(folder))
        files = {path.name: file_digest(path) for path in sorted(folder.iterdir())}
        manifest = json.loads(json.dumps(manifest | {"format": FORMAT, "id": entry_id}))
        manifest["files"] = files
        text = json.dumps(manifest | {"checksum": digest(manifest)}, indent=1)
        (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")
        for path in (*folder.iterdir(), folder):
            sync(path)
        try:
            folder.rename(target)
        except OSError:
            # Another process may have published the same entry first.
            if not (target / MANIFEST).exists():
                raise
    sync(target.parent)
    return Entry.open(target)


def _damaged(folder: Path, name: str, fault: str) -> DamagedError:
    return DamagedError(
        f"{folder} is damaged: {name} {fault}. Restore the folder from a copy, or delete it and "
        "repeat the command that made it."
    )
