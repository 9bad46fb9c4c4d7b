"""A tiny model of each family, with its data."""

from functools import cache

import pytest
from timm.models.vision_transformer import VisionTransformer
from torch import nn

from saved_engine.data import Dataset, read_data
from saved_engine.models.loading import load_model
from saved_engine.models.options import ModelOptions
from saved_engine.training.architectures import Block, mlp
from tests import tiny

BRIEF = {"steps": 4, "points": 8}


class Gated(nn.Module):
    """Only the general family takes it."""

    def __init__(self):
        super().__init__()
        self.first, self.head = nn.Linear(6, 32), nn.Linear(16, 4)

    def forward(self, x):
        values, gates = self.first(x).chunk(2, 1)
        return self.head(values * gates.sigmoid())


def convolutional():
    pooled = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 3)]
    return nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), Block(8, 16), *pooled)


def numbers(rows):
    data = tiny.blobs(rows)
    return Dataset.from_arrays(data.items, data.label_indices(data.classes))


@cache
def subject_of(family):
    if family == "bert":
        data, options = read_data(tiny.sentences(120)), ModelOptions(tokenizer=tiny.tokenizer())
        return load_model(tiny.encoder(), data, None, options), data
    vit = {"img_size": 16, "patch_size": 8, "embed_dim": 24, "depth": 1, "num_heads": 3}
    build, make_data = {
        "resnet": (convolutional, tiny.images),
        "deit": (lambda: VisionTransformer(num_classes=3, **vit), tiny.images),
        "mlp": (lambda: mlp(6, 4, (16, 16)), numbers),
        "traced": (Gated, numbers),
    }[family]
    data = make_data(120)
    return load_model(tiny.shaken(build), data, None), data


@pytest.fixture(params=["bert", "resnet", "deit"])
def subject(request):
    return subject_of(request.param)
