"""Classes of points in a plane, from which any number of fresh samples can be drawn."""

from dataclasses import dataclass

import numpy as np

SHAPES = ("spirals", "moons", "blobs")
CLASS_COUNTS = (2, 3, 4, 5)
REACH = 3.0  # pictures show the square from −REACH to REACH


@dataclass(frozen=True)
class Toy:
    """Neighbouring classes mingle a little, so that some real inputs are close calls."""

    shape: str = "spirals"
    classes: int = 3

    @property
    def names(self) -> list[str]:
        return list("ABCDE"[: self.classes])

    def sample(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Independent points [point, 2] and their labels, with every class equally likely."""
        rng = np.random.default_rng(seed)
        labels = rng.integers(self.classes, size=count)
        draw = {"spirals": _spirals, "moons": _moons, "blobs": _blobs}[self.shape]
        centres, spread = draw(labels, self.classes, rng.random(count))
        places = centres + spread * (rng.normal(size=count) + 1j * rng.normal(size=count))
        return np.column_stack([places.real, places.imag]).astype(np.float32), labels


# Each shape gives complex centres and the noise about them. `along` is uniform on [0, 1).


def _blobs(labels: np.ndarray, classes: int, along: np.ndarray) -> tuple[np.ndarray, float]:
    radius = 0.9 + 0.15 * classes
    gap = 2 * radius * np.sin(np.pi / classes)
    return radius * np.exp(2j * np.pi * (labels / classes + 1 / 12)), gap / 3.6


def _moons(labels: np.ndarray, classes: int, along: np.ndarray) -> tuple[np.ndarray, float]:
    """Arches in a row, opening down and up in turn, with even gaps between their legs."""
    spacing, side = 5 / (classes + 0.5), 1 - 2 * (labels % 2)
    across = spacing * (labels - (classes - 1) / 2 + 0.75 * np.cos(np.pi * along))
    return across + 1j * side * (2.3 * np.sin(np.pi * along) - 0.6), 0.14 * spacing


def _spirals(labels: np.ndarray, classes: int, along: np.ndarray) -> tuple[np.ndarray, float]:
    along = along**0.75  # the outer part of an arm is longer, so it gets more of the points
    turns = (labels + 1.5 * along) / classes
    return (0.4 + 2.2 * along) * np.exp(2j * np.pi * turns), 0.38 - 0.035 * classes
