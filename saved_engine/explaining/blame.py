"""Blaming a change of answer on cut units, by integrated gradients along their gates."""

from collections.abc import Sequence
from typing import cast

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
            total = gaps(network, found, batch, classes, gates).sum()
            slopes += torch.autograd.grad(total, gates)[0]
    return (1 - masks) * slopes / midpoints


def gains_of(loaded: LoadedRun, index: int, batches: Sequence[tuple[Batch, Tensor]]) -> np.ndarray:
    """[unit] what putting each cut unit back adds to a weighted sum of one component's scores.

    Each batch comes with its weights [input]. As a unit returns, the refit for it is undone.
    """
    masked = loaded.decomposition.masked(loaded.model.network, index)
    mask = torch.tensor(loaded.decomposition.masks[index], dtype=torch.float32)
    with torch.enable_grad():
        missing = (1 - mask).requires_grad_()
        changes = {n: to.to(masked.device) for n, to in loaded.compensation(index, missing).items()}
        for share in (np.arange(MIDPOINTS) + 0.5) / MIDPOINTS:
            undone = {n: masked.weights[n] - share * to.detach() for n, to in changes.items()}
            network = masked.with_tensors(undone)
            moving = {name: network.weights[name].requires_grad_() for name in changes}
            gates = (mask + share * (1 - mask) + missing - missing.detach()).to(masked.device)
            for batch, weights in batches:
                features = network.features(batch, gates.expand(len(batch), 1, -1))[:, 0]
                (network.linear(features, "head")[:, 0] @ weights).backward(retain_graph=True)
            slopes = [
                (changes[name], -one.grad) for name, one in moving.items() if one.grad is not None
            ]
            sum(((change * slope).sum() for change, slope in slopes), 0 * missing[0]).backward(
                retain_graph=True
            )
    return ((1 - mask) * cast(Tensor, missing.grad) / MIDPOINTS).numpy()


def blamed_units(loaded: LoadedRun, batch: Batch, classes: np.ndarray) -> pd.DataFrame:
    """For one input and its `classes` [1, 2]: each cut unit, by what it adds to their gap."""
    found, network = loaded.decomposition, loaded.model.network
    signs = zip(classes[0].tolist(), batch.points.new_tensor([[1], [-1]]), strict=True)
    gains = np.stack([gains_of(loaded, index, [(batch, sign)]) for index, sign in signs])
    restorable = ~found.masks[classes[0]] & ~np.isin(classes[0], list(found.tuned))[:, None]
    sides, units = np.nonzero(restorable)
    table = {
        "class": np.array(loaded.run.classes, dtype=object)[classes[0, sides]],
        "unit": units,
        "gain": gains[sides, units].astype(float),
        "name": [network.layout.unit_name(unit) for unit in units.tolist()],
    }
    return pd.DataFrame(table).nlargest(len(units), "gain").reset_index(drop=True)
