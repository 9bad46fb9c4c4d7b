"""Margins over many representations. They take 1,300 fits, so they are stored and shipped."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from saved_engine.labs.kernel import KIND, salience
from saved_engine.labs.kernel.readouts import READOUTS, UnfittableError
from saved_engine.labs.kernel.tasks import CONTEXT_TASKS, Floats
from saved_engine.labs.kernel.theory import context_margin
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.store import Store

PHASE_AXIS = np.arange(1, 19) / 60  # of both S(1;3) and S(2;3)
DEPTHS = range(101)
FILE = "margins.json"


def phase_map(task: str, readout: str) -> Floats:
    """A context task's test margin as [S(1;3), S(2;3)]; NaN where those are impossible."""
    margins = np.full((len(PHASE_AXIS), len(PHASE_AXIS)), np.nan)
    for i, single in enumerate(PHASE_AXIS):
        for j, pair in enumerate(PHASE_AXIS[: len(PHASE_AXIS) - i]):
            margins[i, j] = context_margin(task, salience.completed([single, pair]), readout)
    return margins


@cache
def depth_saliences(n_components: int) -> Floats:
    """Saliences of random ReLU networks: [depth, conjunction size]."""
    return np.array([salience.relu_saliences(depth, n_components) for depth in DEPTHS])


def depth_margins(task: str) -> Floats:
    """The SVM's margin at each depth; NaN where the training set cannot be fitted."""
    margins = np.full(len(DEPTHS), np.nan)
    for depth, shares in enumerate(depth_saliences(3)):
        with suppress(UnfittableError):
            margins[depth] = context_margin(task, shares, "svm")
    return margins


def ensure_maps(store: Store) -> Entry:
    def build(folder: Path) -> dict[str, str]:
        maps = {
            task: {readout: phase_map(task, readout).round(6).tolist() for readout in READOUTS}
            | {"depth": depth_margins(task).round(6).tolist()}
            for task in CONTEXT_TASKS
        }
        (folder / FILE).write_text(json.dumps(maps, separators=(",", ":")), encoding="utf-8")
        return {}

    return store.ensure(KIND, digest("maps", PHASE_AXIS.tolist(), len(DEPTHS)), build)


def stored_margins(store: Store, which: str) -> dict[str, Floats]:
    """For each CD task, the phase map of the readout `which`, or its margins by "depth"."""
    maps = json.loads(ensure_maps(store).file(FILE).read_bytes())
    return {task: np.array(maps[task][which]) for task in CONTEXT_TASKS}
