"""The boundary search from one point, with every point that it tried."""

from dataclasses import dataclass

import numpy as np

from saved_engine.contract import margins
from saved_engine.lesson.prepared import Lesson

TOLERANCE = 0.02  # a margin this small counts as the boundary
STRIDE = 0.2  # of the radius


@dataclass(frozen=True, eq=False)
class Walk:
    """The start, then the moves of PGD, then those of bisection."""

    points: np.ndarray  # [move, 2]
    answers: np.ndarray  # [move]
    margins: np.ndarray  # [move] negative once the answer is no longer the start's
    bisection: int  # its first move
    radius: float
    reached: bool

    def phase(self, move: int) -> str:
        if move == len(self.points) - 1:
            return "Arrived" if self.reached else "Out of reach"
        return "Start" if move == 0 else "PGD" if move < self.bisection else "Bisection"

    def moves_until(self, last: int) -> list[np.ndarray]:
        """The numbers of PGD's moves, and those of bisection's."""
        return np.split(np.arange(last + 1), [self.bisection])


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
    return Walk(points, answers, signed, len(trail.pgd), radius, bool(found.reached))


def typical_start(lesson: Lesson) -> tuple[float, float]:
    """Of the held-out points near the middle, one that the reference is sure of, to a tenth."""
    central = np.flatnonzero(np.abs(lesson.points).max(1) < 1.6)
    by_margin = central[np.argsort(lesson.margins[central])]
    x, y = lesson.points[by_margin[len(central) * 9 // 10]]
    return round(float(x), 1), round(float(y), 1)
