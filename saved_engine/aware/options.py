"""What a user can say about decomposition-aware training. This file needs no torch."""

import math
from dataclasses import dataclass

from saved_engine.errors import InputError

PENALTIES = {
    "components": "Components in the loop",
    "co-activation": "Co-activation penalty",
    "both": "Both penalties",
}


@dataclass(frozen=True)
class AwareOptions:
    penalty: str = "components"
    steps: int = 2_000
    alpha: float = 8.0  # the weight of the penalty, against staying accurate
    batch: int = 32

    def __post_init__(self) -> None:
        if self.penalty not in PENALTIES:
            raise InputError(f"There is no penalty '{self.penalty}'. Use: {', '.join(PENALTIES)}.")
        if self.steps < 1:
            raise InputError(f"steps is {self.steps}, and must be at least 1.")
        if self.batch < 2:
            raise InputError(f"batch is {self.batch}, and must be at least 2.")
        if not 0 < self.alpha < math.inf:
            raise InputError(f"alpha is {self.alpha}, and must be a number above 0.")
