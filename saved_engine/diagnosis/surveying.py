"""Measuring what the reference's units do, and how far a component's features move from its."""

import itertools

import numpy as np
import torch
from torch import Tensor

from saved_engine.diagnosis.results import LayerMaps, Survey
from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.network import HEAD_WEIGHT, Batch, Network, Probe
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress

WATCHED_INPUTS, LEAST_A_CLASS, MOST_A_CLASS = 1_600, 24, 160  # that the units respond to
COMPARED_INPUTS = 300  # that features are compared on


def measure_survey(loaded: LoadedSubject, found: Decomposition, progress: Progress) -> Survey:
    """Class by class, so that memory does not grow with the number of inputs in all."""
    network, classes, fit = loaded.model.network, len(found), _fit_rows(loaded)
    count = int(np.clip(WATCHED_INPUTS // classes, LEAST_A_CLASS, MOST_A_CLASS))
    predicted, compared = loaded.logits()[fit].argmax(1), fit[:COMPARED_INPUTS]
    activity, attribution = np.zeros((2, classes, network.layout.units))
    reference, similarity = _features(loaded, found, None, compared), []
    for index in range(classes):
        progress("Measuring units and features", index, classes)
        if len(rows := fit[predicted == index][:count]):
            both = loaded.inputs.map(lambda batch, _: respond(network, batch, index), rows)  # noqa: B023
            activity[index], attribution[index] = both[:, 0].mean(0), np.abs(both[:, 1]).mean(0)
        similarity.append(list(map(cka, reference, _features(loaded, found, index, compared))))
    return Survey(_shares(activity, 0), _shares(attribution, 1), np.array(similarity, "f4").T)


def respond(network: Network, batch: Batch, index: int) -> Tensor:
    """[input, 2, unit] each unit's root mean square, and the slope of logit `index` in its gate."""
    probe, layout = Probe(batch.present), network.layout
    with torch.enable_grad():
        gates = torch.ones(len(batch), 1, layout.units, device=network.device, requires_grad=True)
        logits = network.features(batch, gates, probe)[:, 0] @ network.weights[HEAD_WEIGHT][index]
        (slopes,) = torch.autograd.grad(logits.sum(), gates)
    squares = torch.cat([probe.square["units", group] for group in range(len(layout.groups))], 1)
    return torch.stack([squares.sqrt(), slopes[:, 0]], 1)


def cka(first: np.ndarray, second: np.ndarray) -> float:
    """Linear centred kernel alignment of two [input, feature] arrays; 0 if one is constant."""
    first, second = (x.astype(np.float64) - x.mean(0, dtype=np.float64) for x in (first, second))
    one, other = first @ first.T, second @ second.T
    scale = np.linalg.norm(one) * np.linalg.norm(other)
    return float((one * other).sum() / scale) if scale > 1e-20 else 0.0


def layer_outputs(network: Network, batch: Batch, mask: np.ndarray) -> list[Tensor]:
    """Per layer, [input, channel] what it hands on under `mask`, averaged over positions."""
    gates = torch.tensor(mask, dtype=torch.float32, device=network.device)
    probe = Probe(batch.present)
    final = network.features(batch, gates.expand(len(batch), 1, -1), probe)[:, 0]
    # A graph does not mark where a layer ends: take what the next layer's first weight reads.
    entrances = {site.layer: site.axes[0].tensor for site in network.sites()[::-1]}
    return [
        probe.mean.get(("depth", layer), probe.mean["input", entrances[following]])
        for layer, following in itertools.pairwise(network.layout.layers)
    ] + [final]


def lay_out(loaded: LoadedSubject, found: Decomposition, progress: Progress) -> LayerMaps:
    """Each input twice in one projection: in the reference, and in its own class's component."""
    from saved_engine.explaining.input_map import project

    rows = _fit_rows(loaded)[:COMPARED_INPUTS]
    classes = loaded.logits()[rows].argmax(1)
    reference = _features(loaded, found, None, rows)
    own = [np.empty_like(layer) for layer in reference]
    for index in np.unique(classes).tolist():
        of_class = _features(loaded, found, index, rows[classes == index])
        for layer, part in zip(own, of_class, strict=True):
            layer[classes == index] = part
    places = []
    for done, pair in enumerate(zip(reference, own, strict=True)):
        progress("Projecting the layers", done, len(own))
        places.append(project(np.concatenate(pair)).reshape(2, len(rows), 2))
    return LayerMaps(rows.astype(np.int32), classes.astype(np.int32), np.array(places, np.float16))


def _fit_rows(loaded: LoadedSubject) -> np.ndarray:
    """Shuffled, and of any margin: low margins alone would leave out the easy classes."""
    return np.random.default_rng(0).permutation(loaded.split.train)


def _features(
    loaded: LoadedSubject, found: Decomposition, index: int | None, rows: np.ndarray
) -> list[np.ndarray]:
    """Of class `index`'s component, or of the reference."""
    network, mask = loaded.model.network, np.ones(loaded.model.network.layout.units, bool)
    if index is not None:
        network, mask = found.masked(network, index), found.masks[index]
    inputs = loaded.inputs
    widths = [part.shape[1] for part in layer_outputs(network, inputs.batch(rows[:1]), mask)]
    joined = inputs.map(lambda batch, _: torch.cat(layer_outputs(network, batch, mask), 1), rows)
    return np.split(joined, np.cumsum(widths)[:-1], axis=1)


def _shares(values: np.ndarray, axis: int) -> np.ndarray:
    """Of the largest along that axis, in the half precision that they are stored in."""
    top = values.max(axis, keepdims=True)
    return np.divide(values, top, out=np.zeros_like(values), where=top > 0).astype("f2")
