"""What the theory predicts for the paper's tasks: closed forms, slopes and margins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saved_engine.labs.kernel import tasks
from saved_engine.labs.kernel.readouts import Fit, UnfittableError, fit
from saved_engine.labs.kernel.tasks import Floats

CONTEXT_TASKS = {"CD-1": 1, "CD-2": 2, "CD-3": 3}


@dataclass(frozen=True)
class Line:
    """Predictions against truth, fitted with an intercept."""

    slope: float
    offset: float


def line(truth: Floats, predictions: Floats) -> Line | None:
    """The least-squares line, or None when all the true values are equal."""
    if len(np.unique(truth)) < 2:
        return None
    slope, offset = np.polyfit(truth, predictions, 1).round(12) + 0.0
    return Line(float(slope), float(offset))


def unseen_line(fitted: Fit) -> Line | None:
    """The line through a readout's predictions on the test items with known targets."""
    known = fitted.task.test & ~np.isnan(fitted.task.targets)
    return line(fitted.task.targets[known], fitted.predictions[known])


def leak_slope(single: float, n_anchors: int) -> float:
    """The factor m by which unseen sums shrink, for `single` = S(1;2).

    The rest of each training target went into the whole pair, which a test item cannot reach.
    """
    return n_anchors * single / (1 + (n_anchors - 2) * single)


def ordering_ranks(objects: int, single: float) -> Floats:
    """The rank r learned for each object: an unseen pair (i, j) is predicted as r_i - r_j."""
    centred = (objects - 1) / 2 - np.arange(objects, dtype=float)
    if single in (0, 0.5):
        return 2 * single * centred
    rate = np.arccosh(1 / (2 * single))
    scale = np.sinh((objects + 1) * rate / 2) - np.sinh((objects - 1) * rate / 2)
    return np.asarray(np.sinh(centred * rate) / scale)


def context_margin(held_out: int, saliences: Sequence[float] | Floats, readout: str) -> float:
    """The margin that, by symmetry, all the test items of CD-k share."""
    try:
        return float(fit(tasks.context(held_out), saliences, readout).margins.mean())
    except UnfittableError as error:
        raise UnfittableError(f"CD-{held_out}: {error}") from error
