"""Taking a run out of the store, and bringing one in."""

import io
import tempfile
import zipfile
from pathlib import Path

from saved_engine.errors import InputError
from saved_engine.runs.plan import Subject
from saved_engine.runs.record import RunRecord
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.archives import DAMAGED, open_zip
from saved_engine.storage.files import write_whole
from saved_engine.storage.folders import MANIFEST, Builder, Entry, publish
from saved_engine.storage.store import ENTRY_ID, Store

MAIN_ENTRY = "main.txt"
CARRIED = ("models", "data", "runs")  # in this order, so that no run arrives before its model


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
    written = write_folder(path, run.id, run.whole.copier(contract=run.contract))
    if written.record(RunRecord).contract != run.contract:
        raise InputError(
            f"{path} holds these masks under other thresholds, and is left as it is. Judge it "
            "with `saved check` and the new thresholds, or choose another --out."
        )
    return path


def zipped(run: StoredRun) -> bytes:
    """The run with its root, parent, model and data: all that another installation needs."""
    return pack([*subject_entries(run.store, run.plan.subject), *line_entries(run)])


def line_entries(run: StoredRun) -> list[tuple[str, Entry]]:
    """The run's root, its parent and itself, each with all its evidence."""
    ancestors = dict.fromkeys(filter(None, (run.plan.root, run.plan.parent)))
    line = [run.of(run.store.get("runs", name), run.store) for name in ancestors]
    return [("runs", one.whole) for one in (*line, run)]


def subject_entries(store: Store, subject: Subject) -> list[tuple[str, Entry]]:
    return [
        ("models", store.get("models", subject.model)),
        ("data", store.get("data", subject.data)),
    ]


def pack(entries: list[tuple[str, Entry]]) -> bytes:
    """A zip of (kind, entry) pairs. The last is what the zip is about."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(MAIN_ENTRY, entries[-1][1].id)
        for kind, entry in entries:
            for name in (*entry.verified().files, MANIFEST):
                archive.write(entry.path / name, f"{kind}/{entry.id}/{name}")
    return buffer.getvalue()


def unpack(source: Path | bytes, store: Store) -> str:
    """Add a zip's entries to the store, and return the id of the one it is about."""
    not_a_run = "This is not a zipped SAVED run, or it is damaged. Export it again."
    with tempfile.TemporaryDirectory() as work:
        try:
            with open_zip(source, "The zip") as archive:
                main = archive.read(MAIN_ENTRY).decode()
                archive.extractall(work)
        except (*DAMAGED, KeyError, UnicodeDecodeError) as error:
            raise InputError(not_a_run) from error
        folders = [(kind, path) for kind in CARRIED for path in Path(work, kind).glob("*")]
        entries = [(kind, Entry.open(path).verified()) for kind, path in folders]
        if not all(ENTRY_ID.fullmatch(entry.id) for _, entry in entries):
            raise InputError(not_a_run)
        for kind, entry in entries:
            store.ensure(kind, entry.id, entry.copier())
    return main


def import_zip(source: Path, store: Store) -> Entry:
    return store.get("runs", unpack(source, store))
