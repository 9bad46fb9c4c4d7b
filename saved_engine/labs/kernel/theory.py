"""What the theory predicts for the paper's tasks: closed forms, slopes and margins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saved_engine.labs.kernel import tasks
from saved_engine.labs.kernel.readouts import Fit, UnfittableError, fit
from saved_engine.labs.kernel.tasks import Floats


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
    scored = fitted.task.scored
    return line(fitted.task.targets[scored], fitted.predictions[scored])


def predicted_slope(single: float, n_anchors: int) -> float:
    """The factor by which unseen sums shrink, for `single` = S(1;2).

    The rest of each training target is fitted by the whole pair's term, which test items lack.
    """
    return n_anchors * single / (1 + (n_anchors - 2) * single)


def context_margin(name: str, saliences: Sequence[float] | Floats, readout: str) -> float:
    """The margin that, by symmetry, all the test items of a context task share."""
    try:
        return float(fit(tasks.context(name), saliences, readout).margins.mean())
    except UnfittableError as error:
        raise UnfittableError(f"{name}: {error}") from error
