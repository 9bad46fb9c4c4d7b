"""Blaming a change of answer on cut units, by integrated gradients along their gates."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.network import Batch, Network
from saved_engine.pipeline.loaded_run import LoadedRun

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


def blamed_units(loaded: LoadedRun, batch: Batch, classes: np.ndarray) -> pd.DataFrame:
    """For one input and its `classes` [1, 2]: each cut unit, by what it adds to their gap."""
    found, network = loaded.decomposition, loaded.model.network
    gains = unit_gains(network, found, batch, classes)[0].cpu().numpy()
    restorable = ~found.masks[classes[0]] & ~np.isin(classes[0], list(found.tuned))[:, None]
    sides, units = np.nonzero(restorable)
    table = {
        "class": np.array(loaded.run.classes, dtype=object)[classes[0, sides]],
        "unit": units,
        "gain": gains[sides, units].astype(float),
        "name": [network.layout.unit_name(unit) for unit in units.tolist()],
    }
    return pd.DataFrame(table).sort_values(
        "gain", ascending=False, kind="stable", ignore_index=True
    )
