"""What the theory predicts for the paper's tasks: slopes and margins."""

from collections.abc import Sequence

from saved_engine.labs.kernel import tasks
from saved_engine.labs.kernel.readouts import UnfittableError, fit
from saved_engine.labs.kernel.tasks import Floats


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
