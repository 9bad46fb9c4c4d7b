"""The core's library functions. The commands and the dashboard's jobs call these same ones.

`**options` are the fields of `DataOptions`, `ModelOptions` and, where masks are learned,
`Settings`; docs/reference.md lists them. torch is imported by the first call that needs it.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saved_engine import limits
from saved_engine.contract import Contract
from saved_engine.data.dataset import Dataset
from saved_engine.data.options import DataOptions
from saved_engine.errors import InputError
from saved_engine.models.options import ModelOptions
from saved_engine.options import sort_options
from saved_engine.progress import Progress, silent
from saved_engine.run import Run, RunSource, delivered, open_run
from saved_engine.runs.catalogue import as_shipped, keep, refinement
from saved_engine.runs.exchange import require_free
from saved_engine.runs.looks import record_look
from saved_engine.runs.plan import Plan, Settings
from saved_engine.runs.sweeps import DEFAULT_SIZES, sweep_plans
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd


def decompose(
    model: Any,
    data: Any,
    contract: Contract | None = None,
    *,
    budget: float | None = None,
    verdict_only: bool = False,
    out: str | Path | None = None,
    device: str | None = None,
    store: Store | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Run:
    """Split `model` into one component per class, and gather the evidence for its verdict.

    With a `budget` in seconds, it takes fewer rows and steps where it must, to end on time.
    With `verdict_only`, the rest of the evidence is gathered when it is first asked for.
    """
    started = time.monotonic()
    from saved_engine.pipeline import sources
    from saved_engine.pipeline.inspection import warn_if_near_chance

    store, contract = store or Store(), contract or Contract()
    settings, of_data, of_model = sort_options(options, Settings, DataOptions, ModelOptions)
    limits.check_batch(settings.batch)
    limits.check_budget(budget)
    if out:
        require_free(Path(out))
    read = sources.prepare_data(data, of_data, store, progress)
    prepared = sources.with_model(read, model, of_data, of_model, store)
    plan = Plan.cold(prepared.stored(store), settings, contract)
    if not store.find("runs", as_shipped(store, plan).id):
        warn_if_near_chance(prepared, device)
    run = _executed(store, plan, contract, budget, started, out, device, progress)
    if not verdict_only:
        run.complete(device=device, progress=progress)
    return replace(run, notes=[*prepared.all_notes, *run.notes])


def refine(
    run: RunSource,
    contract: Contract | None = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    search: bool = False,
    budget: float | None = None,
    out: str | Path | None = None,
    device: str | None = None,
    progress: Progress = silent,
    **thresholds: Any,
) -> Run:
    """Learn masks for other thresholds, starting from those of the run's root.

    It returns with the verdict. The rest of the evidence is gathered when it is first asked for.
    With `search`, try several longer refinements and keep the best on the validation slice.
    """
    started, run = time.monotonic(), open_run(run)
    limits.check_budget(budget)
    if search and budget:
        raise InputError("A search takes as long as it needs. Give --search or --budget, not both.")
    contract = (contract or run.contract).changed(**thresholds)
    if out:
        require_free(Path(out))
    keep(run.root)
    if search:
        from saved_engine.pipeline.search import search_once

        found = search_once(run.under(contract), device=device, progress=progress)
        return delivered(found, out, device, progress)
    plan = refinement(run, contract, steps, seed)
    return _executed(run.store, plan, contract, budget, started, out, device, progress)


def sweep(
    run: RunSource,
    contract: Contract | None = None,
    *,
    sizes: Sequence[float] = DEFAULT_SIZES,
    seeds: Sequence[int] | None = None,
    methods: Sequence[str] | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    progress: Progress = silent,
) -> list[Run]:
    """Sizes × seeds × methods on the run's model and data, here or on a Dask `scheduler`."""
    from saved_engine.pipeline.sweep import run_sweep

    run = open_run(run)
    root, contract = run.root.plan, contract or run.contract
    seeds = [root.settings.seed] if seeds is None else seeds
    plans = sweep_plans(
        root, contract, sizes, seeds, [root.settings.method] if methods is None else methods
    )
    made = run_sweep(
        run.store, plans, contract, scheduler=scheduler, device=device, progress=progress
    )
    return [Run.from_stored(one) for one in made]


def check(
    run: RunSource,
    contract: Contract | None = None,
    *,
    data: Any = None,
    device: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> dict[str, Any]:
    """The run's summary under `contract`: from stored evidence, or on the new rows of `data`."""
    run = open_run(run)
    run = run.under(contract or run.contract).complete(device=device, progress=progress)
    if data is None:
        record_look(run)
        return run.summary()
    from saved_engine.pipeline.confirmation import confirm
    from saved_engine.pipeline.loaded_run import LoadedRun
    from saved_engine.pipeline.sources import read_excluded

    of_data = _data_options(run, options)
    verdict, fresh = confirm(
        LoadedRun.of(run, device),
        rows := read_rows(run, data, options, progress),
        excluded=read_excluded(of_data, run.store, progress),
        group_column=of_data.group_column,
        progress=progress,
    )
    looks, evidence = record_look(run, fresh.keys), fresh.evidence
    judged = evidence[evidence.margins < verdict.margin_threshold]
    return (
        run.summary()
        | verdict.to_json()
        | evidence.accuracies()
        | {
            "by_class": judged.by_class(run.classes, run.contract.delta),
            "fresh_rows": len(evidence),
            "seen_rows": len(rows) - len(evidence),
            "copies": fresh.sampling.copies,
            "exploratory": not looks.is_first,
            "runs_scored_on_held_out": looks.masks_tried,
        }
    )


def predict(
    run: RunSource,
    data: Any,
    *,
    device: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> "pd.DataFrame":
    """Per row: its position, its label, the reference's class, the components', and the margin."""
    from saved_engine.pipeline.loaded_run import LoadedRun

    run = open_run(run)
    rows = read_rows(run, data, options, progress)
    scored = LoadedRun.of(run, device).score(rows, progress)
    return rows.rows[["row", "label"]].assign(
        reference=[run.classes[index] for index in scored.reference],
        decomposed=[run.classes[index] for index in scored.decomposed],
        margin=scored.margins,
    )


def inspect(
    data: Any,
    model: Any = None,
    contract: Contract | None = None,
    *,
    device: str | None = None,
    store: Store | None = None,
    progress: Progress = silent,
    **options: Any,
) -> dict[str, Any]:
    """Rows, classes and splits; with a model, also its accuracy, its units and a run's cost."""
    from saved_engine.pipeline import sources
    from saved_engine.pipeline.inspection import inspect_prepared

    store = store or Store()
    settings, of_data, of_model = sort_options(options, Settings, DataOptions, ModelOptions)
    limits.check_batch(settings.batch)
    prepared = sources.prepare_data(data, of_data, store, progress)
    if model is None:
        prepared, _ = sources.narrowed(prepared, prepared.data.classes, of_data, {})
    else:
        prepared = sources.with_model(prepared, model, of_data, of_model, store)
    return inspect_prepared(prepared, contract or Contract(), settings, device, progress)


def _executed(
    store: Store,
    plan: Plan,
    contract: Contract,
    seconds: float | None,
    started: float,
    out: str | Path | None,
    device: str | None,
    progress: Progress,
) -> Run:
    """A budget of `seconds` counts from `started`, and covers all the evidence."""
    from saved_engine.pipeline.budget import Budget
    from saved_engine.pipeline.execute import execute

    plan, notes = as_shipped(store, plan), list[str]()
    if seconds and not store.find("runs", plan.id):
        plan, notes = Budget(seconds, started).fit(store, plan, device, progress)
    if out:
        require_free(Path(out), plan.id)
    run = execute(store, plan, contract, device=device, progress=progress, verdict_only=not seconds)
    return delivered(replace(run, notes=notes), out, device, progress)


def read_rows(run: Run, data: Any, options: dict[str, Any], progress: Progress) -> Dataset:
    """New rows for a run, whose labels are optional. `options` are fields of `DataOptions`."""
    from saved_engine.pipeline import sources

    return sources.read_source(
        data, _data_options(run, options), run.store, progress, labelled=False
    )


def _data_options(run: Run, options: dict[str, Any]) -> DataOptions:
    (given,) = sort_options(options, DataOptions)
    return replace(given, group_column=given.group_column or run.record.sampling.group_column)
