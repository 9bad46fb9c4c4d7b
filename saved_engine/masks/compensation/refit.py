"""Least squares: the change to a consumer's kept weights that best replaces its cut units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from saved_engine.masks.compensation.calibration import Calibration
from saved_engine.masks.compensation.consumers import Consumer
from saved_engine.masks.decomposition import Decomposition, WeightChange
from saved_engine.masks.heads import Heads
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT
from saved_engine.progress import Progress, silent


def compensated(
    calibration: Calibration, masks: np.ndarray, progress: Progress = silent
) -> Decomposition:
    """The components under `masks`, with their kept weights refitted."""
    heads = Heads.of(calibration.network)
    heads = replace(heads, weight=heads.weight.copy(), bias=heads.bias.copy())
    found, total = Decomposition(masks, heads), len(calibration.consumers) * len(masks)
    for done, one in enumerate(calibration.consumers):
        for index, moments in enumerate(_moments(calibration, one, len(masks))):
            progress("Refitting", done * len(masks) + index, total)
            missing = torch.tensor(~masks[index], dtype=torch.float32)
            for name, change in _changes(calibration, one, moments, masks[index], missing).items():
                if name in (HEAD_WEIGHT, HEAD_BIAS):
                    getattr(heads, name.removeprefix("head/"))[index] += change[index].numpy()
                else:
                    found.changes.setdefault(index, {})[name] = WeightChange.of(change.numpy())
    return found


def changes_for(
    calibration: Calibration, index: int, mask: np.ndarray, missing: Tensor
) -> dict[str, Tensor]:
    """What class `index` adds to each tensor to make up for that share [unit] of each cut unit.

    It is linear in `missing`, and can be differentiated.
    """
    changes: dict[str, Tensor] = {}
    for one in calibration.consumers:
        moments = list(_moments(calibration, one, index + 1))[index]
        changes |= _changes(calibration, one, moments, mask, missing)
    return {name: to[[index]] if name.startswith("head/") else to for name, to in changes.items()}


def _moments(
    calibration: Calibration, one: Consumer, classes: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Each class's covariance and mean. The mean counts only where a bias can take it."""
    sums, centred = calibration.blended(f"read:{one.weight}"), bool(one.bias) and not one.heads
    covariance, mean = calibration.covariance(sums, centred=centred)
    if one.heads:
        head = torch.arange(one.width) // (one.width // one.heads)
        covariance *= head[:, None] == head
    return ((covariance[at % len(sums)], mean[at % len(sums)]) for at in range(classes))


def _changes(
    calibration: Calibration,
    one: Consumer,
    moments: tuple[Tensor, Tensor],
    mask: np.ndarray,
    missing: Tensor,
) -> dict[str, Tensor]:
    (covariance, mean), weights = moments, calibration.network.weights
    units = one.units.repeat(one.width // len(one.units))
    is_cut = ~np.append(mask, True)[units]
    if not is_cut.any():
        return {}
    kept, cut = (torch.as_tensor(np.flatnonzero(which)) for which in (~is_cut, is_cut))
    weight = weights[one.weight].detach().cpu()
    matrix = weight.flatten(1)
    if one.heads:
        matrix = torch.cat([matrix.T, weights[str(one.bias)].detach().cpu()[None]])
    lost, rows = matrix[:, cut] * missing[units[is_cut]], covariance[kept]
    added = torch.linalg.solve(rows.index_select(1, kept), rows.index_select(1, cut) @ lost.T).T
    change = torch.zeros_like(matrix).index_copy(1, kept, added)
    if one.heads:
        return {one.weight: change[:-1].T, str(one.bias): change[-1]}
    shift = {one.bias: lost @ mean[cut] - added @ mean[kept]} if one.bias else {}
    return {one.weight: change.view(weight.shape)} | shift
