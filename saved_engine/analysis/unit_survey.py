"""What every unit does on a sample of the data. `explaining.unit_probes` measures it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from saved_engine.masks.overlap import jaccard
from saved_engine.runs.parts import Part
from saved_engine.runs.run import StoredRun
from saved_engine.storage.arrays import read_arrays
from saved_engine.storage.records import Record

ARRAYS = "units.safetensors"
UNITS = Part("units", Record, "saved_engine.explaining.unit_probes:survey_units")


@dataclass(frozen=True, eq=False)
class UnitSurvey:
    activity: np.ndarray  # [class, unit] its mean magnitude on the inputs given to each class
    top_rows: np.ndarray  # [rank, unit] the inputs that excite it most; -1 where none does
    importance: np.ndarray  # [class, unit] roughly how far the score moves without it; 0 if cut

    @classmethod
    def of(cls, run: StoredRun) -> "UnitSurvey":
        """It is measured on the CPU if it is not stored."""
        return cls(**read_arrays(run.ensure(UNITS, device="cpu").file(ARRAYS)))

    def ranking(self, run: StoredRun, index: int) -> pd.DataFrame:
        """The units that class `index` keeps, the most important first."""
        layout, kept = run.layout, np.flatnonzero(run.masks[index] > 0)
        kept = kept[np.argsort(-self.importance[index, kept], kind="stable")]
        groups = layout.group_of[kept]
        return pd.DataFrame(
            {
                "unit": kept,
                "layer": np.array([group.layer for group in layout.groups])[groups],
                "kind": np.array([group.kind for group in layout.groups])[groups],
                "index": kept - np.array([span.start for span in layout.spans])[groups],
                "importance": self.importance[index, kept],
                "kept_by": (run.masks[:, kept] > 0).sum(0),
            }
        )

    def overlaps(self, units: np.ndarray | slice = slice(None)) -> np.ndarray:
        """[class, class] the Jaccard index with units weighted by their share of importance."""
        weights = self.importance[:, units].astype(np.float64)
        weights /= weights.sum(1, keepdims=True).clip(min=1e-12)
        return jaccard(np.stack([np.minimum(own, weights).sum(1) for own in weights]))
