"""What was learned on one toy, read from the store, and the measurements made on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from saved_engine.contract import Contract, boundary_set, margins
from saved_engine.lesson.nets import Mlp, ToyComponents
from saved_engine.lesson.plane import Classifier, Plane
from saved_engine.lesson.toys import Sample, Toy
from saved_engine.models.units import Layout
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.records import Record
from saved_engine.verdict import Verdict

KIND, ARRAYS = "lesson", "arrays.safetensors"
RECIPE = 1  # raise it when the toys or their training change, so that no stale entry is reused
TWINS = 3
FILMED = Contract(eta=0.7)  # at the default size, almost any masks would do for a toy
DEEP_CUT = Contract(gamma=0.2, eta=0.95)
OVERLAPS = tuple(tenth / 10 for tenth in range(1, 11))  # the stops of step 7's sliders
CUTS = (*(tenth / 10 for tenth in range(10)), DEEP_CUT.eta)

# Seeds of samples. Network n trains on the sample of seed n, and the reference is network 0.
FIT_SEED, HELD_OUT_SEED, POPULATION_SEED = 100, 101, 102
FIT, HELD_OUT, POPULATION = 2_000, 10_000, 100_000


def lesson_id(toy: Toy) -> str:
    return digest(KIND, RECIPE, toy.shape, toy.classes)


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


@dataclass(frozen=True, eq=False)
class Lesson:
    toy: Toy
    entry: Entry

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        return safetensors.numpy.load_file(self.entry.file(ARRAYS))

    @cached_property
    def record(self) -> LessonRecord:
        return self.entry.record(LessonRecord)

    @property
    def layout(self) -> Layout:
        return self.record.layout

    @cached_property
    def reference(self) -> Mlp:
        return self.network(0)

    def network(self, number: int) -> Mlp:
        """The reference, or a twin: the same recipe on another sample from another start."""
        layers = self.record.layers
        weights, biases = (
            tuple(self.arrays[f"network:{layer}/{part}"][number] for layer in layers)
            for part in ("weight", "bias")
        )
        return Mlp(weights, biases)

    @property
    def moments(self) -> list[int]:
        return self.record.moments

    def at(self, moment: int) -> ToyComponents:
        return self._split("film", self.moments.index(moment))

    @cached_property
    def learned(self) -> ToyComponents:
        return self.at(self.moments[-1])

    @cached_property
    def deep_cut(self) -> ToyComponents:
        """The refinement for DEEP_CUT."""
        return self._split("deep", 0)

    @cached_property
    def copies(self) -> ToyComponents:
        """Every class keeps the whole network."""
        head = self.reference.weights[-1], self.reference.biases[-1]
        return ToyComponents(self.reference, self.layout, np.ones_like(self.learned.masks), *head)

    @cached_property
    def held_out(self) -> Sample:
        return self.toy.sample(HELD_OUT, HELD_OUT_SEED)

    @cached_property
    def logits(self) -> np.ndarray:
        """[held-out point, class] the reference's."""
        return self.reference(self.held_out.points)

    @cached_property
    def plane(self) -> Plane:
        return Plane.of(self.reference)

    def tau(self, kappa: float) -> float:
        return boundary_set(margins(self.logits), kappa)[1]

    def compare(self, other: Classifier, kappa: float = Contract.kappa) -> Comparison:
        labels = self.held_out.labels
        ours, theirs = self.logits.argmax(1), other(self.held_out.points).argmax(1)
        close = margins(self.logits) < self.tau(kappa)
        shares = ours == labels, theirs == labels, ours != theirs, (ours != theirs)[close]
        return Comparison(*(float(share.mean()) for share in shares))

    def verdict(self, split: ToyComponents, contract: Contract) -> Verdict:
        near, tau = boundary_set(margins(self.logits), contract.kappa)
        differs = split(self.held_out.points[near]).argmax(1) != self.logits[near].argmax(1)
        return Verdict.of(contract, differs, tau, overlap=split.overlap, size=split.size)

    @cached_property
    def population(self) -> np.ndarray:
        """[input] bool: where the deep cut disagrees, over the boundary set of a whole population.

        Samples are drawn from this array, so its mean is their true rate exactly. Its τ is that of
        the held-out points, since a verdict's bound is about the margins under its own τ.
        """
        points = self.toy.sample(POPULATION, POPULATION_SEED).points
        logits = self.reference(points)
        close = margins(logits) < self.tau(Contract.kappa)
        return logits[close].argmax(1) != self.deep_cut(points[close]).argmax(1)

    def _split(self, name: str, index: int) -> ToyComponents:
        parts = (self.arrays[f"{name}:{part}"][index] for part in ("masks", "weight", "bias"))
        return ToyComponents(self.reference, self.layout, *parts)
