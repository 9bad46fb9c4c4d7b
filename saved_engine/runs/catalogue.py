"""Finding runs, and what changes about them: their names, and how often held-out data was used."""

from pathlib import Path
from typing import Any

from saved_engine.contract import Contract
from saved_engine.errors import DamagedError, InputError
from saved_engine.runs.exchange import import_zip
from saved_engine.runs.plan import METHODS, Plan
from saved_engine.runs.run import Run
from saved_engine.storage.files import write_whole
from saved_engine.storage.folders import Entry
from saved_engine.storage.store import Store

FIRST_EXAMPLE = "wordnet-bert"


def open_run(source: "str | Path | Run", store: Store | None = None) -> Run:
    """A run from its folder, its zip, its id or `example:NAME`."""
    if isinstance(source, Run):
        return source
    store, path = store or Store(), Path(source).expanduser()
    if path.is_dir():
        entry = Entry.open(path)
    elif path.is_file():
        entry = import_zip(path, store)
    else:
        entry = stored_run(str(source), store).entry
    return Run.of(entry.verified(), store)


def stored_run(name: str, store: Store) -> Run:
    """A run from its id or `example:NAME`, and never from a path."""
    if name.startswith("example:"):
        return Run.of(store.example("runs", name.removeprefix("example:")), store)
    if entry := store.find("runs", name):
        return Run.of(entry, store)
    raise InputError(
        f"There is no run '{name}'. Give a run's folder, its zip, an id from `saved runs`, "
        f"or example:{FIRST_EXAMPLE}."
    )


def all_runs(store: Store) -> list[Run]:
    """Oldest first."""
    runs = [Run.of(entry, store) for entry in store.entries("runs")]
    return sorted(runs, key=lambda run: run.manifest["created"])


def siblings(run: Run) -> list[Run]:
    """The runs on the same model and data, this one included."""
    others = [o for o in all_runs(run.store) if o.plan.subject == run.plan.subject]
    return others if any(other.id == run.id for other in others) else [*others, run]


def refinement(
    run: Run, contract: Contract, steps: int | None = None, seed: int | None = None
) -> Plan:
    """Always from the root, so that a slider position gives one answer whatever came before."""
    return run.root.plan.warm(contract, steps, seed)


def name_of(run: Run) -> str:
    given = run.store.home / "names" / run.id
    if given.exists():
        return given.read_text(encoding="utf-8")
    settings = run.plan.settings
    parts = [f"{run.manifest['model_name']} on {run.manifest['data_name']}"]
    parts += [METHODS[settings.method]] * (settings.method != "lbmask")
    parts += [f"seed {settings.seed}"] * (settings.seed != 0)
    parts += [run.plan.edit["title"]] if run.plan.edit else []
    return ", ".join(parts)


def listing(run: Run) -> dict[str, Any]:
    """A line about a run, under its own contract. A damaged run is listed as such."""
    try:
        verdict = run.verdict()
        result: dict[str, Any] = {"status": verdict.status, "disagreement": verdict.disagreement}
    except DamagedError:
        result = {"status": "damaged", "disagreement": None}
    about = {"run": run.id, "name": name_of(run), "created": run.manifest["created"]}
    return about | result | run.contract.thresholds() | {"parent": run.plan.parent}


def rename(run: Run, name: str) -> None:
    if not name.strip():
        raise InputError("A run's name cannot be empty. Type one.")
    write_whole(run.store.home / "names" / run.id, name.strip().encode())


def delete(run: Run) -> None:
    """Delete a run with those that started from it, and the cached stages that no run needs."""
    store, subject = run.store, run.plan.subject
    if store.is_shipped(run.entry):
        raise InputError("Shipped examples cannot be deleted.")
    for child in descendants(run)[::-1]:
        store.delete("runs", child.id)
    store.delete("runs", run.id)
    left = [other.plan.subject for other in all_runs(store)]
    for stage in [entry for entry in store.entries("stages") if subject not in left]:
        if stage.manifest["subject"] == subject.id and not store.is_shipped(stage):
            store.delete("stages", stage.id)


def descendants(run: Run) -> list[Run]:
    line, found = {run.id}, []
    for other in siblings(run):
        if other.plan.parent in line or other.plan.root == run.id:
            line.add(other.id)
            found.append(other)
    return found


def record_scoring(store: Store, held_out: str, run_id: str) -> None:
    """Deleting a run does not undo having looked at its score, so the count is kept apart."""
    folder = store.home / "scored" / held_out
    folder.mkdir(parents=True, exist_ok=True)
    (folder / run_id).touch()


def times_scored(run: Run) -> int:
    held_out = run.manifest["held_out"]
    recorded = {path.name for path in (run.store.home / "scored" / held_out).glob("*")}
    stored = {e.id for e in run.store.entries("runs") if e.manifest["held_out"] == held_out}
    return len(recorded | stored | {run.id})


def is_exploratory(run: Run) -> bool:
    """Whether the masks or the thresholds were chosen after a verdict had been seen."""
    return run.plan.parent is not None or run.contract != Run.of(run.entry, run.store).contract
