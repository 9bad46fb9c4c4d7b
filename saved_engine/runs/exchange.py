"""Taking a run out of the store, and bringing one in."""

import io
import tempfile
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import msgspec

from saved_engine.contract import Contract
from saved_engine.data.independence import SPLITS
from saved_engine.errors import DamagedError, InputError
from saved_engine.runs.catalogue import given_name, rename
from saved_engine.runs.derived import Derived
from saved_engine.runs.edits import RepairEdit
from saved_engine.runs.looks import masks_digest, record_all, record_look
from saved_engine.runs.plan import Subject
from saved_engine.runs.record import Look, RunRecord
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.archives import DAMAGED, open_zip
from saved_engine.storage.files import write_whole
from saved_engine.storage.folders import MANIFEST, Builder, Entry, digest, publish
from saved_engine.storage.records import Record
from saved_engine.storage.store import ENTRY_ID, Store

MAIN_ENTRY = "main.txt"
COVER = "cover.json"
REPAIRS = "repairs"
SHARED = ("models", "data", SPLITS)  # entries that are named by their content


class Cover(Record, frozen=True):
    """What a zip says of its run, beyond the entries."""

    contract: Contract | None = None
    looks: tuple[Look, ...] = ()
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


def save_run(run: StoredRun, path: Path) -> Path:
    if path.suffix.lower() == ".zip":
        require_free(path)
        write_whole(path, zipped(run))
        return path
    looks = record_look(run).known
    written = write_folder(path, run.id, run.whole.copier(contract=run.contract, looks=looks))
    if masks_digest(written) != masks_digest(run.entry):
        raise InputError(f"{path} holds other masks, which are kept. Choose another --out.")
    if written.record(RunRecord).contract != run.contract:
        raise InputError(
            f"{path} holds these masks under other thresholds, and is left as it is. Judge it "
            "with `saved check` and the new thresholds, or choose another --out."
        )
    return path


def zipped(run: StoredRun) -> bytes:
    """The run with its ancestors, model and data: all that another installation needs."""
    cover = Cover(run.contract, tuple(record_look(run).known), given_name(run))
    return pack([*subject_entries(run.store, run.plan.subject), *line_entries(run)], cover)


def line_entries(run: StoredRun) -> list[tuple[str, Entry]]:
    """From the run's root to itself, each with all its evidence and the record of any repair."""
    store, entries = run.store, []
    if run.plan.parent:
        entries = line_entries(run.of(store.get("runs", run.plan.parent), store))
    if isinstance(edit := run.plan.edit, RepairEdit):
        found = {"data": store.find("data", edit.examples), REPAIRS: Derived(REPAIRS, run).find()}
        entries += [(kind, entry) for kind, entry in found.items() if entry]
    return [*entries, ("runs", run.whole)]


def subject_entries(store: Store, subject: Subject) -> list[tuple[str, Entry]]:
    names = zip(SHARED, (subject.model, subject.data, subject.split), strict=True)
    return [(kind, store.get(kind, name)) for kind, name in names if name]


def pack(entries: list[tuple[str, Entry]], cover: Cover | None = None) -> bytes:
    """A zip of (kind, entry) pairs. The last is what the zip is about."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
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
        except (*DAMAGED, KeyError, UnicodeDecodeError, msgspec.DecodeError) as error:
            raise InputError(not_a_run) from error
        entries = {
            kind: [Entry.open(path).verified() for path in Path(work, kind).glob("*")]
            for kind in (*SHARED, "runs", REPAIRS)
        }
        if not all(ENTRY_ID.fullmatch(one.id) for own in entries.values() for one in own):
            raise InputError(not_a_run)
        for kind in SHARED:  # first, so that no run arrives before its model
            for entry in entries[kind]:
                store.ensure(kind, entry.id, entry.copier())
        record_all(store, cover.looks)
        new_ids = _adopt_line(entries["runs"], entries[REPAIRS], store)
    return new_ids.get(main, main), cover


def _adopt_line(runs: list[Entry], repairs: list[Entry], store: Store) -> dict[str, str]:
    """Old id → new. Parents come first, so that their children can name them."""
    by_id, new_ids = {run.id: run for run in runs}, dict[str, str]()
    parents = {run.id: {run.manifest["plan"]["parent"]} & set(by_id) for run in runs}
    for name in TopologicalSorter(parents).static_order():
        arriving = StoredRun.of(by_id[name], store)
        adopted = StoredRun.of(adopt(arriving.entry, store, new_ids), store)
        new_ids[name] = adopted.id
        for repair in repairs:
            if repair.id in (Derived(REPAIRS, arriving).id, name):  # the second is format 1's
                whole = adopted if adopted.is_whole else arriving
                Derived(REPAIRS, whole).ensure(repair.copier())
    return new_ids


def has_other_masks(entry: Entry, store: Store) -> bool:
    """One plan gives other masks on another device, or with other libraries."""
    try:
        local = store.find("runs", entry.id)
        return local is not None and masks_digest(local) != masks_digest(entry)
    except DamagedError:  # it will be replaced
        return False


def adopt(entry: Entry, store: Store, new_ids: dict[str, str]) -> Entry:
    """Store a run from elsewhere: under a new id, if its own or its parent's is taken here."""
    plan, name = entry.manifest["plan"], entry.id
    line = {key: new_ids.get(plan[key], plan[key]) for key in ("parent", "root")}
    if has_other_masks(entry, store) or plan | line != plan:
        name = digest("adopted", name, masks_digest(entry))
    adopted = store.ensure("runs", name, entry.copier(plan=plan | line))
    record_look(StoredRun.of(adopted, store))
    return adopted
