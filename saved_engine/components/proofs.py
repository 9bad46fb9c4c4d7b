"""Verification: what is asked, and reading its result. Needs no torch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from saved_engine.errors import InputError
from saved_engine.models.record import ModelRecord
from saved_engine.options import comma_separated, natural, option, positive
from saved_engine.runs.parts import Part
from saved_engine.runs.run import StoredRun
from saved_engine.storage.records import Record

RESHAPES = ("flatten.using_ints", "reshape.default")
RELU = "relu.default"
SUBJECTS = {"reference": "Reference", "decomposed": "All components", "detector": "One component"}
STATUSES = ("verified", "counterexample", "timed out", "too close", "too wide")
SAFE_RADIUS = 1e3  # at larger ones, the first release could take a solver's error for a proof
LARGEST_RADIUS = 1e30  # float32 must hold the ball
RADIUS_SHARE = 0.05  # of the inputs' range
ALIKE = 1.25  # times within this factor of each other may be noise
SCOPE = (
    "A proof about the components covers the decomposed model, not the reference: they are "
    "different functions. A proof about one component says only that it stays on its side of its "
    "own threshold."
)


@dataclass(frozen=True)
class VerifyOptions:
    """Does the prediction hold for every input within `radius` in each coordinate?"""

    radius: float  # in the data's own units; pixels run from 0 to 1, and stay there
    samples: int = option(20, "held-out inputs to draw", type=positive)
    time_limit: float = option(5.0, "for one proof", type=float, metavar="SECONDS")
    seed: int = option(0, "of the draw", type=natural)
    rows: tuple[int, ...] = option(
        (), "verify these rows of the data instead", type=comma_separated(natural), metavar="I,J"
    )

    def __post_init__(self) -> None:
        for name in ("radius", "samples", "time_limit"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} is {getattr(self, name)}, and must be a number above 0.")
        if self.radius > LARGEST_RADIUS:
            raise InputError(f"radius is {self.radius:g}, and must be at most {LARGEST_RADIUS:g}.")

    def chosen(self, run: StoredRun) -> np.ndarray:
        if beyond := [row for row in self.rows if not 0 <= row < len(run.data)]:
            raise InputError(f"There is no row {beyond[0]}. Use 0 to {len(run.data) - 1}.")
        drawn = np.random.default_rng(self.seed).permutation(np.sort(run.evidence.rows))
        return np.array(self.rows) if self.rows else drawn[: self.samples]


class ProofsRecord(Record, frozen=True):
    run: str
    question: VerifyOptions
    totals: dict[str, dict[str, int | float]]
    finding: str
    scope: str
    proofs: list[dict[str, Any]]  # a row for each input and subject


PROOFS = Part("proofs", ProofsRecord, "saved_engine.components.proving:prove_all")


def obstacle(config: Mapping[str, Any]) -> str | None:
    """Why a stored network is no ReLU MLP, in words; None if it is one."""
    if "nodes" not in config:
        return "is a transformer" if "blocks" in config else "is not a plain stack of layers"
    previous = "input"
    for node in config["nodes"]:
        if node["op"] == "conv":
            return "has convolutions"
        flat_linear = node["op"] == "linear" and len(node["shape"]) == 1
        if not (flat_linear or node["op"] in (*RESHAPES, RELU, "affine")):
            return f"uses the operation '{node['op'].split('.')[0]}' in a way that is not covered"
        if node["args"][0] != {"node": previous}:
            return "has branches"
        previous = node["name"]
    return None


def unsupported(run: StoredRun) -> str | None:
    """Why this run cannot be verified; None if it can."""
    reason = obstacle(run.store.get("models", run.plan.subject.model).record(ModelRecord).config)
    return reason and (
        f"Verification is not supported for this model: it {reason}. Exact proofs cover ReLU MLPs "
        "only, such as `saved train --arch mlp` makes."
    )


def default_radius(run: StoredRun) -> float:
    if run.kind.has_pixels:
        return RADIUS_SHARE
    numbers = [not column.categories for column in run.data.schema] or slice(None)
    ranges = np.ptp(np.asarray(run.data.items)[:, numbers], axis=0)
    typical = float(np.median(ranges[ranges > 0])) if ranges.any() else 1.0
    return float(f"{RADIUS_SHARE * typical:.2g}")


def totals(proofs: list[dict[str, Any]]) -> dict[str, dict[str, float]]:
    """Per subject: how many inputs ended in each status, and the time for all of them."""
    summed = {}
    for subject in SUBJECTS:
        own = [proof for proof in proofs if proof["subject"] == subject]
        counts = {status: sum(proof["status"] == status for proof in own) for status in STATUSES}
        summed[subject] = counts | {"seconds": sum(proof["seconds"] for proof in own)}
    return summed


def in_words(proofs: list[dict[str, Any]]) -> str:
    summed = totals(proofs)
    of_reference, parts, one = (summed[subject]["seconds"] for subject in SUBJECTS)
    cost = "cheaper to verify than" if parts < of_reference else "more costly to verify than"
    if max(parts, of_reference) < ALIKE * min(parts, of_reference):
        cost = "about as cheap to verify as"
    inputs, (reference, together, _) = len(proofs) // len(SUBJECTS), summed.values()
    said = (
        f"Of {inputs:,} inputs, the reference's answer holds on {reference['verified']:,}, "
        f"and the components' on {together['verified']:,}. "
        f"Here the decomposed model was {cost} the reference: {parts:.3g} s against "
        f"{of_reference:.3g} s. One component alone took {one:.3g} s."
    )
    if not any(proof["programs"] for proof in proofs if proof["subject"] != "detector"):
        said += " Neither model needed the solver, so this says little. Try more inputs."
    if any(counts["timed out"] for counts in summed.values()):
        said += " A search that timed out counts with the time it was given."
    if any(counts["too wide"] for counts in summed.values()):
        said += " Some values grow too large for the solver to be trusted. Try a smaller radius."
    return said


def totals_table(proofs: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {"Subject": SUBJECTS[subject]} | {key.capitalize(): value for key, value in own.items()}
        for subject, own in totals(proofs).items()
    )


def proofs_table(proofs: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(proofs).drop(columns="counterexample").rename(columns=str.capitalize)
    return table.assign(Subject=table["Subject"].map(SUBJECTS))
