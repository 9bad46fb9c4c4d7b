"""The one rule for every `--out`: what may be replaced, and what never is."""

import json
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from saved_engine.errors import InputError
from saved_engine.storage.files import work_folder, write_atomically
from saved_engine.storage.folders import MANIFEST, Builder, Entry, publish
from saved_engine.storage.store import Store

MAIN_ENTRY = "main.txt"  # in a run's zip, the id of the run
WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".th", ".bin", ".ckpt", ".pt2", ".onnx", ".h5")
# Kind of output → what only such a file has, near its start.
SIGNATURES = {
    "predictions": rb"\Arow,label,reference,decomposed,margin\b",
    "report": rb"<title>[^<]* \xc2\xb7 SAVED</title>",
    "explanation": rb'\A<!doctype html><meta charset="utf-8"><div class="tex2jax_ignore',
    "card": rb'\A<!doctype html><meta charset="utf-8"><div class="class-card',
    "study": rb'\A\{\s*"setups":',
    "capacity study": rb'\A\{\s*"results": \[\s*(\]|\{\s*"case":)',
}
SIGNED_BYTES = 4_096


@dataclass(frozen=True)
class Output:
    """A path of the user's, checked as soon as it is named and again before it is written."""

    path: Path
    kind: str  # a key of SIGNATURES, or a manifest's "kind"
    force: bool = False
    inputs: Sequence[Any] = ()  # whatever the same call reads; those that are paths count

    @classmethod
    def at(cls, out: str | Path, kind: str, force: bool = False, *inputs: Any) -> "Output":
        (output := cls(Path(out).expanduser(), kind, force, inputs)).check()
        return output

    def check(self) -> None:
        """A run's folder is let through, since it may turn out to hold the very same run."""
        path = self.path.resolve()
        nearest = next((parent for parent in path.parents if parent.exists()), path)
        if not nearest.is_dir():
            raise InputError(
                f"{nearest} is a file, so {self.path} cannot be made. Choose another --out."
            )
        if not path.exists() or (path.is_dir() and not any(path.iterdir())):
            return
        found = kind_of(path)
        if found == self.kind == "run" and path.is_dir():
            return
        if kept := self._protection(path, found):
            raise InputError(
                f"{self.path} is {kept}, which is never replaced. Choose another --out."
            )
        if found != self.kind and not self.force:
            raise InputError(
                f"{self.path} already exists, and is left as it is. Choose another --out, or add "
                "--force to replace it."
            )

    def _protection(self, path: Path, found: str | None) -> str | None:
        holder = kind_of(path.parent) if path.is_file() else None
        if found in ("run", "model") or holder in ("run", "model"):
            return f"a {found}" if found in ("run", "model") else f"part of a {holder}"
        for source in (one for one in self.inputs if isinstance(one, str | Path)):
            with suppress(OSError, ValueError):  # a sentence or a hub name is no path
                # A suffix after a colon names a split, or a function in the file.
                read = Path(re.sub(r"(?<=..):\w+$", "", str(source))).expanduser().resolve()
                if read.exists() and (path.samefile(read) or path.is_relative_to(read)):
                    return "an input"
        is_stored = path.parent.parent.is_relative_to(Store().home)
        return "part of the store" if is_stored else None

    def holds(self, run_id: str) -> bool:
        """Whether that run is there already. Another is never replaced."""
        if not (self.path.is_dir() and kind_of(self.path) == "run"):
            return False
        if Entry.open(self.path).id != run_id:
            raise InputError(f"{self.path} holds another run, which is kept. Choose another --out.")
        return True

    def write(self, content: bytes) -> Path:
        self.check()
        write_atomically(self.path, content)
        return self.path

    def publish(self, entry_id: str, build: Builder) -> Entry:
        """In a folder that is there, only files of the same name or of an earlier export go."""
        self.check()
        path = self.path.resolve()
        if not (path.exists() and (path.is_file() or any(path.iterdir()))):
            return publish(path, entry_id, build)
        if path.is_file():
            raise InputError(
                f"{self.path} is a file, and this writes a folder. Choose another --out."
            )
        if self.holds(entry_id):
            return Entry.open(path).verified()
        with work_folder(path.parent) as work:
            made = publish(work / "new", entry_id, build)
            old = Entry.open(path).files if kind_of(path) == "export" else {}
            for name in (name for name in made.files if name not in old and (path / name).exists()):
                Output(path / name, "", self.force, self.inputs).check()
            for name in (*made.files, MANIFEST):
                (made.path / name).replace(path / name)
            for name in set(old) - set(made.files):
                (path / Path(name).name).unlink(missing_ok=True)
        return Entry.open(path)


def kind_of(path: Path) -> str | None:
    """Of an output of SAVED's, or "model" for anyone's weights. None for anything else."""
    if path.is_dir():
        with suppress(OSError, ValueError, KeyError, TypeError):
            manifest = json.loads((path / MANIFEST).read_bytes())
            return manifest["checksum"] and manifest["kind"]
        if (path / "masks.safetensors").exists():  # with a damaged manifest
            return "run"
        has_weights = any(file.suffix in WEIGHT_SUFFIXES for file in path.iterdir())
        return "model" if has_weights and (path / "config.json").exists() else None
    if path.suffix.lower() in WEIGHT_SUFFIXES:
        return "model"
    if not path.is_file():
        return None
    if zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return "run" if MAIN_ENTRY in archive.namelist() else None
    with path.open("rb") as file:
        start = file.read(SIGNED_BYTES)
    return next((kind for kind, mark in SIGNATURES.items() if re.search(mark, start)), None)
