"""What the two studies run. The sizes are modest, so that they need no accelerator."""

from dataclasses import dataclass, field, replace
from typing import Any

from saved_engine.options import comma_separated, natural, option, positive

SEEDS = 3
MAX_TOKENS = 32
FASHION, WORDNET, CIFAR = "example:fashion", "example:wordnet", "cifar_test"
DATA_TITLES = {
    FASHION: "Fashion-MNIST",
    WORDNET: "WordNet",
    CIFAR: "CIFAR-10",
    "ag_news": "AG News",
}


@dataclass(frozen=True)
class Case:
    title: str
    arch: str
    data: str  # an example, or a field of `StudySources`
    steps: int = 300
    points: int = 256
    max_rows: int | None = None
    methods: tuple[str, ...] = ("lbmask", "obs")
    family: str = ""  # of models, which the forecast leaves out one at a time
    recipe: dict[str, Any] = field(default_factory=dict)  # keywords of `train`


def _model(family: str, name: str, arch: str, data: str, epochs: int, **shape: Any) -> Case:
    recipe = {"epochs": epochs, "width": 1.0, "size": None} | shape
    return Case(f"{name}, {DATA_TITLES[data]}", arch, data, family=family, recipe=recipe)


def _widths(arch: str, name: str, data: str, epochs: int, *widths: float) -> dict[str, Case]:
    prefix = f"{DATA_TITLES[data].lower().replace(' ', '-')}-{arch}"
    return {
        f"{prefix}-{width:g}": _model(arch, f"{name} ×{width:g}", arch, data, epochs, width=width)
        for width in widths
    }


def _aware(case: Case) -> Case:
    name, data = case.title.rsplit(", ", 1)
    title = f"{name}, aware, {data}"
    return replace(case, title=title, family="aware", methods=("lbmask",))


WITH_PRUNING = (*Case.methods, "wanda", "structured-wanda")
CASES = {  # of the paper's questions
    "dbpedia": Case(
        "BERT-tiny on DBPedia-14", "bert-tiny", "dbpedia", 200, 128, 10_000, WITH_PRUNING
    ),
    "ag-news": Case("BERT-tiny on AG News", "bert-tiny", "ag_news", 300, 128),
    "resnet": Case("ResNet on CIFAR-10", "resnet", CIFAR, 100, 32, 3_000),
    "deit": Case("DeiT on CIFAR-10", "deit", CIFAR, 200, 128, 3_000),
}
CAPACITY_CASES = {
    **_widths("resnet", "ResNet", FASHION, 6, 0.25, 0.5, 1, 2),
    **_widths("deit", "DeiT", FASHION, 8, 0.25, 0.5, 1),
    **_widths("resnet", "ResNet", CIFAR, 6, 0.5, 1, 2),
    **_widths("deit", "DeiT", CIFAR, 8, 0.5, 1),
    **_widths("bert-scratch", "BERT from scratch", WORDNET, 3, 0.125, 0.25, 0.5, 1),
    **_widths("bert-scratch", "BERT from scratch", "ag_news", 2, 0.25),
    "wordnet-bert-128": _model("pretrained bert", "BERT-tiny", "bert-tiny", WORDNET, 2),
    "ag-news-bert-128": _model("pretrained bert", "BERT-tiny", "bert-tiny", "ag_news", 2),
    "cifar-10-resnet18": _model(
        "pretrained resnet", "ResNet-18 at 64 px", "timm:resnet18.a1_in1k", CIFAR, 6, size=64
    ),
}
_RETRAINED = (
    *("fashion-mnist-resnet-0.25", "fashion-mnist-deit-0.5", "wordnet-bert-128"),
    *("cifar-10-resnet-0.5", "cifar-10-deit-0.5", "cifar-10-resnet18"),
)
CAPACITY_CASES |= {f"{name}-aware": _aware(CAPACITY_CASES[name]) for name in _RETRAINED}


@dataclass(frozen=True)
class StudySources:
    """Where the data is: by default, on the hub."""

    dbpedia: str = option("dbpedia14", "DBPedia-14")
    ag_news: str = option("ag_news", "AG News")
    cifar_train: str = option("cifar10:train", "CIFAR-10 images to train the image models on")
    cifar_test: str = option("cifar10:test", "CIFAR-10 images to decompose them on")
    resnet: str | None = option(
        None, "a ResNet trained on CIFAR-10's training images, in place of ours"
    )
    resnet_weights: str | None = option(None, "its weights")


@dataclass(frozen=True)
class StudyOptions(StudySources):
    only: list[str] | None = option(
        None,
        f"of {', '.join(CASES)}; or of the cases of --capacity",
        type=comma_separated(),
        metavar="A,B",
    )
    seeds: int = option(SEEDS, "how many, from --seed on", type=positive)
    steps: int | None = option(None, "of mask learning; default: by case", type=positive)
    points: int | None = option(None, "boundary inputs to make; default: by case", type=natural)
    max_rows: int | None = option(None, "default: by case", type=positive, metavar="N")
    seed: int = 0
    device: str | None = None
