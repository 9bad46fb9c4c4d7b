"""Networks whose right decomposition is known, because it was built in."""

import numpy as np
import torch
from torch import nn

from saved_engine import api
from saved_engine.contract import Contract
from saved_engine.data import Dataset

CLASSES, FEATURES, UNITS = 4, 3, 6  # features a class; units a class and layer
LAYERS = ("first", "second", "third")
OWNERS = np.tile(np.repeat(np.arange(CLASSES), UNITS), len(LAYERS))  # [unit] its class
BLOCKS = np.arange(CLASSES)[:, None] == OWNERS


class Planted(nn.Module):
    """Each layer adds to the logits. A unit reads one class's features and writes its logit.

    In the entangled layer, every unit reads all features and writes all logits. All units cost
    the same and have weights of the same norm, so only their direction sets that layer apart.
    """

    def __init__(self, entangled=None):
        super().__init__()
        generator = torch.Generator().manual_seed(0)
        self.writers = nn.ModuleDict()
        for name in LAYERS:
            reader = nn.Linear(CLASSES * FEATURES, CLASSES * UNITS)
            writer = nn.Linear(CLASSES * UNITS, CLASSES)
            reads = torch.randn(reader.weight.shape, generator=generator)
            writes = torch.randn(writer.weight.shape, generator=generator)
            if name != entangled:
                own = torch.tensor(BLOCKS[:, : CLASSES * UNITS])
                reads, writes = (reads + 0.5) * own.T.repeat_interleave(FEATURES, 1), own * 1.0
            for linear, weight, axis in ((reader, reads, 1), (writer, writes, 0)):
                weight = nn.functional.normalize(weight, dim=axis)
                linear.load_state_dict({"weight": weight, "bias": torch.zeros(len(weight))})
            self.add_module(name, reader)
            self.writers[name] = writer

    def forward(self, x):
        return sum(self.writers[name](self.get_submodule(name)(x).relu()) for name in LAYERS)


def data(rows=6000):
    rng = np.random.default_rng(0)
    labels = rng.integers(CLASSES, size=rows)
    own = np.repeat(np.eye(CLASSES)[labels], FEATURES, axis=1)
    return Dataset.from_arrays((rng.normal(size=own.shape) + 1.5 * own - 0.5).astype("f4"), labels)


def decompose(store, entangled=None, eta=0.75, gamma=0.5, rows=6000, built=None, **settings):
    """At η = 0.75 a component has room for its own blocks and for nothing else."""
    settings = {"steps": 150, "points": 64} | settings
    settings["unseen"] = bool(built)  # its labels are its own answers, as if it had memorised them
    subject = built(settings["seed"]) if built else (Planted(entangled), data(rows))
    return api.decompose(*subject, Contract(eta=eta, gamma=gamma), store=store, **settings)


def sharing(seed=0, needed=10, units=80):
    """A 12-80-4 MLP whose classes all need the same 10 units. The other 70 do next to nothing."""
    torch.manual_seed(seed)
    module = nn.Sequential(
        nn.Linear(CLASSES * FEATURES, units), nn.ReLU(), nn.Linear(units, CLASSES)
    )
    with torch.no_grad():
        module[2].weight.normal_()[:, needed:] *= 1e-4
        module[0].bias.zero_()
        points = torch.randn(6000, CLASSES * FEATURES)
        module[2].bias -= module(points).mean(0)
        return module, Dataset.from_arrays(points.numpy(), module(points).argmax(1).numpy())


def redundant(seed=0, distinct=12, copies=6):
    """Each first-layer unit has copies, which the next layer reads with weights of their own.

    One of each carries all that they know, but only for weights that are refitted.
    """
    torch.manual_seed(seed)
    first, second = (
        nn.Linear(CLASSES * FEATURES, distinct * copies),
        nn.Linear(distinct * copies, 8),
    )
    module = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Linear(8, CLASSES))
    with torch.no_grad():
        first.weight.copy_(first.weight[:distinct].repeat(copies, 1))
        first.bias.zero_()
        points = torch.randn(6000, CLASSES * FEATURES)
        second.bias -= module[:3](points).mean(0)
        module[4].bias -= module(points).mean(0)
        return module, Dataset.from_arrays(points.numpy(), module(points).argmax(1).numpy())
