"""Blaming a change of answer on cut units, by integrated gradients along their gates."""

import numpy as np
import torch
from torch import Tensor

from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.network import Batch, Network

MIDPOINTS = 8


def gaps(
    network: Network, found: Decomposition, batch: Batch, classes: np.ndarray, gates: Tensor
) -> Tensor:
    """[input] the first class's score less the second's. `classes` is [input, 2]."""
    weight, bias = (
        torch.tensor(part[classes], device=network.device)
        for part in (found.heads.weight, found.heads.bias)
    )
    scores = (network.features(batch, gates) * weight).sum(-1) + bias
    return scores[:, 0] - scores[:, 1]


def unit_gains(
    network: Network,
    found: Decomposition,
    batch: Batch,
    classes: np.ndarray,
    midpoints: int = MIDPOINTS,
) -> Tensor:
    """[input, 2, unit] what putting each cut unit back adds to the gap between two components.

    The gradient is integrated from the masks to all ones, so the gains add up to the gap with
    every unit less the gap with the masks.
    """
    masks = torch.tensor(found.masks[classes], dtype=torch.float32, device=network.device)
    slopes = torch.zeros_like(masks)
    with torch.enable_grad():
        for step in range(midpoints):
            gates = masks.lerp(torch.ones_like(masks), (step + 0.5) / midpoints).requires_grad_()
            slopes += torch.autograd.grad(gaps(network, found, batch, classes, gates).sum(), gates)[
                0
            ]
    return (1 - masks) * slopes / midpoints
