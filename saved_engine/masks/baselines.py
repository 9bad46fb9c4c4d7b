"""Pruning by magnitude and by Wanda's score, for comparison with LBMask."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from saved_engine.masks.pool import TrainingPool
from saved_engine.masks.selection import best_units
from saved_engine.models.network import HEAD_WEIGHT, Network, Probe

CALIBRATION_INPUTS = 128  # a class, as in Wanda


def magnitude_masks(network: Network, classes: int, size: float) -> np.ndarray:
    """The units with the largest weights. It knows no classes, so all get the same mask."""
    strengths = [
        sum(axis.by_unit(network.weights[axis.tensor]).square().sum(1) for axis in site.axes)
        for site in network.sites()
    ]
    return best_units(np.tile(_ranked(strengths), (classes, 1)), network.layout, size)


def structured_wanda_masks(pool: TrainingPool, size: float, rng: np.random.Generator) -> np.ndarray:
    """Units by their activation on the class's inputs × the norm of the weights that read them."""
    network, scores = pool.network, []
    for index, norms in enumerate(_class_norms(pool, rng)):
        tensors = network.tensors
        tensors[HEAD_WEIGHT] = tensors[HEAD_WEIGHT][index : index + 1]
        strengths = []
        for group, site in enumerate(network.sites()):
            reader = next(axis for axis in site.axes[::-1] if _is_matrix(axis.tensor, tensors))
            outgoing = reader.by_unit(tensors[reader.tensor]).square().sum(1).sqrt()
            strengths.append(norms["units", group] * outgoing)
        scores.append(_ranked(strengths))
    return best_units(np.stack(scores), network.layout, size)


def wanda_masks(pool: TrainingPool, size: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Single weights by |weight| × the norm of their input, compared within each output row."""
    network = pool.network
    tensors = {name: network.tensors[name] for name in network.unit_tensors()}
    matrices = {name: tensor for name, tensor in tensors.items() if _is_matrix(name, tensors)}
    prunable = sum(tensor.numel() for tensor in matrices.values())
    share = max(0.0, 1 - (1 - size) * network.layout.total / prunable)  # biases all stay
    masks: dict[str, list[np.ndarray]] = {name: [] for name in matrices}
    for norms in _class_norms(pool, rng):
        for name, weight in matrices.items():
            inputs = norms["input", name]
            if len(inputs) != weight.shape[1]:  # depthwise: a row has one input, so no contest
                inputs = torch.ones_like(inputs[: weight.shape[1]])
            scores = (weight.abs().movedim(1, -1) * inputs).movedim(-1, 1).flatten(1)
            best = scores.topk(int(share * scores.shape[1])).indices
            keep = torch.zeros_like(scores, dtype=torch.bool).scatter_(1, best, True)
            masks[name].append(keep.view(weight.shape).cpu().numpy())
    return {name: np.stack(per_class) for name, per_class in masks.items()}


def weight_statistics(network: Network, masks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For weight masks: `kept` [class, unit], and `shared` [group, class, class] in weights."""
    kept, shared, counted = [], [], set()
    classes = len(next(iter(masks.values())))
    for site in network.sites():
        axes = [axis for axis in site.axes if axis.tensor in masks]
        by_class = [
            torch.cat([axis.by_unit(torch.tensor(masks[axis.tensor][index])) for axis in axes], 1)
            for index in range(classes)
        ]
        kept.append(torch.stack(by_class).numpy().mean(2))
        own = [masks[a.tensor].reshape(classes, -1) for a in axes if a.tensor not in counted]
        counted |= {axis.tensor for axis in axes}
        nothing = np.zeros((classes, classes))
        shared.append(sum((m.astype(np.float64) @ m.T for m in own), nothing))
    return {"kept": np.concatenate(kept, 1).astype(np.float32), "shared": np.stack(shared)}


def _class_norms(pool: TrainingPool, rng: np.random.Generator) -> Iterator[dict[Any, Tensor]]:
    """Per class, the root mean square of every probed channel on inputs given to that class."""
    for index in range(pool.classes):
        rows = pool.sources[: pool.natural]
        own = rows[pool.ranked[: pool.natural, 0] == index]
        rows = rng.permutation(own if len(own) else rows)[:CALIBRATION_INPUTS]
        totals: dict[Any, Tensor] = {}
        for positions in pool.inputs.chunks(rows):
            batch = pool.inputs.batch(rows[positions])
            probe = Probe(batch.present)
            pool.network.features(batch, probe=probe)
            totals = {key: totals.get(key, 0) + sq.sum(0) for key, sq in probe.square.items()}
        yield {key: (total / len(rows)).sqrt() for key, total in totals.items()}


def _is_matrix(name: str, tensors: dict[str, Tensor]) -> bool:
    return name.endswith("/weight") and tensors[name].dim() > 1


def _ranked(strengths: list[Any]) -> np.ndarray:
    """Ranks within each group, in (0, 1]: layers differ in scale, and each keeps a like share."""
    ranks = [(group.cpu().numpy().argsort().argsort() + 1) / len(group) for group in strengths]
    return np.concatenate(ranks)
