"""Taking a run out of the store, and bringing one in."""

import io
import tempfile
import zipfile
from collections.abc import Sequence
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import msgspec

from saved_engine.contract import Contract
from saved_engine.data.independence import SPLITS
from saved_engine.errors import DamagedError, InputError
from saved_engine.runs import upgrade
from saved_engine.runs.catalogue import given_name, rename
from saved_engine.runs.edits import RepairEdit
from saved_engine.runs.plan import Subject
from saved_engine.runs.record import Try
from saved_engine.runs.run import StoredRun
from saved_engine.storage.archives import DAMAGED, open_zip
from saved_engine.storage.files import write_atomically
from saved_engine.storage.folders import MANIFEST, Builder, Entry, digest, publish
from saved_engine.storage.records import Record, to_json
from saved_engine.storage.store import ENTRY_ID, Store

MAIN_ENTRY = "main.txt"
COVER = "cover.json"
SHARED = ("models", "data", SPLITS)  # entries that are named by their content


class Cover(Record, frozen=True):
    """What a zip says of its run, beyond the entries."""

    contract: Contract | None = None
    tries: list[dict[str, Any]] = msgspec.field(default_factory=list, name="looks")
    name: str | None = None


def require_free(path: Path, entry_id: str | None = None) -> None:
    """Refuse an output that cannot be written, before any long work is done for it."""
    nearest = next(parent for parent in path.resolve().parents if parent.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, so {path} cannot be made. Choose another --out.")
    if path.is_file() or (path.is_dir() and any(path.iterdir()) and not (path / MANIFEST).exists()):
        raise InputError(f"{path} already exists, and is left as it is. Choose another --out.")
    if entry_id and (path / MANIFEST).exists() and Entry.open(path).id != entry_id:
        raise InputError(f"{path} holds another result, which is kept. Choose another --out.")


def write_folder(path: Path, entry_id: str, build: Builder) -> Entry:
    """Publish at a path of the user's. A folder that holds something else is never replaced."""
    require_free(path, entry_id)
    if (path / MANIFEST).exists():
        return Entry.open(path).verified()
    return publish(path.resolve(), entry_id, build)


def known_tries(run: StoredRun) -> list[Try]:
    run.verdict()
    return list(run.tries.on_rows_of(run.this_try).values())


def save_run(run: StoredRun, path: Path) -> Path:
    if path.suffix.lower() == ".zip":
        require_free(path)
        write_atomically(path, zipped(run))
        return path
    build = run.copier(contract=run.contract, tries=known_tries(run))
    written = StoredRun.of(write_folder(path, run.id, build), run.store)
    if written.key != run.key:
        raise InputError(f"{path} holds other masks, which are kept. Choose another --out.")
    if written.contract != run.contract:
        raise InputError(
            f"{path} holds these masks under other thresholds, and is left as it is. Judge it "
            "with `saved check` and the new thresholds, or choose another --out."
        )
    return path


def zipped(run: StoredRun) -> bytes:
    """The run with its ancestors, model and data: all that another installation needs."""
    store, runs, entries = run.store, [run], subject_entries(run.store, run.plan.subject)
    while parent := runs[0].plan.parent:
        runs.insert(0, StoredRun.of(store.get("runs", parent), store))
    for edit in (one.plan.edit for one in runs):
        if isinstance(edit, RepairEdit) and (examples := store.find("data", edit.examples)):
            entries.append(("data", examples))
    return pack(entries, runs, Cover(run.contract, to_json(known_tries(run)), given_name(run)))


def subject_entries(store: Store, subject: Subject) -> list[tuple[str, Entry]]:
    names = zip(SHARED, (subject.model, subject.data, subject.split), strict=True)
    return [(kind, store.get(kind, name)) for kind, name in names if name]


def pack(
    entries: Sequence[tuple[str, Entry]], runs: Sequence[StoredRun] = (), cover: Cover | None = None
) -> bytes:
    """A zip of (kind, entry) pairs and of runs. The last is what the zip is about."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, tempfile.TemporaryDirectory() as work:
        copies = [("runs", publish(Path(work, run.id), run.id, run.copier())) for run in runs]
        entries = [*entries, *copies]
        archive.writestr(MAIN_ENTRY, entries[-1][1].id)
        archive.writestr(COVER, msgspec.json.encode(cover or Cover()))
        for place, entry in {f"{kind}/{entry.id}": entry for kind, entry in entries}.items():
            for name in (*entry.verified().files, MANIFEST):
                archive.write(entry.path / name, f"{place}/{name}")
    return buffer.getvalue()


def import_zip(source: Path | bytes, store: Store) -> StoredRun:
    """Add a zip's entries to the store, and return its run under the contract it was saved with."""
    main, cover = unpack(source, store)
    run = StoredRun.of(store.get("runs", main), store)
    run.tries.keep(msgspec.convert([upgrade.as_try(one) for one in cover.tries], list[Try]))
    if cover.name and not given_name(run):
        rename(run, cover.name)
    return run.under(cover.contract or run.contract)


def unpack(source: Path | bytes, store: Store) -> tuple[str, Cover]:
    """Add a zip's entries to the store, and return the id there of the one that it is about."""
    not_a_run = "This is not a zipped SAVED run, or it is damaged. Export it again."
    with tempfile.TemporaryDirectory() as work:
        try:
            with open_zip(source, "The zip") as archive:
                main = archive.read(MAIN_ENTRY).decode()
                text = archive.read(COVER) if COVER in archive.namelist() else b"{}"
                cover = msgspec.json.decode(text, type=Cover)
                archive.extractall(work)
        except (*DAMAGED, KeyError, msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(not_a_run) from error
        entries = {
            kind: [Entry.open(path).verified() for path in Path(work, kind).glob("*")]
            for kind in (*SHARED, "runs")
        }
        if not all(ENTRY_ID.fullmatch(one.id) for own in entries.values() for one in own):
            raise InputError(not_a_run)
        for kind in SHARED:  # first, so that no run arrives before its model
            for entry in entries[kind]:
                store.ensure(kind, entry.id, entry.copier())
        unzipped = Store(work, with_shipped=False)
        runs = {entry.id: StoredRun.of(entry, unzipped) for entry in entries["runs"]}
        parents = {name: {run.plan.parent} & set(runs) for name, run in runs.items()}
        new_ids: dict[Any, str] = {}
        for name in TopologicalSorter(parents).static_order():
            new_ids[name] = import_run(runs[str(name)], store, new_ids).id
    return new_ids.get(main, main), cover


def has_other_masks(run: StoredRun, store: Store) -> bool:
    """One plan gives other masks on another device, or with other libraries."""
    try:
        local = store.find("runs", run.id)
        return local is not None and StoredRun.of(local, store).key != run.key
    except DamagedError:  # it will be replaced
        return False


def import_run(run: StoredRun, store: Store, new_ids: dict[Any, str]) -> StoredRun:
    """Store a run from elsewhere: under a new id, if its own or its parent's is taken here."""
    plan, name = to_json(run.plan), run.id
    ancestors = {key: new_ids.get(plan[key], plan[key]) for key in ("parent", "root")}
    if has_other_masks(run, store) or plan | ancestors != plan:
        name = digest("adopted", name, run.record.digest)
    stored = StoredRun.of(store.ensure("runs", name, run.copier(plan=plan | ancestors)), store)
    stored.tries.keep(run.record.tries)
    return stored
