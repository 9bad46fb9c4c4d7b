"""The shipped sweeps: each varies one thing."""

from saved_engine.labs.kernel.deep.experiment import NETWORKS, Experiment
from saved_engine.labs.kernel.theory import CONTEXT_TASKS

DISTANCES = (0, 4, 8, 14)


def _shipped(
    network: str = "convnet",
    task: str = "addition",
    anchors: tuple[int, ...] = (0,),
    distance: int = 0,
) -> Experiment:
    return Experiment(network, task, anchors, distance, repeats=5 if network == "convnet" else 3)


SWEEPS = {
    "distance": [_shipped(distance=distance) for distance in DISTANCES],
    "size": [_shipped(anchors=w) for w in ((0,), (-2, 2), (-2, 0, 2), (-2, -1, 1, 2))],
    "placement": [_shipped(anchors=w) for w in ((-4,), (0,), (-2, 2), (-4, 4))],
    "networks": [_shipped(network, anchors=w) for network in NETWORKS for w in ((0,), (-4, 4))],
    "context": [_shipped(network, task) for network in NETWORKS for task in CONTEXT_TASKS],
    "context-distance": [_shipped(task="CD-3", distance=distance) for distance in DISTANCES],
}
SHIPPED_EXPERIMENTS = list(dict.fromkeys(each for sweep in SWEEPS.values() for each in sweep))
