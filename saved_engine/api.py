"""The core's library functions. The commands and the dashboard's jobs call these same ones.

Each takes the thresholds of `Contract` as keywords. Other `**options` are the fields of
`DataOptions`, `ModelOptions`, `Settings` and `RunOutput`. torch is imported when it is needed.
"""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from saved_engine import limits
from saved_engine.analysis import samples
from saved_engine.contract import Contract
from saved_engine.data.dataset import Dataset
from saved_engine.data.options import JUDGING, READING, DataOptions
from saved_engine.errors import InputError, InputWarning
from saved_engine.models.options import ModelOptions
from saved_engine.options import refuse_unused, sort_options, take_options
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.run import Run, RunOutput, RunSource, opened
from saved_engine.runs import parts
from saved_engine.runs.catalogue import keep, refinement
from saved_engine.runs.methods import GIVEN
from saved_engine.runs.plan import Plan, Settings
from saved_engine.runs.record import components_digest
from saved_engine.runs.run import StoredRun
from saved_engine.runs.searches import searched
from saved_engine.runs.summary import run_summary
from saved_engine.runs.sweeps import DEFAULT_SIZES, sweep_plans
from saved_engine.storage.outputs import Output
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd


def decompose(
    model: Any,
    data: Any,
    contract: Contract | None = None,
    *,
    masks: str | Path | Mapping[str, Any] | None = None,
    budget: float | None = None,
    verdict_only: bool = False,
    device: str | None = None,
    store: Store | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Run:
    """Split `model` into one component per class, and gather the evidence for its verdict.

    `masks`, a bool array [class, output] for each layer or a file of them, are judged as given.
    With a `budget` in seconds, it takes fewer rows and steps where it must, to end on time.
    With `verdict_only`, the rest of the evidence is gathered when it is first asked for.
    """
    started = time.monotonic()
    from saved_engine.estimates.inspection import warn_if_near_chance
    from saved_engine.masks.given import by_unit, read_masks
    from saved_engine.pipeline import sources

    if masks is not None:
        refuse_unused("with --masks", method=options.get("method"))
    by_layer, given = None if masks is None else read_masks(masks), None
    store, contract = store or Store(), contract_in(options, contract)
    settings, of_data, of_model, output = sort_options(
        options, Settings, DataOptions, ModelOptions, RunOutput
    )
    limits.check_batch(settings.batch)
    limits.check_budget(budget)
    output.checked(model, data, of_data.held_out, of_data.exclude, of_model.weights)
    read = sources.prepare_data(data, of_data, store, progress, model)
    prepared = sources.with_model(read, model, of_model)
    prepared.data.shareable(output.with_columns)  # so that a wrong name is refused now
    if by_layer is not None and prepared.model:
        given = by_unit(prepared.model.network, by_layer, len(prepared.model.classes))
        settings = replace(settings, method=GIVEN.name, given=components_digest({"masks": given}))
    with store.using():
        plan = Plan.cold(prepared.stored(store), settings, contract)
        if not store.has("runs", plan.id):
            warn_if_near_chance(prepared, device)
        run = _executed(store, plan, contract, budget, started, output, device, progress, given)
    if not verdict_only:
        run.complete(device=device, progress=progress)
    return output.deliver(replace(run, notes=[*prepared.all_notes, *run.notes]), device, progress)


def refine(
    run: RunSource,
    contract: Contract | None = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    method: str | None = None,
    compensate: bool | None = None,
    search: bool = False,
    budget: float | None = None,
    device: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Run:
    """Learn masks for other thresholds, starting from those of the run's root.

    It returns with the verdict. The rest of the evidence is gathered when it is first asked for.
    It inherits the run's `method` and `compensate`, unless they are given.
    With `search`, try several longer refinements and keep the best on the validation slice.
    """
    started, thresholds = time.monotonic(), take_options(options, Contract)
    output, run = sort_options(options, RunOutput)[0].checked(), opened(run, contract, thresholds)
    limits.check_budget(budget)
    if search:
        chosen = {"steps": steps, "seed": seed, "method": method, "compensate": compensate}
        refuse_unused("with --search, which chooses for itself", budget=budget, **chosen)
    keep(run)
    if search:
        return output.deliver(searched(run, device, progress), device, progress)
    plan = refinement(run, run.contract, steps, seed, method, compensate)
    made = _executed(run.store, plan, run.contract, budget, started, output, device, progress)
    return output.deliver(made, device, progress)


def sweep(
    run: RunSource,
    contract: Contract | None = None,
    *,
    sizes: Sequence[float] = DEFAULT_SIZES,
    seeds: Sequence[int] | None = None,
    methods: Sequence[str] | None = None,
    compensate: bool | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    progress: Progress = silent,
    **thresholds: Any,
) -> list[Run]:
    """Sizes × seeds × methods on the run's model and data, here or on a Dask `scheduler`.

    Each run is stored as it ends and stored ones are skipped, so a killed sweep resumes.
    """
    from saved_engine.pipeline.cluster import run_on_cluster
    from saved_engine.pipeline.execute import execute

    run = opened(run, contract, thresholds)
    root, contract = run.root.plan, run.contract
    seeds = [root.settings.seed] if seeds is None else seeds
    own = run.plan.settings
    compensate = (own.compensate and methods is None) if compensate is None else compensate
    methods = [own.method] if methods is None else methods
    plans = sweep_plans(run, sizes, seeds, methods, compensate)
    if scheduler:
        run_on_cluster(run.store, plans, contract, scheduler, device, progress)
    made = []
    for number, plan in enumerate(plans, 1):
        report = prefixed(progress, f"Run {number} of {len(plans)}")
        made.append(Run(execute(run.store, plan, contract, device, report)))
    return made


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
    run = opened(run, contract, take_options(options, Contract))
    of_data = reading_options(run, data, options, *JUDGING)
    run.complete(device=device, progress=progress)
    if data is None:
        rows = replace(run.scored_rows, is_unseen=True) if of_data.unseen else None
        return run_summary(run, rows) | ({"unseen": True} if rows else {})

    from saved_engine.pipeline.confirmation import score_new_rows
    from saved_engine.pipeline.loaded_run import LoadedRun

    if run.contract.judged_on != "natural":
        raise InputError("New rows have no stress set. Add --judged-on natural.")
    read = read_rows(run, data, of_data, progress)
    scored, this = score_new_rows(LoadedRun.of(run, device), read, of_data, progress)
    return run_summary(run, scored, this) | {
        **scored.inputs.accuracies(),
        "fresh_rows": scored.count,
        "seen_rows": len(read) - scored.count,
        "skipped": read.skipped,
        "unseen": of_data.unseen,
        "notes": list(read.notes),
    }


def predict(
    run: RunSource,
    data: Any,
    *,
    with_columns: Sequence[str] = (),
    device: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> "pd.DataFrame":
    """Per row: its position, its label, the reference's class, the components', and the margin.

    Rows that cannot be read are left out with a warning, and counted in `attrs["skipped"]`.
    """
    from saved_engine.pipeline.loaded_run import LoadedRun

    run = opened(run)
    rows = read_rows(run, data, reading_options(run, data, options), progress)
    others = samples.other_columns(rows.shareable(with_columns))
    scored = LoadedRun.of(run, device).score(rows, progress)
    names = np.array(run.classes, dtype=object)
    table = rows.rows[["row", "label"]].assign(
        reference=names[scored.reference],
        decomposed=names[scored.decomposed],
        margin=scored.margins,
    )
    table = table.join(others.rename(columns={name: f"{name} (yours)" for name in table}))
    table.attrs["skipped"] = rows.skipped
    return table


def inspect(
    data: Any,
    model: Any = None,
    contract: Contract | None = None,
    *,
    forecast: bool = False,
    device: str | None = None,
    store: Store | None = None,
    progress: Progress = silent,
    **options: Any,
) -> dict[str, Any]:
    """Rows, classes and splits; with a model, also its accuracy, its units and a run's cost.

    With `forecast`, the disagreement is forecast even for a model that is slow to probe.
    """
    from saved_engine.estimates.inspection import inspect_prepared
    from saved_engine.pipeline import sources

    store, contract = store or Store(), contract_in(options, contract)
    settings, of_data, of_model = sort_options(options, Settings, DataOptions, ModelOptions)
    limits.check_batch(settings.batch)
    read = sources.prepare_data(data, of_data, store, progress, model)
    if model is None:
        refuse_unused("without a --model", forecast=forecast, **vars(of_model))
        prepared = sources.without_model(read)
    else:
        prepared = sources.with_model(read, model, of_model)
    return inspect_prepared(prepared, contract, settings, forecast, device, progress)


def _executed(
    store: Store,
    plan: Plan,
    contract: Contract,
    seconds: float | None,
    started: float,
    output: RunOutput,
    device: str | None,
    progress: Progress,
    masks: np.ndarray | None = None,
) -> StoredRun:
    """A budget of `seconds` counts from `started`, and covers all the evidence."""
    from saved_engine.estimates.budget import Budget
    from saved_engine.pipeline.execute import execute

    notes = list[str]()
    if seconds and not store.has("runs", plan.id):
        with store.using(plan.root):
            plan, notes = Budget(seconds, started, contract).fit(store, plan, device, progress)
    if output.out:
        Output.at(output.out, "run", output.force).holds(plan.id)
    run = execute(store, plan, contract, device, progress, masks=masks, verdict_only=not seconds)
    if notes:
        run.ensure(parts.BUDGET, build=lambda _: parts.NotesRecord(notes))
    return replace(run, notes=notes)


def contract_in(options: dict[str, Any], contract: Contract | None) -> Contract:
    """`contract` or the default, with the thresholds that it takes out of `options`."""
    return (contract or Contract()).changed(**take_options(options, Contract))


def reading_options(run: StoredRun, data: Any, options: dict[str, Any], *more: str) -> DataOptions:
    """For new rows of a run. Only those that say how to read them apply, and `more`."""
    (given,) = sort_options(options, DataOptions)
    applied = (*READING, *more) if data is not None else set(more) & {"unseen"}
    unused = {name: value for name, value in vars(given).items() if name not in applied}
    refuse_unused("here" if data is not None else "without --data", **unused)
    return replace(given, group_column=given.group_column or run.record.sampling.group_column)


def read_rows(run: StoredRun, data: Any, options: DataOptions, progress: Progress) -> Dataset:
    """New rows for a run, whose labels are optional."""
    from saved_engine.pipeline import sources

    rows, doubts = sources.new_rows(run, data, options, progress)
    if doubts:
        warnings.warn(" ".join(doubts), InputWarning, stacklevel=3)
    return rows
