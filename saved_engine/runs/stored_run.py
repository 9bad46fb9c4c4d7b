"""A finished run, read from its folder. Nothing here needs torch."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np
import safetensors.numpy

from saved_engine.contract import Contract, Verdict, boundary_count
from saved_engine.data import Dataset
from saved_engine.data.storage import load_data
from saved_engine.errors import InputError
from saved_engine.masks.overlap import jaccard, shared_costs, worst_pair
from saved_engine.models.units import Layout
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import (
    MASKS,
    BoundarySearches,
    Controls,
    RunRecord,
    embedding_parameters,
)
from saved_engine.runs.sharing import shared_property
from saved_engine.runs.warnings import Fresh, find_warnings
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.store import Store
from saved_engine.storage.tables import read_columns

EVIDENCE, STRESS = "evidence.parquet", "stress.parquet"
BOUNDARY = "boundary.parquet"  # the lowest margins, in a run that has only its verdict so far
WHOLE = "evidence"  # the kind of entry that holds such a run again, with all its evidence


class EvidencePending(Exception):
    """The run has its verdict, but not yet the evidence that was asked for."""

    def __init__(self, run: "StoredRun") -> None:
        super().__init__(f"Run {run.id} has only its boundary set scored so far.")
        self.run = run


@dataclass(frozen=True, eq=False, repr=False)
class StoredRun:
    """Masks, the evidence about them, and the contract to judge them by."""

    entry: Entry
    store: Store
    contract: Contract
    notes: Sequence[str] = ()  # on how its model and data were read; not stored
    cache: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: Entry, store: Store) -> Self:
        if entry.manifest.get("kind") != "run":
            raise InputError(f"{entry.path} is not a run. Give the folder that `decompose` wrote.")
        return cls(entry, store, entry.record(RunRecord).contract)

    def under(self, contract: Contract) -> Self:
        return replace(self, contract=contract)

    @property
    def id(self) -> str:
        return self.entry.id

    @property
    def manifest(self) -> dict[str, Any]:
        return self.whole.manifest

    @shared_property
    def record(self) -> RunRecord:
        return self.entry.record(RunRecord)

    @property
    def classes(self) -> list[str]:
        return self.record.classes

    @shared_property
    def plan(self) -> Plan:
        plan = self.record.plan
        vars(plan)["id"] = self.id  # written once, and never computed again
        return plan

    @property
    def masks_id(self) -> str:
        """What anything derived from the run is keyed on: one plan can give different masks."""
        return digest(self.id, self.whole.files[MASKS])

    @property
    def entry_key(self) -> str:
        """Names what is in the run's own entry, and so needs no more evidence than that."""
        return digest(self.id, self.entry.files[MASKS])

    @property
    def is_whole(self) -> bool:
        return EVIDENCE in self.entry.files or bool(self.store.find(WHOLE, self.entry_key))

    @property
    def whole(self) -> Entry:
        """The run with all its evidence, as a folder or a zip holds it."""
        if EVIDENCE in self.entry.files:
            return self.entry
        return self.store.find(WHOLE, self.entry_key) or self._make_whole()

    def _make_whole(self) -> Entry:
        raise EvidencePending(self)

    @shared_property
    def whole_record(self) -> RunRecord:
        return self.whole.record(RunRecord)

    @property
    def controls(self) -> Controls:
        return cast(Controls, self.whole_record.controls)

    @property
    def searches(self) -> BoundarySearches:
        return cast(BoundarySearches, self.whole_record.searches)

    @cached_property
    def root(self) -> Self:
        """The cold run that refinements start from."""
        root = self.plan.root
        return self.of(self.store.get("runs", root), self.store) if root else self

    @property
    def layout(self) -> Layout:
        return self.record.layout

    @shared_property
    def learned(self) -> dict[str, np.ndarray]:
        """The masks, the heads and the learner's state."""
        return safetensors.numpy.load_file(self.entry.file(MASKS))

    @shared_property
    def arrays(self) -> dict[str, np.ndarray]:
        """Those of `learned`, and the detectors' thresholds."""
        return safetensors.numpy.load_file(self.whole.file(MASKS))

    @property
    def structured(self) -> bool:
        """False for Wanda, which zeroes single weights and cuts nothing."""
        return self.plan.settings.method != "wanda"

    @property
    def masks(self) -> np.ndarray:
        """[class, unit] bool; for an unstructured run, the share of each unit's weights kept."""
        return self.learned["masks" if self.structured else "kept"]

    @shared_property
    def shared(self) -> np.ndarray:
        """[group, class, class] the cost that two components have in common."""
        return shared_costs(self.masks, self.layout) if self.structured else self.learned["shared"]

    @shared_property
    def overlaps(self) -> np.ndarray:
        return jaccard(self.shared.sum(0))

    @shared_property
    def overlap(self) -> float:
        return float(self.overlaps[worst_pair(self.overlaps)])

    @shared_property
    def sizes(self) -> np.ndarray:
        """[class] the share of unit parameters kept, counted on the cut networks."""
        return self.record.counts.shares("unit_parameters")

    @shared_property
    def evidence(self) -> Evidence:
        """Every held-out input, lowest margin first."""
        return Evidence(**read_columns(self.whole.file(EVIDENCE)))

    @shared_property
    def stress(self) -> Evidence:
        """Points generated from held-out sources."""
        return Evidence(**read_columns(self.whole.file(STRESS)))

    @shared_property
    def nearest(self) -> Evidence:
        """The start of `evidence`, at least as far as the boundary set that the masks are for."""
        if BOUNDARY not in self.entry.files:
            return self.evidence
        return Evidence(**read_columns(self.entry.file(BOUNDARY)))

    @shared_property
    def data(self) -> Dataset:
        return load_data(self.store, self.plan.subject.data)

    @property
    def judged(self) -> Evidence:
        """The boundary set, or the stress set if the contract is judged on that."""
        return self._boundary_set(self.contract)[0]

    def can_judge(self, contract: Contract) -> bool:
        """Whether the verdict under `contract` needs no evidence that is still to come."""
        return (
            contract.judged_on == "natural" and contract.kappa <= self.plan.kappa
        ) or self.is_whole

    def _boundary_set(self, contract: Contract) -> tuple[Evidence, float]:
        """The inputs that a verdict rests on, and the margin τ that they lie below."""
        held_out = self.nearest if contract.kappa <= self.plan.kappa else self.evidence
        count = boundary_count(self.record.split["held_out"], contract.kappa)
        tau = float(held_out.margins[count]) if count < len(held_out) else math.inf
        source = held_out if contract.judged_on == "natural" else self.stress
        return source[source.margins < tau], tau

    def verdict(self, contract: Contract | None = None, **thresholds: Any) -> Verdict:
        """The verdict under the run's contract, another one, or some changed thresholds."""
        contract = (contract or self.contract).changed(**thresholds)
        return self.verdict_on(*self._boundary_set(contract), contract)

    def verdict_on(
        self, judged: Evidence, tau: float, contract: Contract, fresh: Fresh | None = None
    ) -> Verdict:
        return Verdict(
            contract,
            int(judged.differs.sum()),
            len(judged),
            tau,
            self.overlap,
            float(self.sizes.max()),
            judged.independent,
            partial(find_warnings, self, judged, fresh),
        )

    @shared_property
    def weight_shares(self) -> tuple[float, float]:
        """Of the weights outside embedding tables: those in units, and the largest component's."""
        counts = self.record.counts
        tables = counts.embedding_parameters
        if tables is None:
            tables = embedding_parameters(self.store, self.record)
        whole, largest = counts.reference, max(one.parameters for one in counts.components)
        if not self.structured:
            zeroed = whole.unit_parameters - max(one.unit_parameters for one in counts.components)
            largest -= zeroed
        outside = whole.parameters - tables
        return whole.unit_parameters / outside, (largest - tables) / outside

    def command(self) -> str:
        """The command that repeats this run from the stored model and data."""
        return shlex.join(["saved", "repeat", self.id])

    def __repr__(self) -> str:
        verdict = self.verdict()
        return f"<Run {self.id}: {verdict.status}. {verdict.explanation}>"
