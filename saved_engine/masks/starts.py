"""Where learning starts: a first ranking of each class's units."""

from dataclasses import replace

import numpy as np
import torch

from saved_engine.masks.heads import Heads
from saved_engine.masks.lbmask import LearnerState
from saved_engine.masks.pool import TrainingPool
from saved_engine.masks.recipe import Recipe
from saved_engine.progress import LEARNING, Progress, silent
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint
from saved_engine.training.loop import finite

RANKING = "Ranking the units"
FRESH_SHARE = 0.4  # of a warm start's ranking


def cold_start(
    pool: TrainingPool,
    batch: int,
    recipe: Recipe,
    rng: np.random.Generator,
    progress: Progress = silent,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> LearnerState:
    """Rank each class's units by their squared gate gradient per cost, and add noise."""
    network, layout = pool.network, pool.network.layout
    heads, saved = Heads.of(network), checkpoint.resume()
    weight = torch.as_tensor(heads.weight, device=network.device)
    so_far = saved.get("importance", np.zeros((pool.classes, layout.units), np.float32))
    importance, done = torch.tensor(so_far, device=network.device), int(saved.get("done", 0))

    def state() -> dict[str, np.ndarray]:
        return {"importance": importance.cpu().numpy(), "done": np.array(done)}

    for drawn in pool.draws(recipe.probe_steps, batch, rng, skip=done):
        gates = weight.new_ones(*drawn.classes.shape, layout.units).requires_grad_()
        with pool.inputs.precision():
            features = network.features(drawn.batch, gates)
        slopes = torch.autograd.grad((features * weight[drawn.classes]).sum(), gates)[0]
        importance.index_add_(0, drawn.classes.flatten(), slopes.flatten(0, 1).square())
        done += 1
        with checkpoint.safe_point(state):
            progress(RANKING, done, recipe.probe_steps)
    finite(importance.sum(), LEARNING, 0)
    scores = _ranks(importance.cpu().numpy() / layout.costs)
    scores += recipe.noise * rng.standard_normal(scores.shape)
    return LearnerState(scores.astype(np.float32), heads, np.zeros((pool.classes,) * 2, np.float32))


def warm_start(parent: LearnerState, fresh: LearnerState, size: float) -> LearnerState:
    """The parent's ranking blended with a fresh one.

    Learning sorts only the units near its own cut-off: among those that it safely keeps, the
    order is noise. A smaller mask cuts into just those, and the fresh ranking puts them in order.
    The parent's heads make up for units that a larger mask has again, so they give way as it grows.
    """
    blend = (1 - FRESH_SHARE) * _ranks(parent.scores) + FRESH_SHARE * fresh.scores
    before = parent.limits[0] if parent.limits else size
    growth = float(np.clip(2 * (size - before) / max(1e-6, 1 - before), 0, 1))
    heads = Heads(
        (1 - growth) * parent.heads.weight + growth * fresh.heads.weight,
        (1 - growth) * parent.heads.bias + growth * fresh.heads.bias,
    )
    return replace(parent, scores=_ranks(blend).astype(np.float32), heads=heads)


def _ranks(values: np.ndarray) -> np.ndarray:
    """[class, unit] spread evenly over [0, 2)."""
    return 2 * values.argsort(1, kind="stable").argsort(1) / values.shape[1]
