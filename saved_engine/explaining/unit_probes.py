"""Measuring units: all of them roughly, and one of them closely."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saved_engine.analysis.unit_survey import ARRAYS, UnitSurvey
from saved_engine.data.dataset import Dataset
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import Batch, Network, Probe
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.runs.run import StoredRun, Workspace
from saved_engine.storage.arrays import write_arrays
from saved_engine.storage.records import Record

TOP = 6
# Each measurement takes as many inputs as these FLOPs of the reference allow, within limits.
SURVEY_FLOPS, SURVEY_INPUTS = 3e10, (64, 1_200)
LOSS_FLOPS, LOSS_INPUTS = 2e9, (16, 200)
DRIVER_POINTS = 8


def survey_units(space: Workspace) -> Record:
    loaded = LoadedRun.of(space.run, space.device)
    count = affordable(space.run, SURVEY_FLOPS, SURVEY_INPUTS)
    survey = UnitSurvey(*_activity(loaded, count), _importance(loaded, count // 2))
    write_arrays(space.folder / ARRAYS, vars(survey))
    return Record()


def _activity(loaded: LoadedRun, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`UnitSurvey.activity` and `top_rows`, on rows drawn from all the data."""
    run, network, classes = loaded.run, loaded.model.network, len(loaded.run.classes)
    rows = np.random.default_rng(0).permutation(len(run.data))[:count]

    def respond(batch: Batch, _: np.ndarray) -> Tensor:
        probe = Probe(batch.present)
        logits = network.linear(network.features(batch, probe=probe)[:, 0], "head")
        squares = [probe.square["units", group] for group in range(len(run.layout.groups))]
        return torch.cat([logits, torch.cat(squares, 1).sqrt()], 1)

    both = Inputs(loaded.model, run.data.subset(rows)).map(respond, np.arange(len(rows)))
    logits, magnitudes = np.split(both, [classes], axis=1)
    best = np.argsort(-magnitudes, axis=0, kind="stable")[:TOP]
    top_rows = np.where(np.take_along_axis(magnitudes, best, 0) > 0, rows[best], -1)
    means = pd.DataFrame(magnitudes).groupby(logits.argmax(1)).mean()
    return means.reindex(range(classes), fill_value=0).to_numpy("f"), top_rows.astype(np.int32)


def _importance(loaded: LoadedRun, count: int) -> np.ndarray:
    """The root mean square of a gate's gradient, on boundary inputs that the class competes for."""
    run, found = loaded.run, loaded.decomposition
    near = run.nearest[np.random.default_rng(0).permutation(len(run.nearest))[:count]]
    inputs = Inputs(loaded.model, run.data.subset(near.rows))
    importance = np.zeros(found.masks.shape, "f")
    for index in np.unique(near.rivals):
        own = np.flatnonzero((near.rivals == index).any(1))
        masked, mask = found.masked(inputs.network, index), found.masks[index]
        slopes = inputs.map(partial(gate_slopes, masked, mask), own)
        importance[index] = mask * np.sqrt(np.mean(slopes**2, 0))
    return importance


def gate_slopes(masked: Network, mask: np.ndarray, batch: Batch, _: np.ndarray) -> Tensor:
    with torch.enable_grad():
        gates = batch.points.new_tensor(mask).repeat(len(batch), 1, 1).requires_grad_()
        scores = masked.linear(masked.features(batch, gates), "head")
        return torch.autograd.grad(scores.sum(), gates)[0][:, 0]


@dataclass(frozen=True, eq=False)
class Driver:
    """An input that excites a unit, with what in it does so."""

    row: int
    seen: Dataset
    parts: list[str] | None
    attribution: np.ndarray


def drivers(
    loaded: LoadedRun, unit: int, rows: np.ndarray, within: tuple[Network, np.ndarray] | None = None
) -> list[Driver]:
    """In the reference, or `within` a class's network and mask."""
    from saved_engine.explaining.attribution import Attributor

    model, data, found = loaded.model, loaded.run.data, []
    network, mask = within or (model.network, None)
    key, (_, index) = ("units", int(network.layout.group_of[unit])), network.layout.locate(unit)

    def magnitude(batch: Batch) -> Tensor:
        probe = Probe(batch.present, only=key)
        gates = None if mask is None else batch.points.new_tensor(mask).expand(len(batch), 1, -1)
        network.features(batch, gates, probe)
        return (probe.square[key][:, index] + 1e-12).sqrt()

    for row in rows[rows >= 0].tolist():
        one = data.subset([row])
        by = Attributor.of(model, one, Inputs(model, one).batch(np.zeros(1, int)), data)
        found.append(Driver(row, by.seen, by.parts.names, by.attribute(magnitude, DRIVER_POINTS)))
    return found


def losses_without(loaded: LoadedRun, unit: int) -> pd.DataFrame:
    """For each component that keeps the unit, on boundary inputs where it is one of the top two:
    the root mean square change of its score without it, and how many answers that changes."""
    run, network, found = loaded.run, loaded.model.network, loaded.decomposition
    near = run.nearest
    keeps = found.masks[:, unit] & ~np.isin(np.arange(len(found)), list(found.tuned))
    top_two = np.argsort(-near.scores, axis=1, kind="stable")[:, :2]
    places, sides = np.nonzero(keeps[top_two])
    count = 2 * affordable(run, LOSS_FLOPS, LOSS_INPUTS)
    drawn = np.random.default_rng(0).permutation(len(places))[:count]
    classes, without = top_two[places[drawn], sides[drawn]], found.masks.copy()
    without[:, unit], rows = False, []
    for index in np.unique(classes):
        own = near[places[drawn][classes == index]]
        component = replace(found, masks=without).component(network, index)
        inputs, scores = Inputs(loaded.model, run.data.subset(own.rows)), own.scores.copy()
        scores[:, index] = inputs.outputs(component, np.arange(len(own)))[:, 0]
        change = np.sqrt(np.mean((scores - own.scores)[:, index] ** 2))
        changed = (scores.argmax(1) != own.decomposed).sum()
        rows.append((run.classes[index], len(own), change, changed))
    table = pd.DataFrame(rows, columns=["class", "inputs", "score_change", "answers_changed"])
    return table.sort_values("score_change", ascending=False, ignore_index=True)


def affordable(run: StoredRun, flops: float, limits: tuple[int, int]) -> int:
    return int(np.clip(flops / max(1, run.record.counts.reference.flops), *limits))
