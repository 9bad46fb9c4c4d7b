"""The core's library functions. The commands and the dashboard's jobs call these same ones.

`**options` are the fields of `DataOptions`, `ModelOptions` and, where masks are learned,
`Settings`; docs/reference.md lists them. torch is imported by the first call that needs it.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saved_engine.contract import Contract
from saved_engine.data.dataset import Dataset
from saved_engine.data.options import DataOptions
from saved_engine.models.options import ModelOptions
from saved_engine.options import sort_options
from saved_engine.progress import Progress, silent
from saved_engine.run import Run, RunSource, delivered, open_run
from saved_engine.runs.catalogue import keep, refinement
from saved_engine.runs.exchange import require_free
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
    out: str | Path | None = None,
    device: str | None = None,
    store: Store | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Run:
    """Split `model` into one component per class, and gather the evidence for its verdict."""
    from saved_engine.pipeline import sources

    store, contract = store or Store(), contract or Contract()
    settings, of_data, of_model = sort_options(options, Settings, DataOptions, ModelOptions)
    if out:
        require_free(Path(out))
    read = sources.prepare_data(data, of_data, store, progress)
    prepared = sources.with_model(read, model, of_data, of_model, store)
    plan = Plan.cold(prepared.stored(store), settings, contract)
    return replace(_executed(store, plan, contract, out, device, progress), notes=prepared.notes)


def refine(
    run: RunSource,
    contract: Contract | None = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    search: bool = False,
    out: str | Path | None = None,
    device: str | None = None,
    progress: Progress = silent,
    **thresholds: Any,
) -> Run:
    """Learn masks for other thresholds, starting from those of the run's root.

    With `search`, try several longer refinements and keep the best on the validation slice.
    """
    run = open_run(run)
    contract = (contract or run.contract).changed(**thresholds)
    if out:
        require_free(Path(out))
    keep(run.root)
    if search:
        from saved_engine.pipeline.search import search as find

        found, _ = find(run, contract, device=device, progress=progress)
        return delivered(found, out)
    plan = refinement(run, contract, steps, seed)
    return _executed(run.store, plan, contract, out, device, progress)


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
    run = run.under(contract or run.contract)
    if data is None:
        return run.summary()
    from saved_engine.pipeline.loaded_run import LoadedRun

    rows = read_rows(data, options, run.store, progress)
    verdict, fresh = LoadedRun.of(run, device).confirm(rows, run.contract, progress)
    used = {"fresh_rows": len(fresh), "seen_rows": len(rows) - len(fresh), "exploratory": False}
    return run.summary() | verdict.to_json() | fresh.accuracies() | used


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
    rows = read_rows(data, options, run.store, progress)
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
    out: str | Path | None,
    device: str | None,
    progress: Progress,
) -> Run:
    from saved_engine.pipeline.execute import execute

    if out:
        require_free(Path(out), plan.id)
    return delivered(execute(store, plan, contract, device=device, progress=progress), out)


def read_rows(data: Any, options: dict[str, Any], store: Store, progress: Progress) -> Dataset:
    """New rows, whose labels are optional. `options` are fields of `DataOptions`."""
    from saved_engine.pipeline import sources

    (of_data,) = sort_options(options, DataOptions)
    return sources.read_source(data, of_data, store, progress, labelled=False)
