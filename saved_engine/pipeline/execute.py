"""From a plan to a stored run."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from saved_engine.contract import Contract
from saved_engine.masks.heads import Heads
from saved_engine.masks.lbmask import LearnerState
from saved_engine.masks.pool import TrainingPool
from saved_engine.pipeline.evidence import EvidenceWriter
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.methods import MethodResult, find_masks
from saved_engine.progress import Progress, silent
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import RunRecord
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.store import Store


def execute(
    store: Store,
    plan: Plan,
    contract: Contract | None = None,
    *,
    device: str | None = None,
    progress: Progress = silent,
    find: Callable[[TrainingPool], MethodResult] | None = None,
) -> StoredRun:
    """The plan's run: from the store if it is there, and otherwise made and stored.

    `contract` adds ε and δ to the plan's thresholds. `find` stands in for the plan's method, for
    masks that were found already or that are an edit of the parent's.
    """
    judged = replace(contract or Contract(), kappa=plan.kappa, gamma=plan.gamma, eta=plan.eta)

    def build(folder: Path) -> RunRecord:
        progress("Loading the model and the data", 0, 1)
        loaded = LoadedSubject.open(store, plan.subject, device)
        writer = EvidenceWriter(loaded, plan, judged, progress)
        with writer.timed("reference"):
            loaded.logits(progress)
        with writer.timed("boundary"):
            pool = loaded.pool(plan, progress)
        with writer.timed("masks"):
            result = find(pool) if find else find_masks(pool, plan, start_of(store, plan), progress)
        return writer.write(folder, pool, result)

    return StoredRun.of(store.ensure("runs", plan.id, build), store).under(judged)


def start_of(store: Store, plan: Plan) -> LearnerState | None:
    """The state of the plan's parent, if it has a parent that learned its masks."""
    parent = StoredRun.of(store.get("runs", plan.parent), store) if plan.parent else None
    if parent is None or not parent.record.has_scores:
        return None
    arrays = parent.arrays
    heads = Heads(arrays["head_weight"], arrays["head_bias"])
    scores = np.broadcast_to(arrays["scores"], arrays["masks"].shape)
    return LearnerState(scores, heads, arrays["multipliers"], parent.overlap)
