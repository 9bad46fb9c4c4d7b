"""Each component on its own: what it costs, and how well it detects its class. Needs no torch."""

from typing import Any

import numpy as np
import pandas as pd

from saved_engine.runs.run import StoredRun


def share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None


def detection(fires: np.ndarray, reference: np.ndarray, wanted: np.ndarray) -> dict[str, Any]:
    """All three are bool [input]. A share of no inputs is None."""
    return {
        "precision": share(wanted[fires]),
        "recall": share(fires[wanted]),
        "reference_precision": share(wanted[reference]),
        "reference_recall": share(reference[wanted]),
    }


def detector(run: StoredRun, at: int) -> dict[str, Any]:
    """A component says yes above its threshold, which is chosen on fit rows only."""
    evidence, counts, threshold = run.evidence, run.record.counts, float(run.thresholds[at])
    own, fires = counts.components[at], evidence.scores[:, at] > threshold
    return {
        "class": run.classes[at],
        "parameters": own.parameters,
        "parameter_share": own.parameters / counts.reference.parameters,
        "unit_share": float(run.sizes[at]),
        "flops": own.flops,  # on one input of median length
        "flops_share": own.flops / counts.reference.flops,
        "threshold": threshold,
        **detection(fires, evidence.reference == at, evidence.labels == at),
    }


def titled(table: pd.DataFrame) -> pd.DataFrame:
    """With keys as words."""
    words = {"flops": "FLOPs", "flops_share": "FLOP share"}
    return table.rename(columns=lambda key: words.get(key, key.replace("_", " ").capitalize()))


def detector_table(run: StoredRun) -> pd.DataFrame:
    return titled(pd.DataFrame(detector(run, at) for at in range(len(run.classes))))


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
