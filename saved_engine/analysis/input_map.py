"""The 2-D map of held-out inputs. Computing it is `explaining.input_map`'s job."""

from dataclasses import dataclass

import numpy as np

from saved_engine.runs.run import StoredRun
from saved_engine.storage.arrays import read_columns
from saved_engine.storage.folders import digest

MAP = "map.parquet"
NEAREST, OTHERS = 2_500, 2_500  # the lowest margins are all drawn, the rest sampled


@dataclass(frozen=True, eq=False)
class InputMap:
    rows: np.ndarray  # [input] positions in the data
    places: np.ndarray  # [input, 2]
    method: str


def map_id(run: StoredRun) -> str:
    return digest("map", run.plan.subject.id)


def mapped(run: StoredRun) -> np.ndarray:
    """Positions in the run's evidence of the inputs on the map."""
    near, far = np.split(np.arange(len(run.evidence)), [NEAREST])
    return np.concatenate([near, np.random.default_rng(0).permutation(far)[:OTHERS]])


def map_of(run: StoredRun) -> InputMap:
    """The stored UMAP layout or, until there is one, the logits' first two principal axes."""
    if entry := run.store.find("stages", map_id(run)):
        return InputMap(**read_columns(entry.file(MAP)), method="UMAP")
    evidence = run.evidence[mapped(run)]
    centred = evidence.logits - evidence.logits.mean(0)
    axes = np.linalg.svd(centred, full_matrices=False)[2][:2]
    return InputMap(evidence.rows, centred @ axes.T, "PCA")
