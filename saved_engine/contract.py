"""The contract, and the boundary set that it is judged on."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from saved_engine.bounds import BOUNDS, EXACT
from saved_engine.errors import InputError
from saved_engine.options import given_options, option

THRESHOLDS = ("epsilon", "kappa", "gamma", "eta", "delta")
JUDGED_SETS = {"natural": "boundary inputs", "stress": "generated stress inputs"}
ROUNDING = 1e-9  # so that a size of 3/10 meets 1 − 0.7


@dataclass(frozen=True)
class Contract:
    """What a decomposition has to meet."""

    epsilon: float = option(0.10, "the most disagreement allowed on the boundary set", type=float)
    kappa: float = option(
        0.20, "the share of held-out inputs, lowest margin first, in the boundary set", type=float
    )
    gamma: float = option(0.50, "the most overlap allowed between two components", type=float)
    eta: float = option(0.50, "the least share of unit parameters a component loses", type=float)
    delta: float = option(0.05, "the chance that any try's bound is wrong", type=float)
    bound: str = option(EXACT, "the kind of bound", choices=BOUNDS)
    judged_on: str = option("natural", "the inputs to judge on", choices=JUDGED_SETS)

    def __post_init__(self) -> None:
        ranges = {
            "epsilon": (0 <= self.epsilon <= 1, "from 0 to 1"),
            "kappa": (0 < self.kappa <= 1, "above 0 and at most 1"),
            "gamma": (0 <= self.gamma <= 1, "from 0 to 1"),
            "eta": (0 <= self.eta < 1, "at least 0 and below 1"),
            "delta": (0 < self.delta < 1, "above 0 and below 1"),
            "bound": (self.bound in BOUNDS, " or ".join(BOUNDS)),
            "judged_on": (self.judged_on in JUDGED_SETS, " or ".join(JUDGED_SETS)),
        }
        for name, (valid, allowed) in ranges.items():
            if not valid:
                raise InputError(
                    f"{name} is {getattr(self, name)}, and must be {allowed}. "
                    f"The default is {getattr(Contract, name)}."
                )
        for name in THRESHOLDS:
            object.__setattr__(self, name, float(getattr(self, name)))

    def thresholds(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in THRESHOLDS}

    def changed(self, **changes: Any) -> "Contract":
        """A copy with those of `changes` that are not None."""
        return replace(self, **given_options(changes, Contract)[0])


def margins(logits: np.ndarray) -> np.ndarray:
    """[input] the top logit minus the runner-up."""
    top = np.partition(logits, -2, axis=-1)
    return top[..., -1] - top[..., -2]


def boundary_count(inputs: int, kappa: float) -> int:
    """The size of the boundary set, unless margins are tied at τ."""
    return int(kappa * inputs + ROUNDING)


def boundary_set(
    margins: np.ndarray, kappa: float, inputs: int | None = None
) -> tuple[np.ndarray, float]:
    """Bool [input] for the lowest share κ of the margins, and τ, the next margin above them.

    `inputs` is the number in all, if `margins` has only the lowest of them.
    """
    count = boundary_count(inputs or len(margins), kappa)
    tau = float(np.partition(margins, count)[count]) if count < len(margins) else math.inf
    return margins < tau, tau
