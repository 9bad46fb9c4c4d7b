"""A finished run, read from its folder. Nothing here needs torch."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import safetensors.numpy

from saved_engine.contract import Contract, Verdict, judge
from saved_engine.data import Dataset
from saved_engine.data.storage import load_data
from saved_engine.errors import InputError
from saved_engine.masks.overlap import jaccard, shared_costs, worst_pair
from saved_engine.models.units import Layout
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import RunRecord
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.store import Store
from saved_engine.storage.tables import read_columns

EVIDENCE, STRESS, MASKS = "evidence.parquet", "stress.parquet", "masks.safetensors"


@dataclass(frozen=True, eq=False, repr=False)
class StoredRun:
    """Masks, the evidence about them, and the contract to judge them by."""

    entry: Entry
    store: Store
    contract: Contract
    notes: Sequence[str] = ()  # on how its model and data were read; not stored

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
        return self.entry.manifest

    @cached_property
    def record(self) -> RunRecord:
        return self.entry.record(RunRecord)

    @property
    def classes(self) -> list[str]:
        return self.record.classes

    @cached_property
    def plan(self) -> Plan:
        vars(self.record.plan)["id"] = self.id  # written once, and never computed again
        return self.record.plan

    @property
    def masks_id(self) -> str:
        """What anything derived from the run is keyed on: one plan can give different masks."""
        return digest(self.id, self.entry.files[MASKS])

    @cached_property
    def root(self) -> Self:
        """The cold run that refinements start from."""
        root = self.plan.root
        return self.of(self.store.get("runs", root), self.store) if root else self

    @property
    def layout(self) -> Layout:
        return self.record.layout

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        return safetensors.numpy.load_file(self.entry.file(MASKS))

    @property
    def structured(self) -> bool:
        """False for Wanda, which zeroes single weights and cuts nothing."""
        return self.plan.settings.method != "wanda"

    @property
    def masks(self) -> np.ndarray:
        """[class, unit] bool; for an unstructured run, the share of each unit's weights kept."""
        return self.arrays["masks" if self.structured else "kept"]

    @cached_property
    def shared(self) -> np.ndarray:
        """[group, class, class] the cost that two components have in common."""
        return shared_costs(self.masks, self.layout) if self.structured else self.arrays["shared"]

    @cached_property
    def overlaps(self) -> np.ndarray:
        return jaccard(self.shared.sum(0))

    @property
    def overlap(self) -> float:
        return float(self.overlaps[worst_pair(self.overlaps)])

    @property
    def sizes(self) -> np.ndarray:
        """[class] the share of unit parameters kept, counted on the cut networks."""
        return self.record.counts.shares("unit_parameters")

    @cached_property
    def evidence(self) -> Evidence:
        """Every held-out input, lowest margin first."""
        return Evidence(**read_columns(self.entry.file(EVIDENCE)))

    @cached_property
    def stress(self) -> Evidence:
        """Points generated from held-out sources."""
        return Evidence(**read_columns(self.entry.file(STRESS)))

    @cached_property
    def data(self) -> Dataset:
        return load_data(self.store, self.plan.subject.data)

    def verdict(self, contract: Contract | None = None, **thresholds: Any) -> Verdict:
        """The verdict under the run's contract, another one, or some changed thresholds."""
        contract = (contract or self.contract).changed(**thresholds)
        held_out, size = self.evidence, float(self.sizes.max())
        verdict = judge(contract, held_out.logits, held_out.scores, overlap=self.overlap, size=size)
        if contract.judged_on == "natural":
            return verdict
        differs = self.stress.differs[self.stress.margins < verdict.margin_threshold]
        return replace(verdict, disagreeing=int(differs.sum()), samples=len(differs))

    def command(self) -> str:
        """The command that repeats this run from the stored model and data."""
        return shlex.join(["saved", "repeat", self.id])

    def __repr__(self) -> str:
        verdict = self.verdict()
        return f"<Run {self.id}: {verdict.status}. {verdict.explanation}>"
