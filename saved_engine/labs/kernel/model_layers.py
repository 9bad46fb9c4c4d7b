"""Saliences in the layers of any text or image model that SAVED can load.

A text model reads phrases such as "red wolf at home"; an image model sees Fashion-MNIST
pictures in the quarters of a square. Activations are averaged over positions, so no two
components share a word or an image class: "a, b" would look like "b, a".
"""

from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from saved_engine.data import Dataset
from saved_engine.errors import InputError
from saved_engine.labs.kernel import KIND, salience
from saved_engine.labs.kernel.deep.images import DISTINCT_CLASSES, fashion_images
from saved_engine.labs.kernel.salience import Geometry
from saved_engine.labs.kernel.tasks import Ints, grid
from saved_engine.models.record import ModelRecord
from saved_engine.progress import Progress, silent
from saved_engine.storage.folders import digest
from saved_engine.storage.names import told_apart
from saved_engine.storage.records import Record
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    from saved_engine.models.model import Model

WORDS = (
    ("red", "small", "old", "wild", "heavy", "quiet"),
    ("wolf", "chair", "bread", "doctor", "river", "tree"),
    ("at home", "in winter", "for sale", "by night", "near town", "under water"),
)
IMAGES_PER_ITEM = 16


class LayersRecord(Record, frozen=True):
    layers: dict[str, Geometry]


def layers_id(model_id: str, n_components: int, seed: int = 0) -> str:
    return digest("layers", model_id, n_components, seed, WORDS, IMAGES_PER_ITEM)


def stored_models(store: Store) -> dict[str, str]:
    """Id → name of the stored models that read text or images."""
    records = {entry.id: entry.record(ModelRecord) for entry in store.entries("models")}
    names = {model: record.name for model, record in records.items() if not record.features}
    distinct = told_apart(list(names.values()), [[model[:6]] for model in names])
    return dict(zip(names, distinct, strict=True))


def measure_model(
    store: Store, model: "Model", n_components: int, progress: Progress = silent, seed: int = 0
) -> LayersRecord:
    """The stored geometry of each of the model's layers, measured first if need be."""
    if model.features:
        raise InputError(
            f"{model.name} reads {model.kind}s, and we cannot compose its inputs. Save a layer's "
            "features in a table and give that to `saved kernel features`."
        )

    def build(folder: Path) -> LayersRecord:
        data, items, sources = compose_inputs(model.kind.has_tokens, n_components, seed)
        layers = {}
        for name, features in _activations(model, data, progress).items():
            with suppress(InputError):  # a layer that ignores its input has no saliences
                layers[name] = salience.measure(features, items, sources)
        if not layers:
            raise InputError(f"No layer of {model.name} tells the items apart. Check its weights.")
        return LayersRecord(layers)

    return store.ensure(KIND, layers_id(model.id, n_components, seed), build).record(LayersRecord)


def compose_inputs(text: bool, n_components: int, seed: int) -> tuple[Dataset, Ints, Ints | None]:
    """Phrases or pictures, with their items and any source images, both [input, component]."""
    if text:
        items = grid(*(len(words) for words in WORDS[:n_components]))
        return Dataset.from_texts(map(" ".join, product(*WORDS[:n_components]))), items, None
    images, classes = fashion_images()
    rng = np.random.default_rng(seed)
    n_values, side = len(DISTINCT_CLASSES) // n_components, images.shape[-1]
    items = grid(*[n_values] * n_components).repeat(IMAGES_PER_ITEM, axis=0)
    wanted = np.array(DISTINCT_CLASSES)[items * n_components + np.arange(n_components)]
    sources = np.empty_like(wanted)
    for image_class in np.unique(wanted):
        here = wanted == image_class
        sources[here] = rng.choice(np.flatnonzero(classes == image_class), here.sum(), False)
    canvas = np.zeros((len(items), 2 * side, 2 * side), dtype=np.uint8)
    for c in range(n_components):
        top, left = side * (c // 2), side * (c % 2)
        canvas[:, top : top + side, left : left + side] = images[sources[:, c]]
    return Dataset.from_arrays(canvas), items, sources


def _activations(model: "Model", data: Dataset, progress: Progress) -> dict[str, np.ndarray]:
    """Layer → [input, channel]."""
    import torch

    from saved_engine.models.inputs import Inputs
    from saved_engine.models.network import Batch, Probe

    widths: dict[str, int] = {}

    def all_layers(batch: Batch, _: np.ndarray) -> torch.Tensor:
        probe = Probe(batch.present)
        last = model.network.features(batch, probe=probe)[:, 0]
        layers = {name: mean for (kind, name), mean in probe.mean.items() if kind == "depth"}
        layers["Before the head"] = last
        widths.update({name: mean.shape[1] for name, mean in layers.items()})
        return torch.cat(list(layers.values()), dim=1)

    joined = Inputs(model, data).map(all_layers, np.arange(len(data)), progress, "Measuring")
    parts = np.split(joined, np.cumsum(list(widths.values()))[:-1], axis=1)
    return dict(zip(widths, parts, strict=True))
