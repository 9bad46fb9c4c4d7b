"""The same plan must give the same masks for as long as `ENGINE` stays.

After raising it, pin the new masks with `python -m tests.runs.test_drift`.
"""

import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import saved_engine
from saved_engine.data import ImageSpec
from saved_engine.masks.recipe import Recipe
from saved_engine.runs.plan import ENGINE
from saved_engine.storage.store import Store
from saved_engine.training import architectures
from tests import tiny

PINNED = Path(__file__).with_name("pinned_masks.json")
ROUNDING = 0.01  # the share of units that another processor's rounding may change
BRIEF = {"steps": 12, "points": 16, "device": "cpu"}


def mlp(store):
    module = tiny.shaken(lambda: nn.Sequential(nn.Linear(6, 96), nn.ReLU(), nn.Linear(96, 4)))
    return saved_engine.decompose(module, tiny.blobs(), labels="in-order", store=store, **BRIEF)


def resnet(store):
    module = tiny.shaken(lambda: architectures.resnet(ImageSpec(3, 16, 16), 3))
    options = BRIEF | {"mean": [0.5] * 3, "std": [0.25] * 3, "batch": 8}
    return saved_engine.decompose(module, tiny.images(), store=store, **options)


def bert(store):
    options = BRIEF | {"tokenizer": tiny.tokenizer()}
    return saved_engine.decompose(tiny.encoder(), tiny.sentences(150), store=store, **options)


def cold_and_warm_bits(family, store):
    cold = family(store)
    return np.stack([cold.masks, saved_engine.refine(cold, eta=0.7, device="cpu").masks]).ravel()


def drift(family, store):
    pinned = json.loads(PINNED.read_text())
    assert pinned["engine"] == ENGINE, "ENGINE was raised: pin its masks."
    bits = cold_and_warm_bits(family, store)
    expected = np.unpackbits(np.frombuffer(bytes.fromhex(pinned[family.__name__]), np.uint8))
    return np.mean(bits != expected[: len(bits)])


@pytest.mark.parametrize("family", [mlp, resnet, bert])
def test_masks_change_only_with_the_engine_version(family, store):
    assert drift(family, store) <= ROUNDING, "A plan gives other masks now: raise ENGINE."


def test_a_small_change_to_learning_is_noticed(store, monkeypatch):
    usual = Recipe.suiting
    monkeypatch.setattr(Recipe, "suiting", lambda *a, **k: replace(usual(*a, **k), noise=0.15))
    assert drift(mlp, store) > ROUNDING


if __name__ == "__main__":
    os.environ["SAVED_CPU_PRECISION"] = "float32"
    with tempfile.TemporaryDirectory() as home:
        masks = {
            family.__name__: np.packbits(cold_and_warm_bits(family, Store(home))).tobytes().hex()
            for family in (mlp, resnet, bert)
        }
    PINNED.write_text(json.dumps({"engine": ENGINE, **masks}, indent=1) + "\n")
