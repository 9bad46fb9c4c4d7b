"""From a plan to a stored run."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from saved_engine.contract import Contract
from saved_engine.pipeline.evidence import Stopwatch, write_run
from saved_engine.pipeline.finding import MaskSearch, MethodResult, find_masks
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress, StopAndJudge, silent
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.exchange import subject_entries
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import RunRecord
from saved_engine.runs.run import StoredRun, building_parts
from saved_engine.storage.checkpoints import NO_CHECKPOINT
from saved_engine.storage.folders import Builder
from saved_engine.storage.store import Store


def execute(
    store: Store,
    plan: Plan,
    contract: Contract | None = None,
    device: str | None = None,
    progress: Progress = silent,
    *,
    find: Callable[[MaskSearch], MethodResult] | None = None,
    masks: np.ndarray | None = None,
    verdict_only: bool = False,
) -> StoredRun:
    """The plan's run: from the store if it is there, and otherwise made and stored.

    `contract` adds ε and δ to the plan's thresholds. `masks` are those of a plan that was given
    them. `find` stands in for the plan's method, for components that were found already or that
    are an edit of the parent's. With `verdict_only`, the evidence beyond the boundary set is left
    to `StoredRun.complete`.
    """
    judged = replace(contract or Contract(), kappa=plan.kappa, gamma=plan.gamma, eta=plan.eta)

    def build(plan: Plan, folder: Path) -> RunRecord:
        progress("Loading the model and the data", 0, 1)
        loaded = LoadedSubject.open(store, plan.subject, device)
        parent = stored_run(str(plan.parent), store) if plan.keeps_parents_masks else None
        seconds = Stopwatch()
        scoring = NO_CHECKPOINT if find else checkpoint.part("scoring", plan.id)
        with seconds.timing("reference"):
            loaded.logits(progress)
        with seconds.timing("boundary"):
            search = loaded.search(plan, progress, checkpoint)
        if plan.settings.refits:
            with seconds.timing("calibration"):
                loaded.calibration(plan, progress)
        with seconds.timing("masks"):
            result = (find or find_masks)(replace(search, masks=parent.masks if parent else masks))
        result = replace(result, curve=parent.record.curve) if parent else result
        return write_run(folder, loaded, plan, judged, result, seconds, progress, scoring)

    with store.using(plan.id, plan.parent, plan.root):
        subject_entries(store, plan.subject)  # any of these may have been deleted a moment ago
        for ancestor in filter(None, {plan.parent, plan.root}):
            store.get("runs", ancestor)
        with suppress(StopAndJudge), store.checkpoint("runs", plan.id) as checkpoint:
            try:
                builder = _without_learning(store, plan) or partial(build, plan)
                entry = store.ensure("runs", plan.id, builder)
            except StopAndJudge as stop:  # another plan, which goes on from this one's checkpoint
                stopped = plan.changed(stopped_at=stop.done)
                entry = store.ensure("runs", stopped.id, partial(build, stopped))
                raise  # so that the checkpoint stays, and the whole plan can go on from it too
        run = StoredRun.of(entry, store).under(judged)
        if not verdict_only:
            run.complete(device=device, progress=progress)
        building_parts(run.verdict, progress, device)  # the try is numbered as the run is made
    return run


def _without_learning(store: Store, plan: Plan) -> Builder | None:
    """The user's word that the rows are unseen changes no mask of the run made without it."""
    doubted = replace(plan, subject=replace(plan.subject, unseen=False))
    is_there = plan.subject.unseen and store.has("runs", doubted.id)
    return stored_run(doubted.id, store).copier(plan=plan) if is_there else None
