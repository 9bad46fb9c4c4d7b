"""Every `--method`. All get the same data, size budget and head refit."""

from dataclasses import dataclass, field, replace

import numpy as np

from saved_engine.devices import halving
from saved_engine.masks import baselines
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import Heads, refit_heads
from saved_engine.masks.lbmask import Learner, LearnerState
from saved_engine.masks.learning import learn
from saved_engine.masks.pool import TrainingPool, fitting_batch
from saved_engine.masks.recipe import Recipe
from saved_engine.masks.selection import random_masks
from saved_engine.masks.starts import cold_start, warm_start
from saved_engine.masks.validation import Validation
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Network
from saved_engine.progress import Progress
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import LEAST_IN_UNITS
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint

LEARNED = ("lbmask", "lbmask-no-boundary", "lbmask-no-overlap", "common")


@dataclass(frozen=True, eq=False)
class MethodResult:
    decomposition: Decomposition
    state: LearnerState | None = None  # for a later warm start
    curve: list[dict[str, float]] = field(default_factory=list)
    batch: int | None = None  # that learning used


def find_masks(
    pool: TrainingPool,
    plan: Plan,
    start: LearnerState | None,
    progress: Progress,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    validation: Validation | None = None,
) -> MethodResult:
    """With a `validation`, learning reports an estimate of the disagreement as it goes."""
    if plan.settings.method in LEARNED:
        batch, _ = fitting_batch(pool.inputs, pool.sources, plan.settings.batch)
        result, _ = halving(
            lambda size: _learned(
                pool, plan, start, size, progress, checkpoint.part("batch", size), validation
            ),
            batch,
        )
    else:
        result = MethodResult(_pruned(pool, plan, np.random.default_rng(plan.settings.seed)))
    rng, own = np.random.default_rng([plan.settings.seed, 2]), checkpoint.part("heads", plan.id)
    found = refitted(pool, result.decomposition, plan.settings.refit_passes, rng, progress, own)
    return replace(result, decomposition=found)


def size_budget(plan: Plan, network: Network) -> float:
    """The share of the units to keep. Where size is judged on all weights, it aims at that."""
    classes, units = len(network.weights[HEAD_BIAS]), network.layout.total
    weights = network.parameter_count() - network.embedding_parameters()
    other_heads = (classes - 1) * (network.weights[HEAD_WEIGHT].shape[1] + 1)
    within_limit = 1 - (plan.eta * weights - other_heads) / units
    applies = units < LEAST_IN_UNITS * weights and within_limit > 0
    return min(plan.size(classes), within_limit) if applies else plan.size(classes)


def refitted(
    pool: TrainingPool,
    found: Decomposition,
    passes: int,
    rng: np.random.Generator,
    progress: Progress,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Decomposition:
    bodies = found.components(pool.network)
    heads = refit_heads(pool, bodies, found.masks, found.heads, rng, progress, passes, checkpoint)
    return replace(found, heads=heads)


def _learned(
    pool: TrainingPool,
    plan: Plan,
    start: LearnerState | None,
    batch: int,
    progress: Progress,
    checkpoint: Checkpoint,
    validation: Validation | None,
) -> MethodResult:
    method, steps, batch = plan.settings.method, plan.settings.steps, max(2, batch)
    recipe = Recipe.suiting(pool, steps, plan.gamma, start.overlap if start else None)
    for_ranking, for_learning = np.random.default_rng(plan.settings.seed).spawn(2)
    if start is None or start.limits != (plan.size(pool.classes), plan.gamma):
        fresh = cold_start(pool, batch, recipe, for_ranking, progress, checkpoint.part("ranking"))
        start = fresh if start is None else warm_start(start, fresh, plan.size(pool.classes))
    if method == "common":
        start = replace(start, scores=start.scores.mean(0, keepdims=True))
    gamma = 1.0 if method in ("lbmask-no-overlap", "common") else plan.gamma
    learner = Learner(pool.network, start, size_budget(plan, pool.network), gamma, recipe)
    curve = learn(
        learner,
        pool,
        steps=steps,
        batch=batch,
        rng=for_learning,
        progress=progress,
        stop_at=plan.settings.stopped_at,
        checkpoint=checkpoint,
        validation=validation,
    )
    state = learner.state()
    return MethodResult(Decomposition(learner.masks(), state.heads), state, curve, batch)


def _pruned(pool: TrainingPool, plan: Plan, rng: np.random.Generator) -> Decomposition:
    network, size, heads = pool.network, size_budget(plan, pool.network), Heads.of(pool.network)
    match plan.settings.method:
        case "wanda":
            whole = np.ones((pool.classes, network.layout.units), dtype=bool)
            return Decomposition(whole, heads, baselines.wanda_masks(pool, size, rng))
        case "structured-wanda":
            return Decomposition(baselines.structured_wanda_masks(pool, size, rng), heads)
        case "magnitude":
            return Decomposition(baselines.magnitude_masks(network, pool.classes, size), heads)
    return Decomposition(random_masks(network.layout, pool.classes, size, rng), heads)
