"""Measurements that describe a model's units and features. No cause rests on them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from saved_engine.diagnosis.entanglement import Entanglement
from saved_engine.diagnosis.trials import ARRAYS
from saved_engine.models.units import Layout
from saved_engine.runs.parts import Part
from saved_engine.runs.run import StoredRun
from saved_engine.storage.arrays import read_arrays, write_arrays
from saved_engine.storage.folders import Entry
from saved_engine.storage.records import Record

SURVEY, LAYER_MAPS = Part("survey", Record), Part("layer-maps", Record)


@dataclass(frozen=True, eq=False)
class Survey:
    layout: Layout
    activity: np.ndarray  # [class, unit] mean magnitude, as a share of the unit's highest class
    attribution: np.ndarray  # [class, unit] mean |∂ logit / ∂ gate|, as a share of the class's top
    similarity: np.ndarray  # [layer, class] CKA of the component's and the reference's features

    @cached_property
    def entanglement(self) -> Entanglement:
        return Entanglement.of(self.activity, self.attribution, self.layout)

    def write(self, folder: Path) -> Record:
        shares = {name: getattr(self, name).astype("f2") for name in ("activity", "attribution")}
        write_arrays(folder / ARRAYS, shares | {"similarity": self.similarity.astype("f4")})
        return Record()

    @classmethod
    def read(cls, entry: Entry, layout: Layout) -> "Survey":
        arrays = read_arrays(entry.file(ARRAYS))
        names = ("activity", "attribution", "similarity")
        return cls(layout, *(arrays[name].astype(np.float32) for name in names))


@dataclass(frozen=True, eq=False)
class LayerMaps:
    """Each layer's features in two dimensions."""

    rows: np.ndarray  # [input]
    classes: np.ndarray  # [input] the reference's
    places: np.ndarray  # [layer, 2, input, 2] in the reference, then in that class's component


def find_maps(run: StoredRun) -> LayerMaps | None:
    entry = run.find(LAYER_MAPS)
    return LayerMaps(**read_arrays(entry.file(ARRAYS))) if entry else None
