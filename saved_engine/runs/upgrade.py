"""All that knows of formats 1 and 2. They are read where they lie, so nothing has to migrate."""

import math
from collections.abc import Collection, Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from saved_engine.contract import Contract
from saved_engine.data.independence import numbered
from saved_engine.data.kinds import KINDS
from saved_engine.data.skipping import unjudged_rows
from saved_engine.data.storage import DataRecord
from saved_engine.models.units import EMBEDDING_TABLES
from saved_engine.runs.parts import EVIDENCE_FILE
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import MASKS, Try, components_digest
from saved_engine.storage.arrays import read_arrays, read_columns, write_columns
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.store import Store

# Where parts were kept. An entry there names its run as "run", or as its own "id".
EARLIER_KINDS = ("evidence", "diagnoses", "proofs", "repairs", "searches")
EARLIER_CACHES = ("budgets", "logpool-stages", "exports")


def run_manifest(entry: Entry, store: Store) -> dict[str, Any]:
    """As today's format has it."""
    old = entry.manifest
    if old["format"] > 2:
        return old
    new: dict[str, Any] = {"digest": components_digest(read_arrays(entry.file(MASKS)))}
    if old["format"] == 1:
        if edit := old["plan"]["edit"] or None:
            edit = edit | {"kind": "repair" if "examples" in edit else "restoration"}
        new |= {"plan": old["plan"] | {"engine": 1, "edit": edit}}
        new |= {"has_scores": bool(old["curve"]), "batch": None}
    if old["counts"].get("embedding_parameters") is None:
        new["counts"] = old["counts"] | {"embedding_parameters": _embedding_parameters(old, store)}
    if store.is_shipped(entry):  # the examples are under the default contract, whatever that is
        new["contract"] = old["contract"] | {"bound": Contract.bound}
    elif data := store.find("data", old["data"]):
        new |= _what_was_left_out(old, data.record(DataRecord))
    own = old | {"masks": new["digest"], "when": old["created"]}
    return old | new | {"tries": [as_try(look) for look in old.get("looks") or [own]]}


def _embedding_parameters(run: dict[str, Any], store: Store) -> int:
    """Without its model, a text model's are taken to be all that is not in units."""
    if model := store.find("models", run["model"]):
        with safe_open(model.path / "weights.safetensors", "numpy") as tensors:
            tables = set(tensors.keys()) & set(EMBEDDING_TABLES)
            return sum(math.prod(tensors.get_slice(name).get_shape()) for name in tables)
    counts = run["counts"]["reference"]
    return (counts["parameters"] - counts["unit_parameters"]) * KINDS[run["inputs"]].has_tokens


def _what_was_left_out(run: dict[str, Any], data: DataRecord) -> dict[str, Any]:
    split, start = run["split"], run["plan"]["subject"]["held_out_from"] or 0
    found = {"skipped": data.skipped}
    if run["format"] == 1 and (copies := data.rows - split["fit"] - split["held_out"]) > 0:
        found["sampling"] = {"rows": data.rows, "copies": copies}  # it did not count them
    inputs = data.rows - start - run.get("sampling", {}).get("copies", 0)
    return found | {"unjudged": unjudged_rows(data.skipped, split["held_out"], inputs)}


def as_try(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept a whole contract, or None, and no number."""
    earlier = stored.get("contract") or asdict(Contract())
    own = {name: stored[name] for name in Try.__struct_fields__ if name in stored}
    return {"sketch": (), "kappa": earlier["kappa"], "judged_on": earlier["judged_on"]} | own


def format_1_tries(store: Store, held_out: str) -> Iterator[dict[str, Any]]:
    """It left an empty file for each run that was scored."""
    for path in (store.home / "scored" / held_out).glob("*"):
        if store.has("runs", path.name):
            yield from run_manifest(store.get("runs", path.name), store).get("tries", ())
        else:
            when = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat()
            yield as_try({"held_out": held_out, "masks": path.name, "when": when})


def earlier_part(run: Entry, store: Store, name: str, key: tuple[Any, ...]) -> Entry | None:
    """The part of that name and key, if an earlier release made it."""
    own_key = digest(run.id, run.files[MASKS])
    if name == "search":
        return store.find("searches", digest("searches", own_key, asdict(key[0])))
    if name == "trial" and (plan := key[2]):
        return store.find("diagnoses", digest(2, own_key, *key[:2], plan))
    is_inside = EVIDENCE_FILE in run.files and run.manifest["format"] <= 2
    if not (complete := run if is_inside else store.find("evidence", own_key)):
        return None
    masks_key = digest(run.id, complete.files[MASKS])
    match name:
        case "evidence" | "stress" | "controls":
            return _of_complete_run(complete, name)
        case "survey" | "layer-maps":
            word = "diagnosis" if name == "survey" else "maps"
            return store.find("diagnoses", digest(1, word, run.id, complete.files[MASKS]))
        case "blame":
            return store.find("diagnoses", digest(2, "blame", masks_key, *key))
        case "trial" if root := store.find("runs", run.manifest["plan"]["root"] or run.id):
            root_key = digest(root.id, root.files[MASKS])
            return store.find("diagnoses", digest(2, root_key, *key[:2], masks_key))
        case "repair" | "proofs":
            kind, asked = name.removesuffix("s") + "s", [asdict(options) for options in key]
            ids = [digest(kind, masks_key, *asked, *more) for more in ((), ("checked",))]
            if run.manifest["format"] == 1:
                ids.append(digest(kind, run.id, *asked) if asked else run.id)
            return next(filter(None, (store.find(kind, one) for one in ids)), None)
    return None


def trial_keys(root: Plan, contract: Contract) -> Iterator[tuple[float, str, str]]:
    """Of the trials beyond the limits that format 2's diagnosis may have made, all by LBMask."""
    free, steps = contract.changed(gamma=1), root.settings.steps
    plans = [
        ("overlap", root.derived(free, steps=max(100, steps // 3), method="lbmask", shrink=1.0)),
        ("whole", root.derived(free.changed(eta=0), steps=1, method="magnitude", shrink=1.0)),
    ]
    for percent in (*range(95, 0, -5), 3, 2, 1):
        plans.append(("size", root.derived(free.changed(eta=percent / 100), steps=min(100, steps))))
    frozen = ((kind, plan) for kind, plan in plans if not plan.settings.refits)
    return ((contract.kappa, kind, plan.id_under(0)) for kind, plan in frozen)


def _of_complete_run(run: Entry, name: str) -> Entry | None:
    about = run.manifest
    if name == "evidence":
        record = {"thresholds": read_arrays(run.file(MASKS))["thresholds"].tolist()}
    elif name == "stress":
        record = about["searches"]
    elif "restored" in (about["plan"]["edit"] or {}):
        return None  # its controls were of its parent's size
    else:
        record = about["controls"] | {"kappa": about["plan"]["kappa"]}
    files = {file: run.files[file] for file in [f"{name}.parquet"] if file in run.files}
    return Entry(run.path, record | {"files": files, "seconds": about["seconds"].get(name, 0)})


def number_groups(folder: Path) -> None:
    """In a copy of a run. Format 2 stored a hash of each group's name, which must not travel."""
    for path in folder.glob("*.parquet"):
        if "groups" in (columns := read_columns(path)) and columns["groups"].dtype == np.uint64:
            write_columns(path, **columns | {"groups": numbered(columns["groups"])})


def orphans(store: Store, runs: Collection[Entry]) -> Iterator[Path]:
    """Earlier parts that none of `runs` has. Trials and repairs name no run, so they go last."""
    yield from (path for kind in EARLIER_CACHES for path in store.home.glob(f"{kind}/[!.]*"))
    owners = {run.id for run in runs}
    is_any_earlier = any(run.manifest["format"] <= 2 and not store.is_shipped(run) for run in runs)
    for kind in EARLIER_KINDS:
        for entry in store.entries(kind):
            owner = entry.id if kind == "evidence" else entry.manifest.get("run")
            if not (store.is_shipped(entry) or (owner in owners if owner else is_any_earlier)):
                yield entry.path
