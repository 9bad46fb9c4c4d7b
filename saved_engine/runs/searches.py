"""What a search for passing masks found, so that it is never made twice."""

from saved_engine.progress import Progress
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.parts import Part
from saved_engine.runs.run import StoredRun
from saved_engine.storage.records import Record


class SearchRecord(Record, frozen=True):
    run: str  # the best that it found
    attempts: dict[str, float]  # by description, the disagreement on the validation slice


# Of a root, by contract.
SEARCH = Part("search", SearchRecord, "saved_engine.pipeline.search:search")


def find_search(run: StoredRun) -> SearchRecord | None:
    """The search from this run's root under its contract, unless its result has been deleted."""
    entry = run.root.find(SEARCH, run.contract)
    record = entry.record(SearchRecord) if entry else None
    return record if record and run.store.find("runs", record.run) else None


def searched(run: StoredRun, device: str | None, progress: Progress) -> StoredRun:
    """The best run that a search finds under the run's contract."""
    root, contract = run.root, run.contract
    if not (record := find_search(run)):
        entry = root.ensure(SEARCH, contract, device=device, progress=progress, again=True)
        record = entry.record(SearchRecord)
    return stored_run(record.run, run.store).under(contract)
