"""What takes up the store's space, and freeing what no run needs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from saved_engine.errors import InputError
from saved_engine.runs import catalogue, upgrade
from saved_engine.runs.jobs import Queue
from saved_engine.runs.run import StoredRun
from saved_engine.storage.store import Store

UPLOADS = "uploads"
SCRATCH = (UPLOADS, "checkpoints", "budgets", "logpool-stages")  # no finished result reads these
ABOUT = {
    "runs": "Runs",
    "parts": "Their evidence, diagnoses and exports",
    "models": "Models",
    "data": "Data",
    "stages": "Cached stages",
    UPLOADS: "Uploaded files",
    "checkpoints": "Unfinished work",
}


@dataclass(frozen=True)
class Item:
    """A folder of the store."""

    kind: str
    path: Path
    name: str
    bytes: int

    @classmethod
    def at(cls, path: Path, name: str = "") -> "Item":
        return cls(path.parent.name, path, name or path.name, size_of(path))

    def to_json(self) -> dict[str, str | int]:
        return {"kind": self.kind, "id": self.path.name, "name": self.name, "bytes": self.bytes}


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def usage(store: Store) -> dict[str, int]:
    """Bytes by kind, the largest first. The shipped examples are not in the user's store."""
    sizes = {path.name: size_of(path) for path in store.home.glob("*") if path.is_dir()}
    return dict(sorted(sizes.items(), key=lambda item: -item[1]))


def removal(store: Store, runs: Sequence[StoredRun] = (), *, unneeded: bool = False) -> list[Item]:
    """What goes with `runs`, those that started from them included; and all that no other needs."""
    if any(store.is_shipped(run.entry) for run in runs):
        raise InputError("Shipped examples cannot be deleted.")
    gone = {one.id: one for run in runs for one in (*catalogue.descendants(run)[::-1], run)}
    items = [Item.at(run.entry.path, catalogue.name_of(run)) for run in gone.values()]
    parts = (store.home / run.parts_kind for run in gone.values())
    items += [Item.at(path) for path in parts if path.exists()]
    if unneeded:
        left = [run for run in catalogue.all_runs(store) if run.id not in gone]
        if len(left) + len(gone) < len(store.folders("runs")):
            raise InputError(
                "A stored run is damaged or of a newer format, so what it needs is not known. "
                "Restore it, or remove its folder, before cleaning up."
            )
        items += _unneeded(store, left)
    return list({item.path: item for item in items}.values())


def remove(store: Store, items: Sequence[Item]) -> None:
    """Children go before their parents, each by one rename, so a kill leaves no orphan."""
    if any(item.kind not in ("runs", "parts") for item in items) and Queue(store).is_busy():
        raise InputError("A job is running, and may need these files. Wait for it, or cancel it.")
    for item in items:
        store.delete(item.kind, item.path.name)
        if item.kind == "runs":
            (store.home / "names" / item.path.name).unlink(missing_ok=True)


def _unneeded(store: Store, runs: Sequence[StoredRun]) -> Iterator[Item]:
    subjects = {run.plan.subject for run in runs}
    examples = {getattr(run.plan.edit, "examples", None) for run in runs}
    ids = {run.id for run in runs}
    needed: dict[str, Collection[str | None]] = {
        "models": {subject.model for subject in subjects},
        "data": {subject.data for subject in subjects} | examples,
        "splits": {subject.split for subject in subjects},
    }
    for kind, wanted in needed.items():
        for entry in store.entries(kind):
            if not (entry.id in wanted or store.is_shipped(entry)):
                yield Item.at(entry.path, entry.manifest.get("name", ""))
    for entry in store.entries("stages"):
        is_needed = entry.manifest.get("subject") in {subject.id for subject in subjects}
        if not (is_needed or store.is_shipped(entry)):
            yield Item.at(entry.path)
    yield from (Item.at(path) for path in store.home.glob("parts/*") if path.name not in ids)
    yield from map(Item.at, upgrade.orphans(store, [run.entry for run in runs]))
    for kind in SCRATCH:
        for folder in sorted((store.home / kind).glob("[!.]*/")):
            yield Item.at(folder, next(folder.iterdir(), folder).name if kind == UPLOADS else "")
    for set_aside in store.home.glob("*/.damaged-*"):
        yield Item.at(set_aside, "set aside as damaged")


def in_words(count: int) -> str:
    return tqdm.format_sizeof(count, "B")
