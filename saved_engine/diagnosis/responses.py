"""What each of the reference's units does on each class's inputs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saved_engine.models.network import HEAD_WEIGHT, Batch, Network, Probe
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress

INPUTS = 1_600  # shared by all classes
LEAST_INPUTS, MOST_INPUTS = 24, 160


class Responses(NamedTuple):
    """The fields of `Survey` with these names."""

    activity: np.ndarray
    attribution: np.ndarray


def measure_responses(loaded: LoadedSubject, progress: Progress) -> Responses:
    """Class by class, so that memory does not grow with the number of inputs in all."""
    classes, units = len(loaded.model.classes), loaded.model.network.layout.units
    count = int(np.clip(INPUTS // classes, LEAST_INPUTS, MOST_INPUTS))
    train = np.random.default_rng(0).permutation(loaded.split.train)
    predicted = loaded.logits()[train].argmax(1)
    activity, attribution = np.zeros((2, classes, units))
    for index in range(classes):
        progress("Watching the units", index, classes)
        if len(rows := train[predicted == index][:count]):
            magnitudes, slopes = _of_class(loaded, rows, index)
            activity[index], attribution[index] = magnitudes.mean(0), np.abs(slopes).mean(0)

    return Responses(_scaled(activity, 0), _scaled(attribution, 1))


def respond(network: Network, batch: Batch, index: int) -> Tensor:
    """[input, 2, unit] each unit's root mean square, and the slope of logit `index` in its gate."""
    probe, layout = Probe(batch.present), network.layout
    with torch.enable_grad():
        gates = torch.ones(len(batch), 1, layout.units, device=network.device, requires_grad=True)
        logits = network.features(batch, gates, probe)[:, 0] @ network.weights[HEAD_WEIGHT][index]
        (slopes,) = torch.autograd.grad(logits.sum(), gates)
    squares = torch.cat([probe.square["units", group] for group in range(len(layout.groups))], 1)
    return torch.stack([squares.sqrt(), slopes[:, 0]], 1)


def _of_class(loaded: LoadedSubject, rows: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray]:
    both = loaded.inputs.map(lambda batch, _: respond(loaded.model.network, batch, index), rows)
    return both[:, 0], both[:, 1]


def _scaled(values: np.ndarray, axis: int) -> np.ndarray:
    top = values.max(axis, keepdims=True)
    return np.divide(values, top, out=np.zeros_like(values), where=top > 0)
