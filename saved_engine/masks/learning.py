"""The loop that learns masks: its schedule, its reports and its checkpoints."""

import math
from collections import deque
from itertools import islice

import numpy as np
import torch

from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.lbmask import MEASURES, Learner
from saved_engine.masks.pool import TrainingPool
from saved_engine.masks.validation import Validation
from saved_engine.progress import LEARNING, MaskWatcher, Progress, silent
from saved_engine.replay import replayed
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint
from saved_engine.training.loop import finite
from saved_engine.training.resuming import TrainingState

REPORT_EVERY = 10
CURVE_ROWS = 200  # about the most that a run stores
CURVE_COLUMNS = ("step", "loss", "disagreement", "overlap")
ESTIMATE_INPUTS, ESTIMATE_RISK = 200, 0.025  # on each side of a 95% interval
ESTIMATE_SHARE = 0.05  # of the time that learning takes


def learn(
    learner: Learner,
    pool: TrainingPool,
    *,
    steps: int,
    batch: int,
    rng: np.random.Generator,
    progress: Progress,
    stop_at: int | None = None,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    validation: Validation | None = None,
) -> list[dict[str, float]]:
    """Follow the schedule of `steps` steps, to its end or to `stop_at`. Returns the curve."""
    device, end = pool.network.device, steps if stop_at is None else min(steps, stop_at)
    done, curve, recent = 0, [], deque[torch.Tensor](maxlen=REPORT_EVERY)
    changing = TrainingState([learner.optimiser], learner.changing)
    if saved := checkpoint.resume():
        done, curve = changing.resume(saved), saved["curve"].tolist()
        recent.extend(torch.tensor(saved["recent"], device=device))

    def state() -> dict[str, np.ndarray]:
        measured = torch.stack(list(recent)).cpu().numpy()
        return changing.arrays(done) | {"recent": measured, "curve": np.array(curve)}

    def report(**metrics: float) -> None:
        if isinstance(progress, MaskWatcher):
            progress.show_masks(lambda: learner.gates().detach().cpu().numpy() > 0.5)
        progress(LEARNING, done, steps, **metrics)

    take_step = replayed(learner.step, device) if pool.network.can_be_recorded else learner.step
    stored_every = REPORT_EVERY * max(1, steps // (REPORT_EVERY * CURVE_ROWS))
    estimate, estimated_every = dict[str, float](), _estimate_interval(pool.classes, batch)
    if done < end:
        report()
    for drawn in islice(pool.draws(steps, batch, rng, skip=done), end - done):
        recent.append(take_step(drawn, learner.recipe.pace(done, steps)))
        done, metrics = done + 1, {}
        if done % REPORT_EVERY == 0 or done == end:
            finite(learner.scores.sum(), LEARNING, done)
            metrics = _metrics(torch.stack(list(recent)), done)
        if metrics and (done % stored_every == 0 or done == end):
            curve.append([done, *(metrics[name] for name in CURVE_COLUMNS[1:])])
        if metrics:
            del metrics["disagreement"]  # on inputs that are learned from, so far too low
        if validation and progress is not silent and (done % estimated_every == 0 or done == end):
            estimate = _estimate(learner, validation)
        with checkpoint.safe_point(state):
            report(**metrics | estimate if metrics else {})
    return [dict(zip(CURVE_COLUMNS, row, strict=True)) for row in curve]


def _metrics(recent: torch.Tensor, done: int) -> dict[str, float]:
    """`recent` is [step, measure]."""
    measured = dict(zip(MEASURES, recent.cpu().T, strict=True))
    return {
        "loss": finite(measured["loss"].mean(), LEARNING, done),
        "disagreement": float(measured["disagreement"].mean()),
        "overlap": float(measured["overlap"][-1]),
    }


def _estimate_interval(classes: int, batch: int) -> int:
    """In steps. A step costs about twenty passes of a component for each of its inputs."""
    steps = ESTIMATE_INPUTS * classes / (20 * batch) / ESTIMATE_SHARE
    return REPORT_EVERY * math.ceil(steps / REPORT_EVERY)


def _estimate(learner: Learner, validation: Validation) -> dict[str, float]:
    if not len(validation.rows):
        return {}
    found = Decomposition(learner.masks(), learner.state().heads)
    rate = validation.first(ESTIMATE_INPUTS).rate(found)
    low, high = rate.bounds(ESTIMATE_RISK)
    return {"estimate": rate.value, "estimate_low": low, "estimate_high": high}
