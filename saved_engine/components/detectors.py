"""Each component on its own: what it costs, and how well it detects its class. Needs no torch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from saved_engine.runs.run import StoredRun


@dataclass(frozen=True)
class Detection:
    precision: float | None  # None if it never fires
    recall: float | None  # None if the class has no inputs

    @classmethod
    def of(cls, fires: np.ndarray, wanted: np.ndarray) -> "Detection":
        """Both are bool [input]."""
        return cls(share(wanted[fires]), share(fires[wanted]))


@dataclass(frozen=True)
class Detector:
    """A component that says yes when its score is above `threshold`."""

    name: str
    threshold: float  # chosen on fit rows, and not on those that it is measured on
    parameters: int
    flops: int  # on one input of median length
    own: Detection  # against the held-out labels
    reference: Detection  # of the whole model, on the same class and inputs


def share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None


def detectors(run: StoredRun) -> list[Detector]:
    evidence, found = run.evidence, []
    for at, name in enumerate(run.classes):
        counts, threshold = run.record.counts.components[at], run.thresholds[at]
        wanted = evidence.labels == at
        own = Detection.of(evidence.scores[:, at] > threshold, wanted)
        reference = Detection.of(evidence.reference == at, wanted)
        found.append(
            Detector(name, float(threshold), counts.parameters, counts.flops, own, reference)
        )
    return found


def detector_table(run: StoredRun) -> pd.DataFrame:
    """A row per component. Shares are of the reference."""
    reference = run.record.counts.reference
    return pd.DataFrame(
        {
            "Class": one.name,
            "Parameters": one.parameters,
            "Parameter share": one.parameters / reference.parameters,
            "Unit share": float(size),
            "FLOPs": one.flops,
            "FLOP share": one.flops / reference.flops,
            "Threshold": one.threshold,
            "Precision": one.own.precision,
            "Recall": one.own.recall,
            "Reference precision": one.reference.precision,
            "Reference recall": one.reference.recall,
        }
        for one, size in zip(detectors(run), run.sizes, strict=True)
    )


def cost_notes(run: StoredRun) -> list[str]:
    """What the counts would otherwise let a reader get wrong."""
    reference = run.record.counts.reference
    if not run.structured:
        return [
            "This method zeroes single weights and cuts nothing, so a component has the "
            "reference's shape, file size and speed."
        ]
    outside = 1 - reference.unit_parameters / reference.parameters
    if outside < 0.25:
        return []
    return [
        f"{outside:.0%} of the reference's parameters lie outside the units (embeddings, stem, "
        "norms). Every component carries them whole, so files shrink less than FLOPs do."
    ]
