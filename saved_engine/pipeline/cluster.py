"""Making the runs of a sweep on a Dask cluster."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from saved_engine.contract import Contract
from saved_engine.errors import InputError
from saved_engine.progress import Progress
from saved_engine.runs import exchange
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.plan import Plan
from saved_engine.storage.store import Store

CONNECT_SECONDS = 10


def run_on_cluster(
    store: Store,
    plans: Sequence[Plan],
    contract: Contract,
    scheduler: str,
    device: str | None,
    progress: Progress,
) -> None:
    """Entries travel as zips inside tasks, so workers need no shared disk, and Dask can redo
    whatever a lost worker held."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise InputError(
            'A cluster needs Dask. In the checkout: pip install ".[cluster]"'
        ) from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Start `dask scheduler`."
        ) from error
    with client:
        inputs = client.submit(
            bytes, exchange.pack(exchange.shareable_subject(store, plans[0].subject))
        )
        runs: dict[str | None, Any] = {None: None}
        missing = {}
        for plan in plans:
            if store.has("runs", plan.id):
                runs[plan.id] = exchange.pack([], [stored_run(plan.id, store)])
            else:
                runs[plan.id] = client.submit(
                    _task, [inputs, runs[plan.root], runs[plan.parent]], plan, contract, device
                )
                missing[runs[plan.id]] = plan
        progress("On the cluster", 0, len(missing))
        for done, future in enumerate(as_completed(missing), 1):
            try:
                exchange.unpack(future.result(), store)
            except KilledWorker as error:
                raise InputError(
                    "A run's worker was killed each time that Dask tried it, most likely for its "
                    "memory. Start workers with --memory-limit 0, or on larger machines. The "
                    "finished runs are stored."
                ) from error
            progress("On the cluster", done, len(missing))


def _task(needed: list[bytes | None], plan: Plan, contract: Contract, device: str | None) -> bytes:
    """One run on a worker. Its store lies in the worker's scratch folder and caches the stages."""
    from distributed import get_worker

    from saved_engine.pipeline.execute import execute

    store = Store(Path(get_worker().local_directory) / "saved")
    for packed in filter(None, needed):
        exchange.unpack(packed, store)
    return exchange.pack([], [execute(store, plan, contract, device=device)])
