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
        """[point, output]"""
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            points = points @ weight.T
            points += bias
            np.maximum(points, 0, out=points)
        return points @ self.weights[-1].T + self.biases[-1]

    @property
    def widths(self) -> list[int]:
        return [len(bias) for bias in self.biases[:-1]]

    def component(self, mask: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> "Mlp":
        """The network cut by `mask` [neuron], under a head of one output."""
        kept = np.split(mask, np.cumsum(self.widths)[:-1])
        rows, columns = [*kept, np.ones(1, bool)], [np.ones(self.weights[0].shape[1], bool), *kept]
        weights, biases = (*self.weights[:-1], weight[None]), (*self.biases[:-1], bias[None])
        return Mlp(
            tuple(w[row][:, column] for w, row, column in zip(weights, rows, columns, strict=True)),
            tuple(b[row] for b, row in zip(biases, rows, strict=True)),
        )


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
        return np.hstack([self.reference.component(*part)(points) for part in parts])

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
