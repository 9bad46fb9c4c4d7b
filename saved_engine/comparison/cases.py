"""What the study runs. The sizes are modest, so that it needs no accelerator."""

from dataclasses import dataclass

SEEDS = 3
MAX_TOKENS = 32


@dataclass(frozen=True)
class Case:
    title: str
    arch: str
    data: str  # a field of `Sources`
    steps: int
    points: int
    max_rows: int | None = None
    methods: tuple[str, ...] = ("lbmask",)


@dataclass(frozen=True)
class Sources:
    """Where the data is: by default, on the hub."""

    dbpedia: str = "dbpedia14"
    ag_news: str = "ag_news"
    cifar_train: str = "cifar10:train"  # image models are trained on it, and nothing else is
    cifar_test: str = "cifar10:test"  # masks are learned on 60% of it, and judged on the rest
    resnet: str | None = None  # a model trained on CIFAR-10's training images, in place of ours
    resnet_weights: str | None = None


PRUNING = ("wanda", "structured-wanda")
CASES = {
    "dbpedia": Case(
        "BERT-tiny on DBPedia-14", "bert-tiny", "dbpedia", 200, 128, 10_000, ("lbmask", *PRUNING)
    ),
    "ag-news": Case("BERT-tiny on AG News", "bert-tiny", "ag_news", 300, 128),
    "resnet": Case("ResNet on CIFAR-10", "resnet", "cifar_test", 100, 32, 3_000),
    "deit": Case("DeiT on CIFAR-10", "deit", "cifar_test", 200, 128, 3_000),
}
