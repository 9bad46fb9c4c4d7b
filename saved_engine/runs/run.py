"""A finished run, read from its folder. Nothing here needs torch."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from saved_engine.contract import Contract, Verdict, judge, margins
from saved_engine.errors import InputError
from saved_engine.masks.overlap import jaccard, shared_costs, worst_pair
from saved_engine.models.units import Layout
from saved_engine.runs.plan import Plan
from saved_engine.storage.folders import Entry
from saved_engine.storage.store import Store
from saved_engine.storage.tables import read_columns

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from saved_engine.data import Dataset

EVIDENCE, STRESS, MASKS = "evidence.parquet", "stress.parquet", "masks.safetensors"


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the reference and the cut components say about some inputs."""

    rows: np.ndarray  # [input] positions in the stored data; of the source, for a generated input
    labels: np.ndarray  # [input] class index, or -1 if unknown
    logits: np.ndarray  # [input, class] the reference's
    scores: np.ndarray  # [input, class] the components'

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray | slice) -> "Evidence":
        return Evidence(
            self.rows[which], self.labels[which], self.logits[which], self.scores[which]
        )

    @cached_property
    def margins(self) -> np.ndarray:
        return margins(self.logits)

    @cached_property
    def reference(self) -> np.ndarray:
        return self.logits.argmax(1)

    @cached_property
    def runner_up(self) -> np.ndarray:
        return np.argsort(-self.logits, axis=1, kind="stable")[:, 1]

    @cached_property
    def decomposed(self) -> np.ndarray:
        return self.scores.argmax(1)

    @cached_property
    def differs(self) -> np.ndarray:
        return self.reference != self.decomposed

    def accuracies(self) -> dict[str, float | None]:
        """Over the labelled inputs; None if there are none."""
        known = self.labels >= 0
        answers = {"reference_accuracy": self.reference, "decomposed_accuracy": self.decomposed}
        return {
            name: float((given == self.labels)[known].mean()) if known.any() else None
            for name, given in answers.items()
        }


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """Masks, the evidence about them, and the contract to judge them by."""

    entry: Entry
    store: Store
    contract: Contract
    notes: Sequence[str] = ()  # on how its model and data were read; not stored

    @classmethod
    def of(cls, entry: Entry, store: Store) -> "Run":
        if entry.manifest.get("kind") != "run":
            raise InputError(f"{entry.path} is not a run. Give the folder that `decompose` wrote.")
        return cls(entry, store, Contract(**entry.manifest["contract"]))

    def under(self, contract: Contract) -> "Run":
        return replace(self, contract=contract)

    @property
    def id(self) -> str:
        return self.entry.id

    @property
    def manifest(self) -> dict[str, Any]:
        return self.entry.manifest

    @property
    def classes(self) -> list[str]:
        return self.manifest["classes"]

    @cached_property
    def plan(self) -> Plan:
        return Plan.from_json(self.manifest["plan"])

    @cached_property
    def root(self) -> "Run":
        """The cold run that refinements start from."""
        root = self.plan.root
        return Run.of(self.store.get("runs", root), self.store) if root else self

    @cached_property
    def layout(self) -> Layout:
        return Layout.from_json(self.manifest["layout"])

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        return safetensors.numpy.load_file(self.entry.file(MASKS))

    @property
    def structured(self) -> bool:
        """False for Wanda, which zeroes single weights and cuts nothing."""
        return "kept" not in self.arrays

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
        counts = self.manifest["counts"]
        kept = np.array([component["unit_parameters"] for component in counts["components"]])
        return kept / counts["reference"]["unit_parameters"]

    @cached_property
    def evidence(self) -> Evidence:
        """Every held-out input, lowest margin first."""
        return Evidence(**read_columns(self.entry.file(EVIDENCE)))

    @cached_property
    def stress(self) -> Evidence:
        """Points generated from held-out sources."""
        return Evidence(**read_columns(self.entry.file(STRESS)))

    @cached_property
    def data(self) -> "Dataset":
        from saved_engine.data.storage import load_data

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

    def summary(self) -> dict[str, Any]:
        """What `decompose`, `refine` and `check` print."""
        from saved_engine.runs import catalogue

        stress = self.verdict(judged_on="stress")
        copied = ("model_name", "data_name", "classes", "device", "controls", "seconds")
        return {
            "run": self.id,
            **self.verdict().to_json(),
            **self.evidence.accuracies(),
            "stress": {"disagreement": stress.disagreement, "samples": stress.samples},
            "exploratory": catalogue.is_exploratory(self),
            "runs_scored_on_held_out": catalogue.times_scored(self),
            "method": self.plan.settings.method,
            "seed": self.plan.settings.seed,
            "parent": self.plan.parent,
            "notes": list(self.notes),
            "surgery_error": self.manifest["surgery_error"],
            **{key: self.manifest[key] for key in copied},
        }

    def command(self) -> str:
        """The command that repeats this run from the stored model and data."""
        return shlex.join(["saved", "repeat", self.id])

    def figures(self) -> dict[str, "Figure"]:
        """The main figures by name, for a notebook."""
        from saved_engine.figures.gallery import gallery

        return gallery(self)

    def save(self, path: str | Path) -> Path:
        """Copy the run to a folder, or with its model and data to a file ending in `.zip`."""
        from saved_engine.runs.exchange import save_run

        return save_run(self, Path(path))

    def __repr__(self) -> str:
        verdict = self.verdict()
        return f"<Run {self.id}: {verdict.status}. {verdict.explanation}>"
