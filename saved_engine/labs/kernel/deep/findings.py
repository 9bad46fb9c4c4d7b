"""The paper's claims, each held against the shipped sweeps repeat by repeat.

Repeats with the same seed share their assignment of image classes, so they are compared in pairs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from saved_engine.labs.kernel.deep.experiment import NETWORKS
from saved_engine.labs.kernel.deep.results import (
    SLOPE_GAP,
    ExperimentResult,
    find_result,
    with_spread,
)
from saved_engine.labs.kernel.deep.sweeps import SWEEPS
from saved_engine.labs.kernel.tasks import Bools, Floats
from saved_engine.storage.store import Store

ADDITIVE = 0.9  # R² from which a network counts as conjunction-wise additive


@dataclass(frozen=True, eq=False)
class Finding:
    claim: str  # the paper's
    measured: str  # ours
    holds: Bools  # [repeat]

    @property
    def status(self) -> str:
        return "shown" if self.holds.all() else "mixed" if self.holds.any() else "not shown"

    @property
    def count(self) -> str:
        return f"{self.holds.sum()} of {len(self.holds)}"


def load_sweeps(store: Store) -> dict[str, list[ExperimentResult]]:
    return {name: [find_result(store, each) for each in sweep] for name, sweep in SWEEPS.items()}


def findings(sweeps: Mapping[str, Sequence[ExperimentResult]]) -> list[Finding]:
    return [
        *_networks(sweeps["networks"]),
        *_distance(sweeps["distance"]),
        *_size(sweeps["size"]),
        _placement(sweeps["placement"]),
        *_context(sweeps["context"]),
        _context_distance(sweeps["context-distance"]),
    ]


def _rise(claim: str, steps: Sequence[Floats], digits: int = 2) -> Finding:
    measured = " → ".join(with_spread(step, digits) for step in steps)
    return Finding(claim, measured, np.diff(steps, axis=0).min(axis=0) > 0)


def _networks(results: Sequence[ExperimentResult]) -> Iterator[Finding]:
    for result in (each for each in results if len(each.experiment.anchors) == 1):
        name = NETWORKS[result.experiment.network].title
        familiar, novel = result.slope("familiar"), result.slope("novel")
        yield Finding(
            f"{name}: unseen sums shrink (one anchor)",
            f"slope {with_spread(novel)}, against {with_spread(familiar)} on training items",
            familiar - novel > SLOPE_GAP,
        )
        additivity = result.additivity()
        yield Finding(
            f"{name}: unseen sums are additive (one anchor)",
            f"R² {with_spread(additivity)}",
            additivity >= ADDITIVE,
        )


def _distance(results: Sequence[ExperimentResult]) -> Iterator[Finding]:
    ends = (results[0], results[-1])
    span = "from distance {} to {}".format(*(each.experiment.distance for each in ends))
    yield _rise(f"S(1;2) rises {span}", [each.saliences()[:, 0] for each in ends], 3)
    yield _rise(f"The slope rises {span}", [each.slope("novel") for each in ends])


def _size(results: Sequence[ExperimentResult]) -> Iterator[Finding]:
    slopes = [each.slope("novel") for each in results]
    yield _rise("The slope rises from 1 to 2 to 3 anchors", slopes[:3])
    fourth = _rise("4 anchors are an exception to that rise", slopes[2:])
    yield Finding(fourth.claim, fourth.measured, ~fourth.holds)


def _placement(results: Sequence[ExperimentResult]) -> Finding:
    inner, outer = (each for each in results if len(each.experiment.anchors) == 2)
    return Finding(
        "Interpolation and extrapolation give the same slope (the theory's claim)",
        "; ".join(
            f"{each.experiment.anchor_set}: {with_spread(each.slope('novel'))}"
            for each in (outer, inner)
        ),
        np.abs(outer.slope("novel") - inner.slope("novel")) <= SLOPE_GAP,
    )


def _context(results: Sequence[ExperimentResult]) -> Iterator[Finding]:
    for result in results:
        task, accuracy = result.experiment.task, result.quality("novel")
        shortcut = task == "CD-3"
        claim = f"{task} is {'below' if shortcut else 'above'} chance"
        yield Finding(
            f"{NETWORKS[result.experiment.network].title}: {claim}",
            f"accuracy {with_spread(accuracy)}",
            accuracy < 0.5 if shortcut else accuracy > 0.5,
        )


def _context_distance(results: Sequence[ExperimentResult]) -> Finding:
    distance, accuracy = results[-1].experiment.distance, results[-1].quality("novel")
    claim = f"ConvNet: CD-3 is below chance at distance {distance}"
    return Finding(claim, f"accuracy {with_spread(accuracy)}", accuracy < 0.5)
