"""What a search for passing masks found, so that it is never made twice."""

from dataclasses import asdict

from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.folders import digest
from saved_engine.storage.records import Record

SEARCHES = "searches"


class SearchRecord(Record, frozen=True):
    run: str  # the best that it found
    attempts: dict[str, float]  # by description, the disagreement on the validation slice


def search_id(run: StoredRun) -> str:
    return digest(SEARCHES, run.root.entry_key, asdict(run.contract))


def find_search(run: StoredRun) -> SearchRecord | None:
    """The search from this run's root under its contract, unless its result has been deleted."""
    entry = run.store.find(SEARCHES, search_id(run))
    record = entry.record(SearchRecord) if entry else None
    return record if record and run.store.find("runs", record.run) else None
