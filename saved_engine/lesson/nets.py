"""The lesson's classifiers as NumPy arrays, so that drawing them needs no torch."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from saved_engine.masks.overlap import jaccard, shared_costs, worst_pair
from saved_engine.models.units import Layout


@dataclass(frozen=True, eq=False)
class Mlp:
    """ReLU layers and then a linear head. Its neurons are numbered layer after layer."""

    weights: tuple[np.ndarray, ...]  # [out, in] each; the head's is last
    biases: tuple[np.ndarray, ...]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """[point, class]"""
        everything = np.ones(sum(self.widths), bool)
        return self.hidden(points, everything) @ self.weights[-1].T + self.biases[-1]

    @property
    def widths(self) -> list[int]:
        return [len(bias) for bias in self.biases[:-1]]

    def by_layer(self, masks: np.ndarray) -> list[np.ndarray]:
        return np.split(masks, np.cumsum(self.widths)[:-1], axis=-1)

    def hidden(self, points: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """[point, neuron of the last layer], when only the neurons of `mask` fire."""
        for weight, bias, kept in zip(self.weights, self.biases, self.by_layer(mask), strict=False):
            points = np.maximum(points @ weight.T + bias, 0) * kept
        return points


@dataclass(frozen=True, eq=False)
class ToyComponents:
    """A reference split into one component per class."""

    reference: Mlp
    layout: Layout
    masks: np.ndarray  # [class, neuron] bool
    head_weight: np.ndarray  # [class, neuron of the last layer]
    head_bias: np.ndarray  # [class]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """[point, class] each component's score."""
        parts = zip(self.masks, self.head_weight, self.head_bias, strict=True)
        return np.stack([self.reference.hidden(points, mask) @ w + b for mask, w, b in parts], -1)

    def without(self, neurons: Iterable[int]) -> "ToyComponents":
        """These neurons are switched off in every component, and nothing is relearned."""
        masks = self.masks.copy()
        masks[:, list(neurons)] = False
        return replace(self, masks=masks)

    @property
    def overlap(self) -> float:
        overlaps = jaccard(shared_costs(self.masks, self.layout).sum(0))
        return float(overlaps[worst_pair(overlaps)])

    @property
    def size(self) -> float:
        return float(self.layout.parameters(self.masks).max() / self.layout.total)
