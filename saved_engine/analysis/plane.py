"""Both models' scores on a flat slice through one input. `explaining.plane` measures them."""

from dataclasses import dataclass

import numpy as np

from saved_engine.runs.parts import Part
from saved_engine.runs.run import StoredRun
from saved_engine.storage.arrays import read_arrays
from saved_engine.storage.records import Record

ARRAYS = "plane.safetensors"
# Its key is a position in the data, and whether the point generated from that row is meant.
PLANE = Part("plane", Record, "saved_engine.explaining.plane:store_plane", is_cache=True)


@dataclass(frozen=True, eq=False)
class Plane:
    """The input is at its centre. The reference's boundary crosses the first axis."""

    axis: np.ndarray  # [side] L2 distances, the same both ways; all 0 if the input cannot move
    classes: np.ndarray  # [class] the reference's answer, its rival, then any other that wins
    logits: np.ndarray  # [side (second axis), side (first axis), class]
    scores: np.ndarray
    ends: np.ndarray  # [2, ...] the input, and the point found on the reference's boundary

    @classmethod
    def find(cls, run: StoredRun, row: int, generated: bool) -> "Plane | None":
        entry = run.find(PLANE, row, generated)
        return cls(**read_arrays(entry.file(ARRAYS))) if entry else None
