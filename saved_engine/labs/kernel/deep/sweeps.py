"""The shipped experiments, and the paper's claims compared with them repeat by repeat.

Repeats with the same seed share their assignment of image classes, so they are compared in pairs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from saved_engine.labs.kernel import KIND
from saved_engine.labs.kernel.deep.experiment import NETWORKS, Experiment
from saved_engine.labs.kernel.deep.results import SLOPE_GAP, ExperimentResult, with_spread
from saved_engine.labs.kernel.tasks import CONTEXT_TASKS, Bools, Floats
from saved_engine.storage.store import Store

Sweeps = dict[str, list[ExperimentResult]]
ADDITIVE = 0.9  # R² from which a network counts as conjunction-wise additive
DISTANCES = (0, 4, 8, 14)


def _shipped(network: str = "convnet", **changes: Any) -> Experiment:
    return Experiment(network, repeats=5 if network == "convnet" else 3, **changes)


SWEEPS = {
    "distance": [_shipped(distance=distance) for distance in DISTANCES],
    "size": [_shipped(anchors=w) for w in ((0,), (-2, 2), (-2, 0, 2), (-2, -1, 1, 2))],
    "placement": [_shipped(anchors=w) for w in ((-4,), (0,), (-2, 2), (-4, 4))],
    "networks": [_shipped(network, anchors=w) for network in NETWORKS for w in ((0,), (-4, 4))],
    "context": [_shipped(network, task=task) for network in NETWORKS for task in CONTEXT_TASKS],
    "context-distance": [_shipped(task="CD-3", distance=distance) for distance in DISTANCES],
}
SHIPPED = list(dict.fromkeys(each for sweep in SWEEPS.values() for each in sweep))


def load_sweeps(store: Store) -> Sweeps:
    results = {each: ExperimentResult.read(store.get(KIND, each.id)) for each in SHIPPED}
    return {name: [results[each] for each in sweep] for name, sweep in SWEEPS.items()}


def findings(sweeps: Sweeps) -> pd.DataFrame:
    """A row per claim of the paper: our measurement, and in how many repeats the claim holds."""
    rows = []
    for claim, measured, holds in (*_addition_claims(sweeps), *_context_claims(sweeps)):
        status = "shown" if holds.all() else "mixed" if holds.any() else "not shown"
        rows.append((claim, measured, status, f"{holds.sum()} of {len(holds)}"))
    return pd.DataFrame(rows, columns=["claim", "measured", "status", "repeats"])


def _addition_claims(sweeps: Sweeps) -> Iterator[tuple[str, str, Bools]]:
    def values(sweep: str, measure: str = "novel_slope") -> Floats:
        return np.array([each.measures[measure] for each in sweeps[sweep]])  # [experiment, repeat]

    for result in (each for each in sweeps["networks"] if len(each.experiment.anchors) == 1):
        name, found = NETWORKS[result.experiment.network].title, result.measures
        test, training = found["novel_slope"], found["familiar_slope"]
        measured = f"slope {with_spread(test)}, against {with_spread(training)} on training items"
        yield f"{name}: unseen sums shrink (one anchor)", measured, training - test > SLOPE_GAP
        claim = f"{name}: unseen sums are additive (one anchor)"
        yield claim, f"R² {with_spread(found['additivity'])}", found["additivity"] >= ADDITIVE

    span = f"from distance {DISTANCES[0]} to {DISTANCES[-1]}"
    yield f"S(1;2) rises {span}", *_rise(values("distance", "untrained_S1")[[0, -1]], digits=3)
    yield f"The slope rises {span}", *_rise(values("distance")[[0, -1]])
    yield "The slope rises from 1 to 2 to 3 anchors", *_rise(values("size")[:3])
    measured, rises = _rise(values("size")[2:])
    yield "4 anchors are an exception to that rise", measured, ~rises

    inner, outer = values("placement")[2:]
    claim = "Interpolation and extrapolation give the same slope (the theory's claim)"
    measured = f"{{-4, 4}}: {with_spread(outer)}; {{-2, 2}}: {with_spread(inner)}"
    yield claim, measured, np.abs(outer - inner) <= SLOPE_GAP


def _context_claims(sweeps: Sweeps) -> Iterator[tuple[str, str, Bools]]:
    for result in (*sweeps["context"], sweeps["context-distance"][-1]):
        experiment, accuracy = result.experiment, result.measures["novel_accuracy"]
        side = "below" if experiment.task == "CD-3" else "above"
        claim = f"{NETWORKS[experiment.network].title}: {experiment.task} is {side} chance"
        claim += f" at distance {experiment.distance}" if experiment.distance else ""
        holds = accuracy < 0.5 if side == "below" else accuracy > 0.5
        yield claim, f"accuracy {with_spread(accuracy)}", holds


def _rise(steps: Floats, digits: int = 2) -> tuple[str, Bools]:
    """Values [step, repeat] in words, and the repeats in which every step is a rise."""
    words = " → ".join(with_spread(step, digits) for step in steps)
    return words, np.diff(steps, axis=0).min(axis=0) > 0
