"""The boundary around one input: the way across it, and a plane through it."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from saved_engine.boundary.ball import Ball
from saved_engine.boundary.search import displace, search
from saved_engine.data import Dataset
from saved_engine.errors import InputError
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import Batch
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.scoring import scores_of

TOLERANCE = 0.01  # of the logits
WIDENINGS = (1, 3, 9)  # a confident input may lie outside the run's own ball
STRIP = (0, 0.5, 0.75, 1, 1.25, 1.5, 2)  # in distances to the boundary
PLANE_RANGE = (-1.0, 2.0)
PLANE_FLOPS = 1e11
PLANE_SIDES = (4, 25)


@dataclass(frozen=True, eq=False)
class CloseUp:
    """Distances are in units of the way from the input to the boundary with each rival."""

    rivals: tuple[int, int | None]  # with two classes, the plane's second axis is a random one
    distance: float  # L∞, from the input to the boundary
    path: np.ndarray  # [stop, ...] the points at `stops`
    path_logits: np.ndarray  # [stop, class]
    path_scores: np.ndarray
    axis: np.ndarray  # [side]
    plane_logits: np.ndarray  # [side (second rival), side (first rival), class]
    plane_scores: np.ndarray
    stops: tuple[float, ...] = STRIP

    @property
    def crossing(self) -> np.ndarray:
        return self.path[self.stops.index(1)]


def close_up(loaded_run: LoadedRun, one: Dataset) -> CloseUp:
    inputs = Inputs(loaded_run.model, one)
    source, ball = inputs.batch(np.zeros(1, int)), loaded_run.run.searches.ball
    own, *others = np.argsort(-inputs.logits(np.zeros(1, int))[0]).tolist()
    first = _way_to(loaded_run, source, own, others[0], ball)
    if first is None:
        raise InputError("No boundary was found near this input. Pick one with a lower margin.")
    second = _way_to(loaded_run, source, own, others[1], ball) if len(others) > 1 else None
    rival = None if second is None else others[1]
    if second is None:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], first.shape)
        second = first * torch.as_tensor(signs, dtype=first.dtype, device=first.device)

    def along(steps: np.ndarray) -> Batch:
        """`steps` is [point, 2]."""
        amounts = torch.as_tensor(steps, dtype=first.dtype, device=first.device)
        points = source.points + torch.tensordot(amounts, torch.cat([first, second]), 1)
        return source.moved(points.clamp(0, 1) if ball.clip else points)

    def judge(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def both(_: Batch, at: np.ndarray) -> Tensor:
            batch = along(steps[at])
            return torch.stack([inputs.network(batch), scores_of(loaded_run.components, batch)], 1)

        answers = inputs.map(both, np.zeros(len(steps), int))
        return answers[:, 0], answers[:, 1]

    counts = loaded_run.run.record.counts
    flops = sum(part.flops for part in (counts.reference, *counts.components))
    axis = np.linspace(*PLANE_RANGE, int(np.clip((PLANE_FLOPS / flops) ** 0.5, *PLANE_SIDES)))
    grid = np.stack(np.meshgrid(axis, axis), -1)
    strip = np.column_stack([STRIP, np.zeros(len(STRIP))])
    logits, scores = (
        answers.reshape(*grid.shape[:2], -1) for answers in judge(grid.reshape(-1, 2))
    )
    path, distance = along(strip).points.cpu().numpy(), float(first.abs().max())
    return CloseUp((others[0], rival), distance, path, *judge(strip), axis, logits, scores)


def _way_to(
    loaded_run: LoadedRun, source: Batch, own: int, rival: int, ball: Ball
) -> Tensor | None:
    """The displacement that puts the input on the boundary, heading for `rival`."""
    wanted = {"own": own, "rival": rival, "target": 0.0, "tolerance": TOLERANCE}
    given = {k: torch.tensor([v], device=source.points.device) for k, v in wanted.items()}
    for widening in WIDENINGS:
        wider = replace(ball, radius=ball.radius * widening)
        found = search(loaded_run.model.network, source, **given, ball=wider, trail=None)
        if found.reached[0]:
            return displace(source, found.direction, found.weight).points - source.points
    return None
