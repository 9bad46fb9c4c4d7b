"""What a user can say about decomposition-aware training. This file needs no torch."""

import math
from dataclasses import dataclass

from saved_engine.errors import InputError
from saved_engine.options import option, positive

PENALTIES = {
    "components": "Components in the loop",
    "co-activation": "Co-activation penalty",
    "both": "Both penalties",
}


@dataclass(frozen=True)
class AwareOptions:
    penalty: str = option("components", "what pushes the classes apart", choices=PENALTIES)
    steps: int = option(2_000, "of training", type=positive)
    alpha: float = option(8.0, "the penalty's weight, against staying accurate", type=float)
    batch: int = option(32, "inputs a step", type=positive)

    def __post_init__(self) -> None:
        if self.penalty not in PENALTIES:
            raise InputError(f"There is no penalty '{self.penalty}'. Use: {', '.join(PENALTIES)}.")
        if self.steps < 1:
            raise InputError(f"steps is {self.steps}, and must be at least 1.")
        if self.batch < 2:
            raise InputError(f"batch is {self.batch}, and must be at least 2.")
        if not 0 < self.alpha < math.inf:
            raise InputError(f"alpha is {self.alpha}, and must be a number above 0.")
