"""Making the full runs that test what a diagnosis suggests. This needs torch."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from saved_engine.aware.options import AwareOptions
from saved_engine.aware.retraining import retrained
from saved_engine.devices import halving
from saved_engine.diagnosis.entanglement import layer_members
from saved_engine.diagnosis.follow_ups import AWARE, follow_up, restoration
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.lbmask import Learner
from saved_engine.masks.learning import learn
from saved_engine.masks.pool import fitting_batch
from saved_engine.masks.recipe import Recipe
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.finding import MaskSearch, MethodResult
from saved_engine.progress import Progress, silent
from saved_engine.runs.catalogue import keep
from saved_engine.runs.run import StoredRun

SETTLING_STEPS = 75
PINNED = 1e3  # a score so far above any cut-off that its gradient is zero


def follow(
    run: StoredRun, name: str, device: str | None = None, progress: Progress = silent
) -> StoredRun:
    """The full-length run of one of `follow_ups.NAMES`."""
    keep(run)
    if name == AWARE:
        return retrained(run, AwareOptions(), device=device, progress=progress)
    return execute(run.store, follow_up(run, name).plan, run.contract, device, progress)


def restore_layer(
    run: StoredRun, layer: str, device: str | None = None, progress: Progress = silent
) -> StoredRun:
    """A new run in which every component has all of `layer`, scored on held-out inputs."""
    plan, find = restoration(run, layer), partial(_restored, run, layer)
    keep(run)
    return execute(run.store, plan, run.contract, device, progress, find=find)


def _restored(run: StoredRun, layer: str, search: MaskSearch) -> MethodResult:
    """Learned masks depend on each other: where one layer loses units, the others make up for it.

    Putting the layer back under those masks would count its effect twice, and hide the gain. So
    the other layers learn on for a few steps, at the size and overlap that the masks then have.
    """
    layout, pool, start = run.layout, search.pool, search.start
    in_layer = layer_members(layout)[layout.layers.index(layer)]
    steps = min(SETTLING_STEPS, run.root.plan.settings.steps)
    passes = run.plan.changed(steps=steps).settings.refit_passes
    found = Decomposition.from_arrays(run.arrays, pool.network)
    own = {a.tensor for site in pool.network.sites() if site.layer == layer for a in site.axes}
    weights = {name: keep | (name in own) for name, keep in found.weight_masks.items()}
    # Weights tuned after the cut fit one mask only, so they are left out.
    found = search.finished(Decomposition(found.masks | in_layer, found.heads, weights), passes)
    if start is None or run.plan.settings.refits:
        return MethodResult(found)  # only learned masks over frozen weights make up for each other
    # Tighter limits would take units from the other layers, which would be a second change.
    limits = found.size_and_overlap(pool.network)
    start = replace(start, scores=start.scores + PINNED * in_layer, heads=found.heads)
    reporting: dict[str, Any] = {"progress": search.progress, "checkpoint": search.checkpoint}

    def learned(batch: int) -> Learner:
        learner = Learner(pool.inputs, start, *limits, Recipe(floor_below_pace=np.inf))
        learn(learner, pool, steps=steps, batch=max(2, batch), rng=search.rng(), **reporting)
        return learner

    learner = halving(learned, fitting_batch(pool.inputs, pool.sources, run.plan.settings.batch)[0])
    settled = Decomposition(learner.masks() | in_layer, learner.state().heads)
    return MethodResult(search.finished(settled, passes, stream=3))
