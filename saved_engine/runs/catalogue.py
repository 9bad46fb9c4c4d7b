"""Finding runs, naming them and deleting them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from saved_engine.contract import Contract
from saved_engine.errors import InputError
from saved_engine.runs.edits import RefitEdit
from saved_engine.runs.methods import LBMASK
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import MissingPart, StoredRun
from saved_engine.storage.files import write_atomically
from saved_engine.storage.folders import Entry
from saved_engine.storage.names import told_apart
from saved_engine.storage.store import Store

FIRST_EXAMPLE = "wordnet-bert"


def stored_run(name: str, store: Store) -> StoredRun:
    """A run from its id or `example:NAME`, and never from a path."""
    if name.startswith("example:"):
        return StoredRun.of(store.example("runs", name.removeprefix("example:")), store)
    if entry := store.find("runs", name):
        return StoredRun.of(entry, store)
    raise InputError(
        f"There is no run '{name}'. Give a run's folder, its zip, an id from `saved runs`, "
        f"or example:{FIRST_EXAMPLE}."
    )


def all_runs(store: Store) -> list[StoredRun]:
    """Oldest first. One that cannot be read does not hide the others."""
    runs = []
    for folder in store.folders("runs"):
        with suppress(InputError, FileNotFoundError):
            written = frozenset((file.name, file.stat().st_mtime_ns) for file in os.scandir(folder))
            runs.append(_listed(store, folder, written))
    return sorted(runs, key=lambda run: run.record.created)


def listed_runs(store: Store, *named: str) -> list[StoredRun]:
    """The user's runs, the examples with their refinements, and any that are `named`."""
    examples = {store.example("runs", name).id for name in store.examples("runs")}
    return [
        run
        for run in all_runs(store)
        if (run.plan.root or run.id) in examples
        or run.id in named
        or not store.is_shipped(run.entry)
    ]


@lru_cache(maxsize=1024)
def _listed(store: Store, folder: Path, written: frozenset[tuple[str, int]]) -> StoredRun:
    """Pages list every run each time they are drawn, so a folder is read once until it changes."""
    return StoredRun.of(Entry.open(folder), store)


def siblings(run: StoredRun) -> list[StoredRun]:
    """The runs on the same model and data, this one included."""
    others = [o for o in listed_runs(run.store) if o.plan.subject == run.plan.subject]
    return others if any(other.id == run.id for other in others) else [*others, run]


def made(run: StoredRun, plan: Plan) -> StoredRun | None:
    """The plan's run under `run`'s contract, if this engine or an earlier one has made it."""
    found = [other for other in all_runs(run.store) if other.plan == plan]
    return found[-1].under(run.contract) if found else None


def keep(run: StoredRun) -> None:
    """Copy a run that was opened from a folder into the store, so that others can start from it."""
    for needed in (run.root, run):
        if not needed.entry.path.is_relative_to(run.store.home):
            run.store.ensure("runs", needed.id, needed.copier())
    run.tries.keep(run.record.tries)


def refinement(
    run: StoredRun,
    contract: Contract,
    steps: int | None = None,
    seed: int | None = None,
    method: str | None = None,
    compensate: bool | None = None,
) -> Plan:
    """Always from the root, so that a slider position gives one answer whatever came before.

    It inherits the run's method and, unless another method is named, its `compensate`.
    """
    own = run.plan.settings
    compensate = (own.compensate and not method) if compensate is None else compensate
    is_unchanged = run.plan.serves(contract) and (steps, seed) == (None, None)
    if compensate and is_unchanged and method in (None, own.method):
        return run.plan if own.refits else run.plan.derived(edit=RefitEdit(), compensate=True)
    settings = {"seed": seed, "method": method or own.method, "compensate": compensate}
    return run.root.plan.refined(contract, len(run.classes), steps, **settings)


def given_name(run: StoredRun, *, of_root: bool = False) -> str | None:
    path = run.store.home / "names" / (run.plan.root or run.id if of_root else run.id)
    return path.read_text("utf-8", "replace") if path.exists() else None


def name_of(run: StoredRun) -> str:
    if given := given_name(run):
        return given
    settings = run.plan.settings
    inherited = given_name(run, of_root=True)
    parts = [inherited or f"{run.record.model_name} on {run.record.data_name}"]
    if run.plan.method is not LBMASK:
        parts.append(run.plan.method.title)
    if settings.compensate:
        parts.append("refitted weights")
    if settings.seed != 0:
        parts.append(f"seed {settings.seed}")
    if settings.stopped_at is not None:
        parts.append(f"stopped at step {settings.stopped_at:,}")
    if run.plan.edit and not isinstance(run.plan.edit, RefitEdit):
        parts.append(run.plan.edit.title)
    return ", ".join(parts)


def described(run: StoredRun) -> str:
    return f"{name_of(run)}, overlap {run.plan.gamma:g}, sparsity {run.plan.eta:g}"


def distinct_names(runs: Sequence[StoredRun]) -> list[str]:
    return told_apart([name_of(run) for run in runs], [_facts(run) for run in runs])


def _facts(run: StoredRun) -> list[str]:
    plan, settings, record = run.plan, run.plan.settings, run.record
    return [
        f"η {plan.eta:g}",
        f"γ {plan.gamma:g}",
        f"κ {plan.kappa:g}",
        f"{settings.steps:,} steps",
        f"{len(run.classes)} classes",
        f"{record.split['fit'] + record.split['held_out']:,} rows",
        f"batch {settings.batch}",
        f"{settings.points:,} generated inputs",
        f"{settings.norm} norm",
        f"{settings.shrink:.0%} of the allowed size",
        f"on {record.device}",
        f"made {record.created[:19].replace('T', ' ')} UTC",
        run.id[:6],
    ]


def listing(run: StoredRun) -> dict[str, Any]:
    """A line about a run, under its own contract. A damaged run is listed as such."""
    warnings = None  # not known until all the evidence is there
    try:
        run.store.get("runs", run.plan.root or run.id)
        verdict = run.verdict()
        result: dict[str, Any] = {"status": verdict.status, "disagreement": verdict.disagreement}
        warnings = verdict.warnings if run.is_complete else None
    except InputError:  # it is damaged, or its root is
        result = {"status": "damaged", "disagreement": None}
    except MissingPart:
        result = {"status": "unfinished", "disagreement": None}
    about = {"run": run.id, "name": name_of(run), "created": run.record.created}
    return (
        about
        | result
        | run.contract.thresholds()
        | {"parent": run.plan.parent, "warnings": warnings}
    )


def rename(run: StoredRun, name: str) -> None:
    if not name.strip():
        raise InputError("A run's name cannot be empty. Type one.")
    write_atomically(run.store.home / "names" / run.id, name.strip().encode())


def descendants(run: StoredRun) -> list[StoredRun]:
    line, found = {run.id}, []
    for other in siblings(run):
        if other.plan.parent in line or other.plan.root == run.id:
            line.add(other.id)
            found.append(other)
    return found
