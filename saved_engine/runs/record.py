"""What a run's manifest says."""

from typing import Literal

import numpy as np

from saved_engine.boundary.ball import Ball
from saved_engine.contract import Contract
from saved_engine.models.units import Layout
from saved_engine.runs.plan import Plan
from saved_engine.storage.records import Record

Measure = Literal["unit_parameters", "parameters", "flops"]


class NetworkCount(Record, frozen=True):
    unit_parameters: int
    parameters: int
    flops: int  # on one input of median length


class Counts(Record, frozen=True):
    reference: NetworkCount
    components: list[NetworkCount]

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


class StageRecord(Record, frozen=True):
    """A cached stage, which all runs on one model and data share."""

    kind: str
    subject: str
