"""ReLU MLPs as plain matrices, and bounds on what they compute over a box. Needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from saved_engine.components.proofs import RELU, RESHAPES


@dataclass(frozen=True, eq=False)
class Box:
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, eq=False)
class Layer:
    weight: np.ndarray  # [output, input] float64
    bias: np.ndarray

    def then(self, weight: np.ndarray, bias: np.ndarray) -> "Layer":
        return Layer(weight @ self.weight, weight @ self.bias + bias)


Mlp = list[Layer]
"""Affine layers with a ReLU between each two. A layer may have no neurons."""


def as_mlp(config: Mapping[str, Any], tensors: Mapping[str, np.ndarray], inputs: int) -> Mlp:
    """`config` is the reference's. With a component's `tensors`, the depth is the same."""

    def scaled(layer: Layer, scale: np.ndarray, shift: np.ndarray) -> Layer:
        repeat = len(layer.bias) // max(1, len(scale))  # positions a channel
        scale, shift = scale.repeat(repeat), shift.repeat(repeat)
        return Layer(scale[:, None] * layer.weight, scale * layer.bias + shift)

    def identity(width: int) -> Layer:
        """Sparse until a layer is applied to it: an image has too many pixels to square."""
        return Layer(sparse.eye_array(width, format="csr"), np.zeros(width))

    layers = [identity(inputs)]
    if "mean" in config:
        mean, std = (np.array(config[key], np.float32).astype(float) for key in ("mean", "std"))
        layers[0] = scaled(layers[0], 1 / std, -mean / std)
    for node in [*config["nodes"], {"name": "head", "op": "linear"}]:
        if node["op"] == RELU:
            layers.append(identity(len(layers[-1].bias)))
        elif node["op"] not in RESHAPES:
            own = (tensors[f"{node['name']}/{part}"].astype(float) for part in ("weight", "bias"))
            layers[-1] = (Layer.then if node["op"] == "linear" else scaled)(layers[-1], *own)
    return [Layer(sparse.coo_array(layer.weight).toarray(), layer.bias) for layer in layers]


def weighted(network: Mlp, weights: np.ndarray, shift: float = 0.0) -> Mlp:
    """The network whose one output is `weights` · outputs + `shift`."""
    return [*network[:-1], network[-1].then(weights[None], np.array([shift]))]


def side_by_side(first: Mlp, second: Mlp) -> Mlp:
    """Two networks of one depth on the same input, as one with both their outputs."""
    return [
        Layer(
            linalg.block_diag(a.weight, b.weight) if depth else np.vstack([a.weight, b.weight]),
            np.concatenate([a.bias, b.bias]),
        )
        for depth, (a, b) in enumerate(zip(first, second, strict=True))
    ]


def bounds(network: Mlp, box: Box) -> list[Box]:
    """Sound bounds on each layer's output before its ReLU.

    Each ReLU is held between two lines, which are followed back to the input (the CROWN bound).
    The tighter these are, the fewer ReLUs need a binary variable.
    """
    found: list[Box] = []
    for depth, layer in enumerate(network):
        both = Layer(np.vstack([layer.weight, -layer.weight]), np.r_[layer.bias, -layer.bias])
        most = _most(_above(both, network[:depth], found), box)
        if found:  # plain intervals are now and then the tighter
            alive = Box(np.maximum(found[-1].lower, 0), np.maximum(found[-1].upper, 0))
            most = np.minimum(most, _most(both, alive))
        upper, negated = np.split(most, 2)
        found.append(Box(-negated, upper))
    return found


def likely_worst(network: Mlp, box: Box, found: list[Box]) -> np.ndarray:
    """The corner at which the linear bound on the first output is highest."""
    slope = _above(network[-1], network[:-1], found[:-1]).weight[0]
    return np.where(slope > 0, box.upper, box.lower)


def _above(last: Layer, earlier: Mlp, found: list[Box]) -> Layer:
    """An affine function of the input that is nowhere in the box below `last`'s output."""
    weight, bias = last.weight, last.bias
    for layer, span in zip(earlier[::-1], found[::-1], strict=True):
        low, high = np.minimum(span.lower, 0), np.maximum(span.upper, 0)
        chord = np.divide(high, high - low, out=np.zeros_like(high), where=high > low)
        rising, falling = np.maximum(weight, 0), np.minimum(weight, 0)
        bias = bias - rising @ (chord * low)
        weight = rising * chord + falling * (high > -low)
        weight, bias = weight @ layer.weight, bias + weight @ layer.bias
    return Layer(weight, bias)


def _most(layer: Layer, box: Box) -> np.ndarray:
    centre, reach = (box.upper + box.lower) / 2, (box.upper - box.lower) / 2
    return layer.weight @ centre + np.abs(layer.weight) @ reach + layer.bias
