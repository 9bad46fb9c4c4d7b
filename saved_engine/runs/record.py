"""What a run's manifest says."""

import math
from typing import Literal

import numpy as np
from safetensors import safe_open

from saved_engine.boundary.ball import Ball
from saved_engine.contract import Contract
from saved_engine.data.independence import Sampling
from saved_engine.models.units import EMBEDDING_TABLES, Layout
from saved_engine.runs.plan import Plan
from saved_engine.storage.records import Record
from saved_engine.storage.store import Store

MASKS = "masks.safetensors"
Measure = Literal["unit_parameters", "parameters", "flops"]


class NetworkCount(Record, frozen=True):
    unit_parameters: int
    parameters: int
    flops: int  # on one input of median length


class Counts(Record, frozen=True):
    reference: NetworkCount
    components: list[NetworkCount]
    embedding_parameters: int | None = None  # in tables that all share; None if not recorded

    def shares(self, measure: Measure) -> np.ndarray:
        """[class] each component's count, over the reference's."""
        each = np.array([getattr(component, measure) for component in self.components])
        return each / getattr(self.reference, measure)


class Control(Record, frozen=True):
    disagreement: float
    samples: int


class Controls(Record, frozen=True):
    random: Control  # random masks of the same size
    no_units: Control


class SearchTally(Record, frozen=True):
    found: int
    failed: int


class BoundarySearches(Record, frozen=True):
    training: SearchTally
    stress: SearchTally
    ball: Ball


class Look(Record, frozen=True):
    """One verdict on a held-out set."""

    held_out: str  # a digest of its rows
    sketch: tuple[int, ...]  # their smallest keys, which tell if two sets share rows; may be empty
    run: str
    masks: str  # a digest of them and their heads
    contract: Contract | None  # None if it is no longer known
    when: str
    shipped: bool = False  # and so seen before any of the user's, whatever the clock says


class RunRecord(Record, frozen=True, kw_only=True):
    kind: Literal["run"] = "run"
    created: str
    plan: Plan
    contract: Contract
    model: str
    data: str
    held_out: str  # a digest of the held-out rows
    model_name: str
    data_name: str
    inputs: Literal["text", "image", "vector"]
    classes: list[str]
    split: dict[str, int]  # rows by part
    training_rows_known: bool
    layout: Layout
    device: str
    versions: dict[str, str]
    seconds: dict[str, float]  # by stage
    surgery_error: float
    counts: Counts
    # These two are None until the evidence is whole.
    controls: Controls | None = None
    searches: BoundarySearches | None = None
    curve: list[dict[str, float]]  # of learning
    has_scores: bool  # whether the masks come with the scores that a warm start needs
    batch: int | None  # as used, which memory may make less than planned; None if not known
    sampling: Sampling = Sampling()
    sketch: tuple[int, ...] = ()  # of the held-out set, as in `Look`
    looks: tuple[Look, ...] = ()  # in a folder or a zip: all that its store knew of


class StageRecord(Record, frozen=True):
    """A cached stage, which all runs on one model and data share."""

    kind: str
    subject: str


def embedding_parameters(store: Store, record: RunRecord) -> int:
    """For a run that did not record them. Without its model, a text model's units are the rest."""
    if model := store.find("models", record.model):
        with safe_open(model.path / "weights.safetensors", "numpy") as tensors:
            tables = set(tensors.keys()) & set(EMBEDDING_TABLES)
            return sum(math.prod(tensors.get_slice(name).get_shape()) for name in tables)
    whole = record.counts.reference
    return whole.parameters - whole.unit_parameters if record.inputs == "text" else 0
