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
from saved_engine.data.independence import SPLITS, IndependentSplit
from saved_engine.data.storage import DataRecord, make_way, shareable_copier
from saved_engine.errors import DamagedError, InputError
from saved_engine.runs import upgrade
from saved_engine.runs.catalogue import given_name, rename
from saved_engine.runs.edits import RepairEdit
from saved_engine.runs.plan import Subject
from saved_engine.runs.record import Try
from saved_engine.runs.run import StoredRun
from saved_engine.storage.archives import DAMAGED, open_zip
from saved_engine.storage.folders import Builder, Entry, digest, publish
from saved_engine.storage.outputs import MAIN_ENTRY, Output
from saved_engine.storage.records import Record, to_json
from saved_engine.storage.store import ENTRY_ID, Store

COVER = "cover.json"
SHARED = ("models", "data", SPLITS)  # entries that are named by their content
INSIDE = {
    "zip": "the model, every input and label, and {others}",
    "report": "the boundary inputs and a few more, with their labels, and {others}",
    "predictions": "each row's number, label and answers, and {others}",
    "explanation": "the one input that it explains",
    "card": "a few inputs of its class and of its flips, with their labels",
    "folder": "the labels and scores of held-out rows, by number, and no input",
    "export": "weights, the names of classes and input columns, and no row",
}
Packed = tuple[str, str, Builder]  # an entry's kind, its id, and how to write it


class Cover(Record, frozen=True):
    """What a zip says of its run, beyond the entries."""

    contract: Contract | None = None
    tries: list[dict[str, Any]] = msgspec.field(default_factory=list, name="looks")
    name: str | None = None


def known_tries(run: StoredRun) -> list[Try]:
    run.verdict()
    return list(run.tries.on_rows_of(run.this_try).values())


def save_run(run: StoredRun, out: Output, with_columns: Sequence[str] = ()) -> Path:
    if is_zip(out.path):
        return out.write(zipped(run, with_columns))
    build = run.copier(contract=run.contract, tries=known_tries(run), inside=inside("folder"))
    written = StoredRun.of(out.publish(run.id, build), run.store)
    if written.key != run.key:
        raise InputError(f"{out.path} holds other masks, which are kept. Choose another --out.")
    if written.contract != run.contract:
        raise InputError(
            f"{out.path} holds these masks under other thresholds, and is left as it is. Judge it "
            "with `saved check` and the new thresholds, or choose another --out."
        )
    return out.path


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def inside(kind: str, with_columns: Sequence[str] = ()) -> str:
    """One line on the data that an export of this kind holds."""
    others = f"the columns {', '.join(with_columns)}" if with_columns else "no other column"
    return f"Data inside: {INSIDE[kind].format(others=others)}."


def zipped(run: StoredRun, with_columns: Sequence[str] = ()) -> bytes:
    """The run with its ancestors, model and data: all that another installation needs."""
    store, runs = run.store, [run]
    entries = shareable_subject(store, run.plan.subject, with_columns)
    while parent := runs[0].plan.parent:
        runs.insert(0, StoredRun.of(store.get("runs", parent), store))
    for edit in (one.plan.edit for one in runs):
        if isinstance(edit, RepairEdit) and (examples := store.find("data", edit.examples)):
            entries.append(("data", examples.id, shareable_copier(examples, ())))
    cover = Cover(run.contract, to_json(known_tries(run)), given_name(run))
    return pack(entries, runs, cover, inside("zip", with_columns))


def subject_entries(store: Store, subject: Subject) -> dict[str, Entry]:
    names = zip(SHARED, (subject.model, subject.data, subject.split), strict=True)
    return {kind: store.get(kind, name) for kind, name in names if name}


def shareable_subject(
    store: Store, subject: Subject, with_columns: Sequence[str] = ()
) -> list[Packed]:
    entries = subject_entries(store, subject)
    builders = {
        "models": entries["models"].copier(),
        "data": shareable_copier(entries["data"], with_columns),
    }
    if SPLITS in entries:
        builders[SPLITS] = IndependentSplit.read(entries[SPLITS]).write
    return [(kind, entry.id, builders[kind]) for kind, entry in entries.items()]


def pack(
    entries: Sequence[Packed],
    runs: Sequence[StoredRun] = (),
    cover: Cover | None = None,
    note: str = "",
) -> bytes:
    """A zip of entries and then of runs. The last is what the zip is about."""
    buffer, entries = io.BytesIO(), [*entries, *(("runs", run.id, run.copier()) for run in runs)]
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(MAIN_ENTRY, entries[-1][1])
        archive.writestr(COVER, msgspec.json.encode(cover or Cover()))
        archive.writestr("README.txt", f"A run made by SAVED. {note}\n")
        for (kind, name), build in {(kind, name): build for kind, name, build in entries}.items():
            with tempfile.TemporaryDirectory() as work:
                for file in publish(Path(work, name), name, build).path.iterdir():
                    archive.write(file, f"{kind}/{name}/{file.name}")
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
    with tempfile.TemporaryDirectory() as work, store.using():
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
                if kind == "data":
                    make_way(store, entry.id, entry.record(DataRecord).left_out)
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
