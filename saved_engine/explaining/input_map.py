"""The UMAP stage, computed when it is first wanted."""

from pathlib import Path

import numpy as np

from saved_engine.analysis.input_map import MAP, map_id, mapped
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress, silent
from saved_engine.runs.record import StageRecord
from saved_engine.runs.run import StoredRun
from saved_engine.storage.arrays import write_columns


def project(features: np.ndarray) -> np.ndarray:
    """[input, 2] by UMAP, the same each time."""
    from umap import UMAP

    neighbours = min(30, len(features) - 1)
    repeatable = {"random_state": 0, "n_jobs": 1, "compatibility_layout": True}
    reducer = UMAP(neighbours, min_dist=0.5, init="pca", n_epochs=200, **repeatable)
    return reducer.fit_transform(features).astype(np.float32)


def lay_out(run: StoredRun, progress: Progress = silent) -> None:
    """Map what the reference's head reads, since the boundary is linear there."""

    def build(folder: Path) -> StageRecord:
        inputs = LoadedSubject.open(run.store, run.plan.subject).inputs
        rows = run.evidence.rows[mapped(run)]
        features = inputs.map(
            lambda batch, _: inputs.network.features(batch)[:, 0], rows, progress, "Features"
        )
        progress("UMAP, which takes up to a minute", 0, 1)
        write_columns(folder / MAP, rows=rows, places=project(features))
        return StageRecord("map", run.plan.subject.id)

    run.store.ensure("stages", map_id(run), build)
