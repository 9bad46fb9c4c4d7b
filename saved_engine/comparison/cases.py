"""What the study runs. The sizes are modest, so that it needs no accelerator."""

from dataclasses import dataclass

from saved_engine.options import option

SEEDS = 3
MAX_TOKENS = 32


@dataclass(frozen=True)
class Case:
    title: str
    arch: str
    data: str  # a field of `StudySources`
    steps: int
    points: int
    max_rows: int | None = None
    methods: tuple[str, ...] = ("lbmask", "obs")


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


WITH_PRUNING = (*Case.methods, "wanda", "structured-wanda")
CASES = {
    "dbpedia": Case(
        "BERT-tiny on DBPedia-14", "bert-tiny", "dbpedia", 200, 128, 10_000, WITH_PRUNING
    ),
    "ag-news": Case("BERT-tiny on AG News", "bert-tiny", "ag_news", 300, 128),
    "resnet": Case("ResNet on CIFAR-10", "resnet", "cifar_test", 100, 32, 3_000),
    "deit": Case("DeiT on CIFAR-10", "deit", "cifar_test", 200, 128, 3_000),
}
