"""From a plan to a stored run."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from saved_engine.contract import Contract
from saved_engine.masks.heads import Heads
from saved_engine.masks.lbmask import State
from saved_engine.masks.pool import Pool
from saved_engine.pipeline.evidence import Recorder
from saved_engine.pipeline.methods import Outcome, find_masks
from saved_engine.pipeline.study import Study
from saved_engine.progress import Progress, silent
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import Run
from saved_engine.storage.store import Store


def execute(
    store: Store,
    plan: Plan,
    contract: Contract | None = None,
    *,
    device: str | None = None,
    progress: Progress = silent,
    find: Callable[[Pool], Outcome] | None = None,
) -> Run:
    """The plan's run: from the store if it is there, and otherwise made and stored.

    `contract` adds ε and δ to the plan's thresholds. `find` stands in for the plan's method, for
    masks that were found already or that are an edit of the parent's.
    """
    judged = replace(contract or Contract(), kappa=plan.kappa, gamma=plan.gamma, eta=plan.eta)

    def build(folder: Path) -> dict[str, Any]:
        progress("Loading the model and the data", 0, 1)
        study = Study.open(store, plan.subject, device)
        recorder = Recorder(study, plan, judged, progress)
        with recorder.timed("reference"):
            study.logits(progress)
        with recorder.timed("boundary"):
            pool = study.pool(plan, progress)
        with recorder.timed("masks"):
            outcome = (
                find(pool) if find else find_masks(pool, plan, start_of(store, plan), progress)
            )
        return recorder.write(folder, pool, outcome)

    return Run.of(store.ensure("runs", plan.id, build), store).under(judged)


def start_of(store: Store, plan: Plan) -> State | None:
    """The state of the plan's parent, if it has a parent that learned its masks."""
    parent = Run.of(store.get("runs", plan.parent), store) if plan.parent else None
    if parent is None or "scores" not in (arrays := parent.arrays):
        return None
    heads = Heads(arrays["head_weight"], arrays["head_bias"])
    scores = np.broadcast_to(arrays["scores"], arrays["masks"].shape)
    return State(scores, heads, arrays["multipliers"], parent.overlap)
