"""What a run's manifest says."""

import hashlib
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from saved_engine.contract import Contract
from saved_engine.data.independence import Sampling
from saved_engine.models.units import Layout
from saved_engine.runs.evidence import Accuracy
from saved_engine.runs.plan import Plan
from saved_engine.storage.records import Record

MASKS = "masks.safetensors"
CHANGES = "changes.safetensors"  # to the weights, if they are refitted
BOUNDARY = "boundary.parquet"  # the boundary set, and the closest calls of classes with few in it
LEARNER_STATE = ("scores", "multipliers", "thresholds")  # arrays that no component depends on
LEAST_IN_UNITS = 0.5  # of the weights; with less, size is judged on all of them
Measure = Literal["unit_parameters", "parameters", "flops"]


class NetworkCount(Record, frozen=True):
    unit_parameters: int
    parameters: int
    flops: int  # on one input of median length


class Counts(Record, frozen=True):
    reference: NetworkCount
    components: list[NetworkCount]
    embedding_parameters: int  # in tables that all share

    def shares(self, measure: Measure) -> np.ndarray:
        """[class] each component's count, over the reference's."""
        each = np.array([getattr(component, measure) for component in self.components])
        return each / getattr(self.reference, measure)


class Try(Record, frozen=True):
    """One bound that was given on a set of held-out rows."""

    held_out: str  # a digest of the rows
    sketch: tuple[int, ...]  # their smallest keys, which tell if two sets share rows; may be empty
    masks: str  # the digest of the components
    kappa: float
    judged_on: str
    when: str
    number: int | None = None  # among the tries on those rows; None if it follows from `when`


class RunRecord(Record, frozen=True, kw_only=True):
    kind: Literal["run"] = "run"
    created: str
    plan: Plan
    contract: Contract
    digest: str  # of the components: one plan gives other masks on another device
    model: str
    data: str
    held_out: str  # a digest of the held-out rows
    sketch: tuple[int, ...] = ()  # of them, as in `Try`
    model_name: str
    data_name: str
    inputs: str  # their kind
    classes: tuple[str, ...]
    split: dict[str, int]  # rows by part
    sampling: Sampling = Sampling()
    skipped: dict[str, int] = {}  # rows of the source, by reason  # noqa: RUF012
    unjudged: float = 0  # of those, about how many would have been held out
    accuracy: Accuracy | None = None  # the reference's; None if BOUNDARY is too little to judge by
    training_rows_known: bool
    layout: Layout
    device: str
    versions: dict[str, str]
    seconds: dict[str, float]  # by stage
    surgery_error: float
    counts: Counts
    curve: list[dict[str, float]]  # of learning
    has_scores: bool  # whether the masks come with the scores that a warm start needs
    batch: int | None  # as used, which memory may make less than planned; None if not known
    # A folder or a zip carries these two, which a store keeps elsewhere.
    tries: tuple[Try, ...] = ()
    parts: dict[str, dict[str, Any]] = {}  # name → its manifest  # noqa: RUF012


class StageRecord(Record, frozen=True):
    """A cached stage, which all runs on one model and data share."""

    kind: str
    subject: str


def components_digest(arrays: Mapping[str, np.ndarray]) -> str:
    content = hashlib.sha256()
    for name in sorted(set(arrays) - set(LEARNER_STATE)):
        content.update(name.encode() + arrays[name].tobytes())
    return content.hexdigest()[:16]
