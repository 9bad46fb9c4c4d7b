"""Giving every component one whole layer back.

Learned masks lean on each other: where one layer loses units, the others keep units that make up
for it. Putting the layer back under those masks would count its effect twice, and hide the gain.
So the other layers learn on for a few steps, within their own share of the size and the overlap.
"""

from dataclasses import replace

import numpy as np

from saved_engine.diagnosis.entanglement import layer_members
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.methods import find_masks, refitted
from saved_engine.masks.pool import Pool
from saved_engine.pipeline.execute import start_of
from saved_engine.progress import Progress
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import Run

SETTLING_STEPS = 75
PINNED = 1e3  # a score so far above any cut-off that its gradient is zero


def restored(run: Run, pool: Pool, layer: str | None, progress: Progress) -> Decomposition:
    """With no layer, the same steps on the same batches: the baseline for every layer's gain."""
    layout = run.layout
    whole = layer_members(layout)[layout.layers.index(layer)] if layer else False
    steps = min(SETTLING_STEPS, run.root.plan.settings.steps)
    plan = replace(run.plan, parent=run.id, settings=replace(run.plan.settings, steps=steps))
    if start := start_of(run.store, plan):
        plan = widened(plan, (layout.costs * whole).sum() / layout.costs.sum(), pool.classes)
        start = replace(start, scores=start.scores + PINNED * whole)
        found = find_masks(pool, plan, start, progress).decomposition
        return replace(found, masks=found.masks | whole)
    found = Decomposition.from_arrays(run.arrays, pool.network)
    own = {a.tensor for site in pool.network.sites() if site.layer == layer for a in site.axes}
    weights = {name: keep | (name in own) for name, keep in found.weight_masks.items()}
    # Weights tuned after the cut fit one mask only, so they are left out.
    found = Decomposition(found.masks | whole, found.heads, weights)
    return refitted(pool, found, plan, np.random.default_rng(0), progress)


def widened(plan: Plan, share: float, classes: int) -> Plan:
    """The limits under which all keep `share` of the cost, and the rest is held as before."""
    rest = plan.size(classes) * (1 - share)
    union = 2 * rest / (1 + plan.gamma)  # of two masks of that size that overlap by γ
    gamma = (share + plan.gamma * union) / (share + union) if share else plan.gamma
    settings = replace(plan.settings, shrink=1.0)
    return replace(plan, settings=settings, eta=1 - share - rest, gamma=gamma)
