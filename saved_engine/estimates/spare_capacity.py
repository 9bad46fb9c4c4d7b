"""A probe, in seconds, of how much a model has to spare."""

import numpy as np

from saved_engine.contract import boundary_set, margins
from saved_engine.data.dataset import Dataset
from saved_engine.devices import halving
from saved_engine.masks.heads import Ridge
from saved_engine.masks.pool import TrainingPool
from saved_engine.masks.recipe import Recipe
from saved_engine.masks.selection import best_units
from saved_engine.masks.starts import cold_start
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.network import HEAD_WEIGHT
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.plan import Settings

PROBED_ROWS, PROBE_STEPS = 1_000, 4
KAPPA, SIZE = 0.2, 0.5


def halving_error(model: Model, data: Dataset, rows: np.ndarray) -> float:
    """How far margins move when the less useful half of the units goes, for all classes alike.

    It is a root mean square over the closest calls among `rows`, in units of their τ. The head is
    refitted on the other rows.
    """
    rng, network = np.random.default_rng(0), model.network
    inputs = Inputs(model, data.subset(rng.permutation(rows)[:PROBED_ROWS]))
    every = np.arange(len(inputs.lengths))
    logits = inputs.logits(every)
    near, tau = boundary_set(margins(logits), KAPPA)
    pool = TrainingPool(inputs, every[~near], logits[~near], KAPPA, None)
    recipe = Recipe(probe_steps=PROBE_STEPS, noise=0)
    start = halving(lambda batch: cold_start(pool, max(2, batch), recipe, rng), Settings.batch)
    half = network.cut(best_units(start.scores.mean(0, keepdims=True), network.layout, SIZE)[0])
    features = inputs.map(lambda batch, _: half.features(batch)[:, 0], every).astype(np.float64)
    scores = features @ half.tensors[HEAD_WEIGHT].cpu().numpy().T
    for column, missing in zip(scores.T, (logits - scores)[~near].T, strict=True):
        weight, bias = Ridge(features[~near], missing).fit(missing)
        column += features @ weight + bias
    errors = Evidence(every, every, logits, scores)[near].margin_errors
    return float(np.sqrt(np.mean(errors**2)) / tau)
