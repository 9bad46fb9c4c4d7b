"""The worker's entry points for /components. See `runs.tasks`."""

from typing import Any

from saved_engine.components import bundles, proofs
from saved_engine.components.export import write
from saved_engine.components.repair import repair
from saved_engine.components.verify import digits_run, verify
from saved_engine.contract import Contract
from saved_engine.data import Dataset, read_data
from saved_engine.progress import Progress
from saved_engine.runs.catalogue import stored_run
from saved_engine.storage.store import Store

EXPORTS_KEPT = 8  # they are large, and can be made again


def export_task(
    store: Store, progress: Progress, *, run: str, contract: dict[str, Any], **wanted: Any
) -> dict[str, Any]:
    order = bundles.Order.of(stored_run(run, store).under(Contract(**contract)), **wanted)
    oldest_first = sorted(store.entries(bundles.KIND), key=lambda entry: entry.path.stat().st_mtime)
    for entry in oldest_first[: 1 - EXPORTS_KEPT]:
        store.delete(bundles.KIND, entry.id)
    store.ensure(bundles.KIND, order.id, lambda folder: write(order, folder, progress))
    return {}


def repair_task(
    store: Store,
    progress: Progress,
    *,
    run: str,
    contract: dict[str, Any],
    name: str,
    steps: int,
    path: str | None = None,
    texts: list[str] | None = None,
) -> dict[str, Any]:
    parent = stored_run(run, store).under(Contract(**contract))
    examples = Dataset.from_texts(texts) if texts else None
    if path:
        examples = read_data(path, labelled=False, progress=progress)
    return {"run": repair(parent, name, examples, steps=steps, progress=progress).run.id}


def verify_task(
    store: Store, progress: Progress, *, run: str | None, **asked: Any
) -> dict[str, Any]:
    """Without a run, it makes the one on scikit-learn's digits."""
    subject = stored_run(run, store) if run else digits_run(store, progress)
    question = proofs.Question(**asked)
    store.ensure(proofs.KIND, question.id(subject), lambda _: verify(subject, question, progress))
    return {"run": subject.id}
