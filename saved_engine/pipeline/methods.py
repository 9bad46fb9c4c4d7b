"""Every `--method`. All get the same data, size budget and head refit."""

from dataclasses import dataclass, field, replace

import numpy as np

from saved_engine.devices import halving
from saved_engine.masks import baselines
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import PASSES, Heads, refit_heads
from saved_engine.masks.lbmask import Learner, LearnerState, Recipe, cold_start, learn
from saved_engine.masks.pool import TrainingPool, fitting_batch
from saved_engine.masks.selection import random_masks
from saved_engine.progress import Progress
from saved_engine.runs.plan import Plan

LEARNED = ("lbmask", "lbmask-no-boundary", "lbmask-no-overlap", "common")
STEPS_A_PROBE = 9  # so that the first ranking stays a small part of a short run
SCORE_TRAVEL, HIGHEST_RATE = 2.8, 0.07  # steps × score rate, in a short cold run on text


@dataclass(frozen=True, eq=False)
class MethodResult:
    decomposition: Decomposition
    state: LearnerState | None = None  # for a later warm start
    curve: list[dict[str, float]] = field(default_factory=list)
    batch: int | None = None  # that learning used


def find_masks(
    pool: TrainingPool, plan: Plan, start: LearnerState | None, progress: Progress
) -> MethodResult:
    rng = np.random.default_rng(plan.settings.seed)
    if plan.settings.method in LEARNED:
        batch, _ = fitting_batch(pool.inputs, pool.sources, plan.settings.batch)
        result, _ = halving(lambda size: _learned(pool, plan, start, size, rng, progress), batch)
    else:
        result = MethodResult(_pruned(pool, plan, rng))
    return replace(result, decomposition=refitted(pool, result.decomposition, plan, rng, progress))


def refitted(
    pool: TrainingPool,
    found: Decomposition,
    plan: Plan,
    rng: np.random.Generator,
    progress: Progress,
) -> Decomposition:
    """A run of few steps is a quick look, and gets a refit of like cost."""
    passes = min(PASSES, 2 * plan.settings.steps * plan.settings.batch)
    bodies = found.components(pool.network)
    heads = refit_heads(pool, bodies, found.masks, found.heads, rng, progress, passes)
    return replace(found, heads=heads)


def _learned(
    pool: TrainingPool,
    plan: Plan,
    start: LearnerState | None,
    batch: int,
    rng: np.random.Generator,
    progress: Progress,
) -> MethodResult:
    method, steps, batch = plan.settings.method, plan.settings.steps, max(2, batch)
    recipe = _recipe(pool, plan, start)
    if start is None:
        start = cold_start(pool, batch, recipe, rng)
    if method == "common":
        start = replace(start, scores=start.scores.mean(0, keepdims=True))
    gamma = 1.0 if method in ("lbmask-no-overlap", "common") else plan.gamma
    learner = Learner(pool.network, start, plan.size(pool.classes), gamma, recipe)
    curve = learn(learner, pool, steps=steps, batch=batch, rng=rng, progress=progress)
    state = learner.state()
    return MethodResult(Decomposition(learner.masks(), state.heads), state, curve, batch)


def _recipe(pool: TrainingPool, plan: Plan, start: LearnerState | None) -> Recipe:
    """On text, a higher learning rate makes up for fewer steps. On images it does harm."""
    steps, rate = plan.settings.steps, Recipe.score_rate
    if start is None and pool.inputs.kind == "text":
        rate = float(np.clip(SCORE_TRAVEL / steps, rate, HIGHEST_RATE))
    usual = Recipe.suiting(
        pool.network, within_gamma=start is not None and start.overlap <= plan.gamma
    )
    probe_steps = min(usual.probe_steps, 1 + steps // STEPS_A_PROBE)
    return replace(usual, score_rate=rate, probe_steps=probe_steps)


def _pruned(pool: TrainingPool, plan: Plan, rng: np.random.Generator) -> Decomposition:
    network, size, heads = pool.network, plan.size(pool.classes), Heads.of(pool.network)
    match plan.settings.method:
        case "wanda":
            whole = np.ones((pool.classes, network.layout.units), dtype=bool)
            return Decomposition(whole, heads, baselines.wanda_masks(pool, size, rng))
        case "structured-wanda":
            return Decomposition(baselines.structured_wanda_masks(pool, size, rng), heads)
        case "magnitude":
            return Decomposition(baselines.magnitude_masks(network, pool.classes, size), heads)
    return Decomposition(random_masks(network.layout, pool.classes, size, rng), heads)
