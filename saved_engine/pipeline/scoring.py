"""Measuring cut components: their scores, their size, and whether the surgery was exact."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from saved_engine.devices import abilities
from saved_engine.errors import InputError
from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import Batch, Network
from saved_engine.progress import Progress, silent
from saved_engine.runs.record import NetworkCount
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint

SURGERY_TOLERANCE = 1e-4
FLOAT32_ROUNDING = 1e-6  # of a score; only scores over 100 round by more than the tolerance


def scores_of(components: Sequence[Network], batch: Batch) -> Tensor:
    """[input, class]"""
    return torch.cat([component(batch) for component in components], 1)


def score_rows(
    components: Sequence[Network],
    inputs: Inputs,
    rows: np.ndarray,
    progress: Progress = silent,
    stage: str = "",
    checkpoint: Checkpoint = NO_CHECKPOINT,
    move: Callable[[Batch, np.ndarray], Batch] = lambda batch, _: batch,
) -> np.ndarray:
    """[input, class] on the `rows`, or on the points that `move` makes from them.

    Components in memory share each batch. Those cut on demand take turns, to be cut once.
    """

    def run(group: Sequence[Network], stage: str) -> np.ndarray:
        def score(batch: Batch, at: np.ndarray) -> Tensor:
            return scores_of(group, move(batch, at))

        return inputs.map(score, rows, progress, stage, checkpoint.part(stage))

    if isinstance(components, list):
        scores = run(components, stage)
    else:
        turns, count = enumerate(components, 1), len(components)
        scores = np.hstack([run([one], f"{stage}, class {n} of {count}") for n, one in turns])
    if not np.isfinite(scores).all():
        raise InputError("A component returns NaN or infinity. Check the scale of the inputs.")
    return scores


def surgery_error(
    found: Decomposition, components: Sequence[Network], reference: Network, batch: Batch
) -> float:
    """The largest difference between a cut component and the reference under its mask.

    A deep network can amplify float32 rounding beyond the tolerance. Such a cut is checked again
    in float64, where rounding vanishes and a wrong cut does not.
    """
    worst = 0.0
    for index, component in enumerate(components):
        if index in found.tuned:  # it has moved on from its mask, by design
            continue
        pair, mask = (component, found.masked(reference, index)), found.masks[index]
        error = _difference(pair, mask, batch)
        allowed = max(SURGERY_TOLERANCE, FLOAT32_ROUNDING * float(component(batch[:1]).abs()))
        if not (error <= allowed or _in_float64(pair, mask, batch) <= SURGERY_TOLERANCE):
            raise InputError(
                f"Cutting component {index} changed its output by {error:.2g}, so no run was "
                "stored. One of the model's layers does not keep its channels apart as SAVED "
                "expects: please report the model."
            )
        worst = max(worst, error)
    return worst


def _difference(pair: Sequence[Network], mask: np.ndarray, batch: Batch) -> float:
    cut, masked = pair
    gates = torch.tensor(mask).to(batch.points).expand(len(batch), 1, -1)
    expected = masked.linear(masked.features(batch, gates)[:, 0], "head")
    return float((cut(batch) - expected).abs().max())


def _in_float64(pair: Sequence[Network], mask: np.ndarray, batch: Batch) -> float:
    device = batch.points.device if abilities(batch.points.device).has_float64 else "cpu"
    wide = [network.with_tensors({}).to(device).double() for network in pair]
    return _difference(wide, mask, batch.to(device).moved(batch.points.to(device).double()))


def count(network: Network, reference: Network, example: Batch) -> NetworkCount:
    """Parameters in units, all parameters, and FLOPs on one input."""
    in_units = reference.unit_parameters_in(network)
    return NetworkCount(in_units, network.parameter_count(), flops_of(network, example))


def flops_of(network: Network, example: Batch) -> int:
    def attention(query: torch.Size, key: torch.Size, value: torch.Size, *_: Any, **__: Any) -> int:
        return 2 * math.prod(query[:-1]) * key[-2] * (query[-1] + value[-1])

    uncounted = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: attention}
    with FlopCounterMode(display=False, custom_mapping=uncounted) as flops:
        network(example)
    return flops.get_total_flops()


def detector_thresholds(scores: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """[class] the score above which a component alone best matches the reference, by F1."""
    thresholds = []
    for index, column in enumerate(scores.T):
        order = np.argsort(-column, kind="stable")
        hits = np.concatenate([[0], np.cumsum(predicted[order] == index)])  # among the top n
        taken = int(np.argmax(hits / np.maximum(1, np.arange(len(hits)) + hits[-1])))
        edges = np.concatenate([[column.max() + 1], column[order], [column.min() - 1]])
        thresholds.append(edges[taken : taken + 2].mean())
    return np.array(thresholds, dtype=np.float32)
