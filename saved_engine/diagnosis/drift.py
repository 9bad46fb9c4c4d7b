"""How far a component's features have moved from the reference's, layer by layer."""

import itertools

import numpy as np
import torch
from torch import Tensor

from saved_engine.diagnosis.survey import LayerMaps
from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.network import Batch, Network, Probe
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress

INPUTS = 300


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


def measure_similarity(
    loaded: LoadedSubject, found: Decomposition, progress: Progress
) -> np.ndarray:
    """[layer, class]"""
    rows, classes = _rows(loaded), len(found)
    reference, columns = _features(loaded, found, None, rows), []
    for index in range(classes):
        progress("Comparing features", index, classes)
        pairs = zip(reference, _features(loaded, found, index, rows), strict=True)
        columns.append([cka(*pair) for pair in pairs])
    return np.array(columns).T


def lay_out(loaded: LoadedSubject, found: Decomposition, progress: Progress) -> LayerMaps:
    """Each input twice in one projection: in the reference, and in its own class's component."""
    from saved_engine.explaining.input_map import project

    rows = _rows(loaded)
    classes = loaded.logits()[rows].argmax(1)
    reference = _features(loaded, found, None, rows)
    own = [np.empty_like(layer) for layer in reference]
    for index in np.unique(classes).tolist():
        for layer, part in zip(
            own, _features(loaded, found, index, rows[classes == index]), strict=True
        ):
            layer[classes == index] = part
    places = []
    for done, pair in enumerate(zip(reference, own, strict=True)):
        progress("Projecting the layers", done, len(own))
        places.append(project(np.concatenate(pair)).reshape(2, len(rows), 2))
    return LayerMaps(rows.astype(np.int32), classes.astype(np.int32), np.array(places, np.float16))


def _rows(loaded: LoadedSubject) -> np.ndarray:
    """Fit inputs of any margin: low margins alone would leave out the easy classes."""
    return np.random.default_rng(0).permutation(loaded.split.train)[:INPUTS]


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
