"""The boundary search from one point, with every point that it tried."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from saved_engine.contract import margins
from saved_engine.lesson.prepared import Lesson

TOLERANCE = 0.02  # a margin this small counts as the boundary
STRIDE = 0.2  # of the radius


@dataclass(frozen=True)
class Move:
    phase: Literal["start", "pgd", "bisection"]
    point: tuple[float, float]
    answer: int
    margin: float  # negative once the answer is no longer the start's


@dataclass(frozen=True)
class Walk:
    moves: tuple[Move, ...]
    radius: float
    rival: int
    reached: bool


def walk(lesson: Lesson, start: tuple[float, float], radius: float) -> Walk:
    """PGD towards the runner-up inside a circle, and bisection if that crosses the boundary."""
    import torch

    from saved_engine.boundary.ball import Ball
    from saved_engine.boundary.search import Trail, search
    from saved_engine.lesson.learning import network_of
    from saved_engine.models.network import Batch

    network, batch, trail = network_of(lesson), Batch(torch.tensor([start]).float()), Trail()
    own, rival = network(batch).topk(2).indices.T
    found = search(
        network,
        batch,
        own=own,
        rival=rival,
        target=torch.zeros(1),
        tolerance=torch.tensor([TOLERANCE]),
        ball=Ball(radius, "l2", stride=STRIDE),
        trail=trail,
    )
    points = torch.stack(trail.pgd + trail.bisection).numpy()
    logits = lesson.reference(points)
    answers = logits.argmax(1)
    signed = margins(logits) * np.where(answers == answers[0], 1, -1)
    moves = tuple(
        Move(
            "start" if at == 0 else "pgd" if at < len(trail.pgd) else "bisection",
            (float(x), float(y)),
            int(answers[at]),
            float(signed[at]),
        )
        for at, (x, y) in enumerate(points)
    )
    return Walk(moves, radius, int(rival), bool(found.reached))


def typical_start(lesson: Lesson) -> tuple[float, float]:
    """Of the held-out points near the middle, one that the reference is sure of, to a tenth."""
    central = np.flatnonzero(np.abs(lesson.held_out.points).max(1) < 1.6)
    by_margin = central[np.argsort(margins(lesson.logits[central]))]
    x, y = lesson.held_out.points[by_margin[len(central) * 9 // 10]]
    return round(float(x), 1), round(float(y), 1)
