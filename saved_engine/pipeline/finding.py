"""The function of each method. All get the same data, size budget and head refit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from saved_engine.devices import halving
from saved_engine.errors import InputError
from saved_engine.masks import baselines
from saved_engine.masks.compensation.calibration import Calibration
from saved_engine.masks.compensation.refit import compensated
from saved_engine.masks.compensation.surgeon import choose_units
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
from saved_engine.progress import Progress, silent
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import LEAST_IN_UNITS
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint


@dataclass(frozen=True, eq=False)
class MethodResult:
    decomposition: Decomposition
    state: LearnerState | None = None  # for a later warm start
    curve: list[dict[str, float]] = field(default_factory=list)
    batch: int | None = None  # that learning used


@dataclass(frozen=True, eq=False)
class MaskSearch:
    """What a method is given."""

    pool: TrainingPool
    plan: Plan
    start: LearnerState | None = None  # the parent's
    progress: Progress = silent
    checkpoint: Checkpoint = NO_CHECKPOINT
    validation: Validation | None = None  # for an estimate of the disagreement as learning goes
    calibration: Callable[[], Calibration] | None = None  # needed if the plan refits weights
    masks: np.ndarray | None = None  # the user's or the parent's, to be taken as they are

    @property
    def size(self) -> float:
        return size_budget(self.plan, self.pool.network)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.plan.settings.seed)

    def result(self, masks: np.ndarray, **more: Any) -> MethodResult:
        return MethodResult(Decomposition(masks, Heads.of(self.pool.network), **more))

    def finished(
        self, found: Decomposition, passes: int | None = None, stream: int = 2
    ) -> Decomposition:
        """With its heads refitted and, if the plan asks for it, its kept weights."""
        settings = self.plan.settings
        if settings.refits and self.calibration:
            found = compensated(self.calibration(), found.masks, self.progress)
        heads = refit_heads(
            self.pool,
            found.components(self.pool.network),
            found.masks,
            found.heads,
            np.random.default_rng([settings.seed, stream]),
            self.progress,
            passes or settings.refit_passes,
            self.checkpoint.part("heads", self.plan.id, stream),
        )
        return replace(found, heads=heads)


def find_masks(search: MaskSearch) -> MethodResult:
    result = (given if search.masks is not None else search.plan.method.finder)(search)
    return replace(result, decomposition=search.finished(result.decomposition))


def size_budget(plan: Plan, network: Network) -> float:
    """The share of the units to keep. Where size is judged on all weights, it aims at that."""
    classes, units = len(network.weights[HEAD_BIAS]), network.layout.total
    weights = network.parameter_count() - network.embedding_parameters()
    other_heads = (classes - 1) * (network.weights[HEAD_WEIGHT].shape[1] + 1)
    within_limit = 1 - (plan.eta * weights - other_heads) / units
    applies = units < LEAST_IN_UNITS * weights and within_limit > 0
    return min(plan.size(classes), within_limit) if applies else plan.size(classes)


def given(search: MaskSearch) -> MethodResult:
    if search.masks is None:
        raise InputError("Given masks cannot be searched for again. Name a method that finds some.")
    return replace(search.result(search.masks), state=search.start)


def obs(search: MaskSearch) -> MethodResult:
    assert search.calibration
    limits = search.size, search.plan.gamma
    return search.result(choose_units(search.calibration(), *limits, search.rng(), search.progress))


def lbmask(search: MaskSearch, *, free: bool = False, common: bool = False) -> MethodResult:
    pool, plan, settings = search.pool, search.plan, search.plan.settings

    def learned(batch: int) -> MethodResult:
        start, checkpoint = search.start, search.checkpoint.part("batch", batch)
        recipe = Recipe.suiting(pool, settings.steps, plan.gamma, start.overlap if start else None)
        (for_ranking, for_learning), batch = search.rng().spawn(2), max(2, batch)
        if start is None or start.limits != (plan.size(pool.classes), plan.gamma):
            ranking = checkpoint.part("ranking")
            fresh = cold_start(pool, batch, recipe, for_ranking, search.progress, ranking)
            start = fresh if start is None else warm_start(start, fresh, plan.size(pool.classes))
        if common:
            start = replace(start, scores=start.scores.mean(0, keepdims=True))
        learner = Learner(pool.inputs, start, search.size, 1.0 if free else plan.gamma, recipe)
        curve = learn(
            learner,
            pool,
            steps=settings.steps,
            batch=batch,
            rng=for_learning,
            progress=search.progress,
            stop_at=settings.stopped_at,
            checkpoint=checkpoint,
            validation=search.validation,
        )
        state = learner.state()
        return MethodResult(Decomposition(learner.masks(), state.heads), state, curve, batch)

    return halving(learned, fitting_batch(pool.inputs, pool.sources, settings.batch)[0])


free_overlap = partial(lbmask, free=True)
common_mask = partial(lbmask, free=True, common=True)


def wanda(search: MaskSearch) -> MethodResult:
    every_unit = np.ones((search.pool.classes, search.pool.network.layout.units), dtype=bool)
    weights = baselines.wanda_masks(search.pool, search.size, search.rng())
    return search.result(every_unit, weight_masks=weights)


def structured_wanda(search: MaskSearch) -> MethodResult:
    return search.result(baselines.structured_wanda_masks(search.pool, search.size, search.rng()))


def magnitude(search: MaskSearch) -> MethodResult:
    pool = search.pool
    return search.result(baselines.magnitude_masks(pool.network, pool.classes, search.size))


def random(search: MaskSearch) -> MethodResult:
    pool = search.pool
    return search.result(random_masks(pool.network.layout, pool.classes, search.size, search.rng()))
