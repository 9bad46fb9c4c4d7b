"""A probe, in seconds, of how much a model has to spare, and the forecast that it gives."""

from typing import Any

import numpy as np

from saved_engine.analysis.capacity import SHIPPED_CAPACITY, TRUSTED_CORRELATION, CapacityStudy
from saved_engine.contract import Contract, boundary_set, margins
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
from saved_engine.models.options import ORIGIN
from saved_engine.pipeline.sources import MatchedSources
from saved_engine.progress import duration
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.plan import REFITTED, Settings

PROBED_ROWS, PROBE_STEPS = 1_000, 4
KAPPA, SIZE = 0.2, 0.5
PROBE_PASSES, PROBE_SECONDS = 2_500, 30  # what a probe costs, and the most that it may unasked


def forecast(
    prepared: MatchedSources, contract: Contract, pass_seconds: float, wait: bool
) -> dict[str, Any]:
    """For each level of weights at which the shipped study bears it out; or why there is none."""
    model, rows, seconds = prepared.model, prepared.split.held_out, PROBE_PASSES * pass_seconds
    assert model is not None
    study, limits = CapacityStudy.read(SHIPPED_CAPACITY), ("kappa", "gamma", "eta")
    obstacles = {
        "it was fitted at the default limits only": any(
            getattr(contract, name) != getattr(Contract, name) for name in limits
        ),
        "it was fitted on texts and images only": model.kind not in study.table["kind"].values,
        "it does not hold after aware training": ORIGIN in model.network.config,
        f"its probe needs {PROBED_ROWS:,} held-out rows": len(rows) < PROBED_ROWS,
        f"its probe takes {duration(seconds)} on this model. `saved inspect --forecast` waits": (
            seconds > PROBE_SECONDS and not wait
        ),
    }
    if reason := next((text for text, applies in obstacles.items() if applies), None):
        return {"no_forecast": reason}
    error = halving_error(model, prepared.data, rows)
    levels = {"forecast": study, "refitted_forecast": study.with_weights(REFITTED)}
    return {
        key: level.forecast_with_range(error)
        for key, level in levels.items()
        if level.can_be_fitted and level.correlation >= TRUSTED_CORRELATION
    }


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
