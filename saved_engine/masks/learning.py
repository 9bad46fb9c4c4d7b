"""The loop that learns masks: its schedule, its reports and its checkpoints."""

from collections import deque
from itertools import islice

import numpy as np
import torch

from saved_engine.masks.lbmask import MEASURES, Learner
from saved_engine.masks.pool import TrainingPool
from saved_engine.progress import LEARNING, MaskWatcher, Progress
from saved_engine.replay import replayed
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint
from saved_engine.training.loop import finite
from saved_engine.training.resuming import restore, snapshot

REPORT_EVERY = 10
CURVE_ROWS = 200  # about the most that a run stores
CURVE_COLUMNS = ("step", "loss", "disagreement", "overlap")
ESTIMATE_STEPS = 40  # the latest, whose low-margin inputs give the provisional disagreement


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
) -> list[dict[str, float]]:
    """Follow the schedule of `steps` steps, to its end or to `stop_at`. Returns the curve."""
    device, end = pool.network.device, steps if stop_at is None else min(steps, stop_at)
    done, curve, recent = 0, [], deque[torch.Tensor](maxlen=ESTIMATE_STEPS)
    if saved := checkpoint.resume():
        restore(saved, learner.optimiser, learner.changing)
        done, curve = int(saved["done"]), saved["curve"].tolist()
        recent.extend(torch.tensor(saved["recent"], device=device))

    def state() -> dict[str, np.ndarray]:
        changing = learner.changing | {"recent": torch.stack(list(recent))}
        return snapshot(learner.optimiser, changing) | {
            "done": np.array(done),
            "curve": np.array(curve),
        }

    def report(**metrics: float) -> None:
        if isinstance(progress, MaskWatcher):
            progress.show_masks(lambda: learner.gates().detach().cpu().numpy() > 0.5)
        progress(LEARNING, done, steps, **metrics)

    take_step = replayed(learner.step, device) if pool.network.can_be_recorded else learner.step
    stored_every = REPORT_EVERY * max(1, steps // (REPORT_EVERY * CURVE_ROWS))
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
        with checkpoint.safe_point(state):
            report(**metrics)
    return [dict(zip(CURVE_COLUMNS, row, strict=True)) for row in curve]


def _metrics(recent: torch.Tensor, done: int) -> dict[str, float]:
    """`recent` is [step, measure]."""
    measured = dict(zip(MEASURES, recent.cpu().T, strict=True))
    return {
        "loss": finite(measured["loss"][-REPORT_EVERY:].mean(), LEARNING, done),
        "disagreement": float(measured["disagreement"][-REPORT_EVERY:].mean()),
        "overlap": float(measured["overlap"][-1]),
        "estimate": float(measured["near_flips"].sum() / measured["near"].sum().clamp(min=1)),
    }
