"""What takes up the store's space, and freeing it without losing anything that was not named."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from saved_engine.data.independence import SPLITS
from saved_engine.errors import InputError
from saved_engine.runs import catalogue, upgrade
from saved_engine.runs.edits import RepairEdit
from saved_engine.runs.jobs import Queue
from saved_engine.runs.parts import PARTS
from saved_engine.storage.checkpoints import FOLDER as CHECKPOINTS
from saved_engine.storage.hosts import abandoned_in
from saved_engine.storage.store import Store

UPLOADS = "uploads"
CANCEL_SECONDS = 15  # for a cancelled job to let go of its run
ABOUT = {
    "runs": "Runs",
    "parts": "Evidence, diagnoses and exports",
    "models": "Models",
    "data": "Data",
    "stages": "Cached stages",
    UPLOADS: "Uploaded files",
    CHECKPOINTS: "Unfinished work",
    "looks": "Records of tries",
    "classroom": "What visitors have made",
    "in-use": "Locks",
}


@dataclass(frozen=True)
class Item:
    """A folder of the store."""

    kind: str
    path: Path
    name: str
    bytes: int

    @classmethod
    def at(cls, store: Store, path: Path, name: str = "") -> "Item":
        return cls(path.relative_to(store.home).parts[0], path, name or path.name, size_of(path))

    def to_json(self) -> dict[str, str | int]:
        return {"kind": self.kind, "id": self.path.name, "name": self.name, "bytes": self.bytes}


def size_of(folder: Path) -> int:
    try:
        return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    except FileNotFoundError:  # another process has just moved a file
        return size_of(folder)


def usage(store: Store) -> dict[str, int]:
    """Bytes by kind, the largest first. The shipped examples are not in the user's store."""
    sizes = {path.name: size_of(path) for path in store.home.glob("*") if path.is_dir()}
    return dict(sorted(sizes.items(), key=lambda item: -item[1]))


def recomputable(store: Store) -> list[Item]:
    """What can be computed again, and is not in use. While any work runs, its caches stay."""
    return [Item.at(store, path) for path in dict.fromkeys(_recomputable(store))]


def _recomputable(store: Store) -> Iterator[Path]:
    for parent in (*store.home.glob("*/"), *store.home.glob("parts/[!.]*/")):
        yield from (*abandoned_in(parent), *parent.glob(".damaged-*"))
    if store.in_use() is not None:
        return
    runs, stored = catalogue.all_runs(store), {folder.name for folder in store.folders("runs")}
    for folder in store.home.glob("parts/[!.]*/"):
        if folder.name not in stored:
            yield folder
            continue
        for entry in store.entries(f"parts/{folder.name}"):
            part = PARTS.get(entry.manifest.get("part", ""))
            if part and part.is_cache and not store.is_shipped(entry):
                yield entry.path
    subjects = {run.plan.subject.id for run in runs}
    for entry in store.entries("stages"):
        if not (entry.manifest.get("subject") in subjects or store.is_shipped(entry)):
            yield entry.path
    if len(runs) == len(stored):  # else a damaged run may need any of these
        splits = {run.plan.subject.split for run in runs}
        yield from (path for path in store.home.glob(f"{SPLITS}/[!.]*") if path.name not in splits)
        yield from upgrade.orphans(store, [run.entry for run in runs])
    yield from store.home.glob(f"{CHECKPOINTS}/[!.]*")


def unused(store: Store, going: Sequence[str] = ()) -> list[Item]:
    """Models, data and uploads that no run uses. Each may be the only copy, so it needs naming."""
    plans = [run.plan for run in catalogue.all_runs(store) if run.id not in going]
    used = {name for plan in plans for name in (plan.subject.model, plan.subject.data)}
    used |= {plan.edit.examples for plan in plans if isinstance(plan.edit, RepairEdit)}
    items = [
        Item.at(store, entry.path, entry.manifest["name"])
        for kind in ("models", "data")
        for entry in store.entries(kind)
        if not (entry.id in used or store.is_shipped(entry))
    ]
    uploads = sorted(store.home.glob(f"{UPLOADS}/[!.]*/"))
    return items + [Item.at(store, path, next(path.iterdir(), path).name) for path in uploads]


def named(store: Store, ids: Sequence[str]) -> list[Item]:
    """Runs with those that started from them, children first; and items of `unused`."""
    runs, going = {run.id: run for run in catalogue.all_runs(store)}, dict[str, str]()
    for name in ids:
        if name.startswith("example:") or (name in runs and store.is_shipped(runs[name].entry)):
            raise InputError("Shipped examples cannot be deleted.")
        if name in runs:
            related = (*catalogue.descendants(runs[name])[::-1], runs[name])
            going |= {run.id: catalogue.described(run) for run in related}
        elif name in (folder.name for folder in store.folders("runs")):
            going[name] = "a damaged run"
    items = [Item.at(store, store.home / "runs" / name, title) for name, title in going.items()]
    items += [Item.at(store, path) for path in store.home.glob("parts/*") if path.name in going]
    items += [item for item in unused(store, list(going)) if item.path.name in ids]
    if unknown := set(ids) - {item.path.name for item in items}:
        raise InputError(
            f"'{min(unknown)}' is no run, nor a model, data or upload that no run uses. "
            "`saved runs` and `saved storage` list those."
        )
    return items


def clean(store: Store) -> list[Item]:
    with store.lock():
        return _removed(store, recomputable(store))


def delete(store: Store, shown: Sequence[Item]) -> list[Item]:
    """The items of `named`, unless more would now go. Jobs on those runs are cancelled first."""
    ids = [item.path.name for item in shown]
    runs = {item.path.name for item in shown if item.kind == "runs"}
    patience = time.monotonic() + CANCEL_SECONDS * Queue(store).cancel_on(runs)
    while runs & (store.in_use() or set()) and time.monotonic() < patience:
        time.sleep(0.1)
    with store.lock():
        items, in_use = named(store, ids), store.in_use()
        has_sources = any(item.kind not in ("runs", "parts") for item in items)
        if in_use is not None and (has_sources or runs & in_use):
            raise InputError("Work that is running may need this. Wait for it, or stop it.")
        if not {item.path.name for item in items} <= set(ids):
            raise InputError("A refinement has been added since the list was made. Look again.")
        return _removed(store, items)


def _removed(store: Store, items: list[Item]) -> list[Item]:
    """Each goes by one rename, and children before their parents, so a kill leaves no orphan."""
    for item in items:
        store.delete(str(item.path.parent.relative_to(store.home)), item.path.name)
        if item.kind == "runs":
            (store.home / "names" / item.path.name).unlink(missing_ok=True)
    return items


def in_words(count: int) -> str:
    return tqdm.format_sizeof(count, "B")
