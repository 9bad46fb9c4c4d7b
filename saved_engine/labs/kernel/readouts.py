"""Linear readouts trained on a structured kernel: f(z) = bias + Σ alpha_i · K(z, item_i)."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from saved_engine.errors import InputError
from saved_engine.labs.kernel import salience
from saved_engine.labs.kernel.tasks import Floats, Task

READOUTS = ("svm", "min-norm")
TIE = {"svm": 1e-5, "min-norm": 1e-9}  # a smaller prediction is rounding noise, and has no sign


class UnfittableError(InputError):
    """The readout cannot reproduce its own training targets."""


class Line(NamedTuple):
    slope: float
    offset: float


def line(truth: Floats, predictions: Floats) -> Line | None:
    """The least-squares line, or None when all the true values are equal."""
    if len(np.unique(truth)) < 2:
        return None
    return Line(*(np.polyfit(truth, predictions, 1).round(12) + 0.0).tolist())


@dataclass(frozen=True, eq=False)
class Fit:
    """A readout that reproduces the training items of a task."""

    task: Task
    saliences: Floats
    alpha: Floats  # [training item]
    bias: float
    predictions: Floats  # [item], exactly 0 for a tie

    @property
    def margins(self) -> Floats:
        """Label times prediction for each test item."""
        return (self.task.targets * self.predictions)[self.task.test] + 0.0  # never -0.0

    @property
    def line(self) -> Line | None:
        """Through the predictions for the test items with known targets."""
        return line(self.task.targets[self.task.scored], self.predictions[self.task.scored])

    @property
    def ties(self) -> int:
        return int((self.predictions[self.task.test] == 0).sum())

    @property
    def accuracy(self) -> float:
        """Share of test labels predicted correctly; a tie scores a half."""
        return float(np.nanmean((np.sign(self.margins) + 1) / 2))


def fit(task: Task, saliences: Sequence[float] | Floats, readout: str = "min-norm") -> Fit:
    """Train `readout` on the task's training items and predict every item."""
    shares = salience.checked(saliences, task.items.shape[1])
    kernel = salience.to_kappa(shares)[salience.overlaps(task.items, task.items[task.train])]
    targets = task.targets[task.train]
    solve = _hard_margin if readout == "svm" else _min_norm
    alpha, bias = solve(kernel[task.train], targets)
    predictions = kernel @ alpha + bias
    if readout == "svm":
        missed = targets * predictions[task.train] < 0.999
    else:
        missed = np.abs(predictions[task.train] - targets) > 1e-6 * np.abs(targets).max()
    if missed.any():
        shown = ", ".join(f"{value:.4g}" for value in shares)
        raise UnfittableError(
            f"With saliences {shown} the {readout} readout cannot fit the training set: it misses "
            f"{missed.sum()} of {len(targets)} items. Leave some salience to the whole item "
            f"(S{len(shares)}), so that it can memorise them."
        )
    if task.binary:
        predictions[np.abs(predictions) < TIE[readout]] = 0
    return Fit(task, shares, alpha, bias, predictions)


def outcome(margin: float) -> str:
    """A margin in one word."""
    return "correct" if margin > 0 else "wrong" if margin < 0 else "tie"


def _min_norm(kernel: Floats, targets: Floats) -> tuple[Floats, float]:
    bordered = np.pad(kernel, (0, 1), constant_values=1)
    bordered[-1, -1] = 0
    solution = np.linalg.pinv(bordered, rcond=1e-10, hermitian=True) @ np.append(targets, 0)
    return solution[:-1], float(solution[-1])


def _hard_margin(kernel: Floats, labels: Floats) -> tuple[Floats, float]:
    from sklearn.exceptions import ConvergenceWarning  # at the top, it would slow every command
    from sklearn.svm import SVC

    if set(labels.tolist()) != {-1, 1}:
        raise InputError(
            "An SVM needs training items of two classes. Add both, or use the min-norm readout."
        )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # The training margins are checked afterwards, which says more than this warning.
        svm = SVC(kernel="precomputed", C=1e6, tol=1e-6, max_iter=1_000_000).fit(kernel, labels)
    alpha = np.zeros(len(labels))
    alpha[svm.support_] = svm.dual_coef_[0]
    return alpha, float(svm.intercept_[0])
