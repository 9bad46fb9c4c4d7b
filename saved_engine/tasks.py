"""The worker's entry points to the library. See `runs.tasks`."""

from typing import Any

from saved_engine import api
from saved_engine.contract import Contract
from saved_engine.progress import Progress
from saved_engine.runs.catalogue import stored_run
from saved_engine.storage.store import Store


def decompose(
    store: Store, progress: Progress, *, contract: dict[str, Any], **sources: Any
) -> dict[str, Any]:
    run = api.decompose(contract=Contract(**contract), store=store, progress=progress, **sources)
    return {"run": run.id}


def refine(store: Store, progress: Progress, *, run: str, **thresholds: float) -> dict[str, Any]:
    contract = Contract().changed(**thresholds)
    return {"run": api.refine(stored_run(run, store), contract, progress=progress).id}


def search(
    store: Store, progress: Progress, *, run: str, contract: dict[str, Any]
) -> dict[str, Any]:
    from saved_engine.pipeline.search import search

    found, attempts = search(stored_run(run, store), Contract(**contract), progress=progress)
    return {"run": found.id, "attempts": {a.description: a.disagreement for a in attempts}}


def confirm(
    store: Store, progress: Progress, *, run: str, data: str, contract: dict[str, Any]
) -> dict[str, Any]:
    return api.check(stored_run(run, store), Contract(**contract), data=data, progress=progress)


def sweep(
    store: Store, progress: Progress, *, run: str, gamma: float, **grid: Any
) -> dict[str, Any]:
    root = stored_run(run, store)
    runs = api.sweep(root, root.contract.changed(gamma=gamma), progress=progress, **grid)
    return {"runs": [made.id for made in runs]}


def train(store: Store, progress: Progress, **sources: Any) -> dict[str, Any]:
    """The model is then `stored:ID` wherever a model is named."""
    model = api.train(store=store, progress=progress, **sources)
    return {"model": f"stored:{model.store_in(store)}"}


def inspect(store: Store, progress: Progress, **sources: Any) -> dict[str, Any]:
    return api.inspect(store=store, progress=progress, **sources)


def lay_out_map(store: Store, progress: Progress, *, run: str) -> dict[str, Any]:
    from saved_engine.pipeline.layout import lay_out

    lay_out(stored_run(run, store), progress)
    return {}
