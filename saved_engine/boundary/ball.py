"""The region that a boundary search may use. This file needs no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ball:
    """Measured in the input's own space: before any normalisation."""

    radius: float
    norm: str = "linf"  # or "l2"
    clip: bool = False  # keep pixels in [0, 1]
    steps: int = 12
    stride: float = 0.25  # of the radius
    fixed: tuple[int, ...] = ()  # a table's inputs that are not continuous, and do not move
