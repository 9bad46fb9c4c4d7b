"""From a plan to a stored run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from saved_engine.contract import Contract
from saved_engine.masks.heads import Heads
from saved_engine.masks.lbmask import LearnerState
from saved_engine.masks.pool import TrainingPool
from saved_engine.pipeline.completion import complete
from saved_engine.pipeline.evidence import EvidenceWriter, write_verdict
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.methods import MethodResult, find_masks
from saved_engine.progress import Progress, StopAndJudge, silent
from saved_engine.runs.catalogue import as_shipped
from saved_engine.runs.looks import record_look
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import RunRecord
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.checkpoints import NO_CHECKPOINT
from saved_engine.storage.store import Store


def execute(
    store: Store,
    plan: Plan,
    contract: Contract | None = None,
    *,
    device: str | None = None,
    progress: Progress = silent,
    find: Callable[[TrainingPool], MethodResult] | None = None,
    verdict_only: bool = False,
) -> StoredRun:
    """The plan's run: from the store if it is there, and otherwise made and stored.

    `contract` adds ε and δ to the plan's thresholds. `find` stands in for the plan's method, for
    masks that were found already or that are an edit of the parent's. With `verdict_only`, the
    evidence beyond the boundary set is left to `complete`.
    """
    judged = replace(contract or Contract(), kappa=plan.kappa, gamma=plan.gamma, eta=plan.eta)

    def build(plan: Plan, folder: Path) -> RunRecord:
        progress("Loading the model and the data", 0, 1)
        loaded = LoadedSubject.open(store, plan.subject, device)
        scoring = checkpoint.part("scoring", plan.id)
        writer = EvidenceWriter(loaded, plan, progress, NO_CHECKPOINT if find else scoring)
        with writer.timed("reference"):
            loaded.logits(progress)
        with writer.timed("boundary"):
            pool = loaded.pool(plan, progress)
        with writer.timed("masks"):
            result = (
                find(pool)
                if find
                else find_masks(pool, plan, start_of(store, plan), progress, checkpoint)
            )
        return write_verdict(folder, writer, result, judged)

    plan = as_shipped(store, plan)
    with store.checkpoint("runs", plan.id) as checkpoint:
        try:
            entry = store.ensure("runs", plan.id, partial(build, plan))
        except StopAndJudge as stop:  # another plan, which takes over this one's checkpoint
            stopped = plan.changed(stopped_at=stop.done)
            entry = store.ensure("runs", stopped.id, partial(build, stopped))
    run = StoredRun.of(entry, store).under(judged)
    record_look(run)
    if not verdict_only:
        complete(run, device=device, progress=progress)
    return run


def start_of(store: Store, plan: Plan) -> LearnerState | None:
    """The state of the plan's parent, if it has a parent that learned its masks."""
    parent = StoredRun.of(store.get("runs", plan.parent), store) if plan.parent else None
    if parent is None or not parent.record.has_scores:
        return None
    arrays = parent.learned
    heads = Heads(arrays["head_weight"], arrays["head_bias"])
    same_method = parent.plan.settings.method == plan.settings.method
    limits = (parent.plan.size(len(parent.classes)), parent.plan.gamma)
    scores = np.broadcast_to(arrays["scores"], arrays["masks"].shape)
    return LearnerState(
        scores, heads, arrays["multipliers"], parent.overlap, limits if same_method else None
    )
