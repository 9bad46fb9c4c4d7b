"""What was learned on one toy, read from the store, and the measurements made on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from saved_engine.contract import Contract, boundary_set, margins
from saved_engine.lesson.nets import Mlp, ToyComponents
from saved_engine.lesson.toys import REACH, Toy
from saved_engine.models.units import Layout
from saved_engine.storage.arrays import read_arrays
from saved_engine.storage.folders import Entry
from saved_engine.storage.records import Record
from saved_engine.verdict import Verdict

Classifier = Callable[[np.ndarray], np.ndarray]  # [point, 2] → [point, class] scores

ARRAYS = "arrays.safetensors"
TWINS = 3
FILMED = Contract(eta=0.7)  # at the default size, almost any masks would do for a toy
DEEP_CUT = Contract(gamma=0.2, eta=0.95)
OVERLAPS = tuple(tenth / 10 for tenth in range(1, 11))  # the stops of step 7's sliders
CUTS = (*(tenth / 10 for tenth in range(10)), DEEP_CUT.eta)
STOPS = list(product(OVERLAPS, CUTS))
TICKS = np.linspace(-REACH, REACH, 220, dtype=np.float32)  # of the pictures' grid

# Seeds of samples. Network n trains on the sample of seed n, and the reference is network 0.
FIT_SEED, HELD_OUT_SEED, POPULATION_SEED = 100, 101, 102
FIT, HELD_OUT, POPULATION = 2_000, 10_000, 100_000


class LessonRecord(Record, frozen=True):
    toy: Toy
    config: dict[str, Any]  # of the reference network
    layers: list[str]
    layout: Layout
    moments: list[int]  # the steps of LBMask after which its masks were recorded


@dataclass(frozen=True)
class Comparison:
    """Another classifier beside the reference, on held-out points."""

    reference_accuracy: float
    accuracy: float
    everywhere: float  # disagreement on all points
    on_boundary: float  # and on the boundary set


def over_plane(classifier: Classifier) -> np.ndarray:
    """[y, x, class] its scores over the whole picture."""
    return np.stack([classifier(row) for row in np.stack(np.meshgrid(TICKS, TICKS), -1)])


class Lesson:
    """The reference network, its twins, and several sets of components cut from it."""

    def __init__(self, entry: Entry) -> None:
        self.id, self.record = entry.id, entry.record(LessonRecord)
        self.toy, self.layout = self.record.toy, self.record.layout
        self.arrays = read_arrays(entry.file(ARRAYS))
        self.reference = self.network(0)
        self.plane = over_plane(self.reference)

        self.points, self.labels = self.toy.sample(HELD_OUT, HELD_OUT_SEED)
        logits = self.reference(self.points)
        self.answers, self.margins = logits.argmax(1), margins(logits)

        self.film = dict(zip(self.record.moments, self._stored("film"), strict=True))
        self.learned = self.film[max(self.film)]
        (self.deep_cut,) = self._stored("deep")  # the refinement for DEEP_CUT
        head = self.reference.weights[-1], self.reference.biases[-1]
        self.copies = self.components(np.ones_like(self.learned.masks), *head)

    def network(self, number: int) -> Mlp:
        """The reference, or a twin: the same recipe on another sample from another start."""
        layers = self.record.layers
        weights, biases = (
            tuple(self.arrays[f"network:{layer}/{part}"][number] for layer in layers)
            for part in ("weight", "bias")
        )
        return Mlp(weights, biases)

    def components(self, masks: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> ToyComponents:
        return ToyComponents(self.reference, self.layout, masks, weight, bias)

    def tau(self, kappa: float = Contract.kappa) -> float:
        return boundary_set(self.margins, kappa)[1]

    def compare(self, other: Classifier) -> Comparison:
        ours, theirs = self.answers, other(self.points).argmax(1)
        differs, close = ours != theirs, self.margins < self.tau()
        shares = ours == self.labels, theirs == self.labels, differs, differs[close]
        return Comparison(*(float(share.mean()) for share in shares))

    def verdict(self, split: ToyComponents, contract: Contract) -> Verdict:
        near, tau = boundary_set(self.margins, contract.kappa)
        differs = split(self.points[near]).argmax(1) != self.answers[near]
        return Verdict.of(contract, differs, tau, overlap=split.overlap, size=split.size)

    @cached_property
    def population(self) -> np.ndarray:
        """[input] bool: where the deep cut disagrees, over the boundary set of a whole population.

        Samples are drawn from this array, so its mean is their true rate exactly. Its τ is that of
        the held-out points, since a verdict's bound is about the margins under its own τ.
        """
        points, _ = self.toy.sample(POPULATION, POPULATION_SEED)
        logits = self.reference(points)
        close = margins(logits) < self.tau()
        return logits[close].argmax(1) != self.deep_cut(points[close]).argmax(1)

    def _stored(self, name: str) -> Iterable[ToyComponents]:
        parts = (self.arrays[f"{name}:{part}"] for part in ("masks", "weight", "bias"))
        return map(self.components, *parts)
