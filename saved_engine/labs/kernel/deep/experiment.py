"""What determines a deep-network experiment."""

from dataclasses import asdict, dataclass

from saved_engine.errors import InputError
from saved_engine.labs.kernel import tasks
from saved_engine.labs.kernel.deep.images import SIDE
from saved_engine.options import comma_separated, option
from saved_engine.storage.folders import digest

RECIPE = 1  # raise it when training changes, so that stored results are not reused
TASKS = ("addition", *tasks.CONTEXT_TASKS)
LIMITS = {
    "distance": (0, SIDE),
    "inputs": (100, 40_000),
    "epochs": (1, 200),
    "repeats": (1, 20),
    "seed": (0, 2**32 - 1),
}


@dataclass(frozen=True)
class NetworkSpec:
    title: str
    representation: str  # the layer whose untrained saliences feed the theory
    learning_rate: float  # at the peak of the schedule


NETWORKS = {
    "convnet": NetworkSpec("ConvNet", "conv 3", 5e-3),
    "resnet": NetworkSpec("ResNet", "block 3", 8e-3),
    "vit": NetworkSpec("ViT", "block 2", 4e-3),
}


@dataclass(frozen=True)
class Experiment:
    """A network and a task, trained `repeats` times with consecutive seeds."""

    network: str = option("convnet", "what to train", choices=NETWORKS)
    task: str = option("addition", "what it learns", choices=TASKS)
    anchors: tuple[int, ...] = option(
        (0,), "for addition, among -4..4", type=comma_separated(int), metavar="A,B"
    )
    distance: int = option(0, "pixels between the images of neighbouring components", type=int)
    inputs: int = option(10_000, "to train on", type=int)
    epochs: int = option(4, "passes over them", type=int)
    repeats: int = option(1, "networks to train", type=int)
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high) in LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} is {getattr(self, name)}; use {low} to {high}.")
        # One spelling per experiment, so that equal experiments share their stored result.
        anchors = sorted(set(self.anchors)) if self.is_addition else []
        object.__setattr__(self, "anchors", tuple(anchors))
        self.build_task()

    @property
    def id(self) -> str:
        return digest("experiment", RECIPE, asdict(self))

    @property
    def is_addition(self) -> bool:
        return self.task == "addition"

    @property
    def anchor_set(self) -> str:
        return "{" + ", ".join(map(str, self.anchors)) + "}"

    @property
    def title(self) -> str:
        task = f"addition, anchors {self.anchor_set}" if self.anchors else self.task
        return f"{NETWORKS[self.network].title}, {task}, distance {self.distance}"

    def build_task(self) -> tasks.Task:
        return (
            tasks.addition(anchors=self.anchors) if self.is_addition else tasks.context(self.task)
        )
