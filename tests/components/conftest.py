"""Small runs of each family. They are made once, in one store, and never changed."""

import functools

import pytest
from timm.models.vision_transformer import VisionTransformer

import saved_engine
from saved_engine.data import Dataset, ImageSpec
from saved_engine.storage.store import Store
from saved_engine.training import architectures
from tests import tiny

AWKWARD = ["<img src=x onerror=alert(1)>", "=SUM(A1)", "../a/b", "..\\a\\B"]
BRIEF = {"steps": 4, "points": 8}


def awkward_blobs(rows=1500, seed=0, features=6):
    data = tiny.blobs(rows, seed=seed, features=features)
    return Dataset.from_arrays(data.items, [AWKWARD[int(name[1])] for name in data.rows["label"]])


def make_run(family, store):
    if family == "mlp":
        data = awkward_blobs()
        model = saved_engine.train("mlp", data, epochs=6, store=store)
        return saved_engine.decompose(model, data, store=store, **tiny.QUICK)
    if family == "bert":
        options = BRIEF | {"tokenizer": tiny.tokenizer()}
        return saved_engine.decompose(tiny.encoder(), tiny.sentences(90), store=store, **options)
    vit = {"img_size": 16, "patch_size": 8, "embed_dim": 24, "depth": 1, "num_heads": 3}
    builders = {
        "resnet": lambda: architectures.resnet(ImageSpec(3, 16, 16), 3),
        "deit": lambda: VisionTransformer(num_classes=3, **vit),
    }
    options = BRIEF | {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.25]}
    module = tiny.shaken(builders[family])
    return saved_engine.decompose(module, tiny.images(70), store=store, **options)


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("components"))
    return functools.cache(lambda family: make_run(family, store))


@pytest.fixture
def run_of(made, monkeypatch):
    """Family → run, with the command line pointed at its store."""

    def get(family):
        monkeypatch.setenv("SAVED_HOME", str(made(family).store.home))
        return made(family)

    return get
