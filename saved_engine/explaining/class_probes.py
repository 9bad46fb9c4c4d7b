"""Measuring one class: the units that it relies on, and the layers that its error comes from."""

from functools import cache, partial

import numpy as np

from saved_engine.analysis.class_survey import ClassSurvey, Example, Removal, TopUnit
from saved_engine.analysis.samples import leads_of
from saved_engine.explaining.blame import gains_of
from saved_engine.explaining.unit_probes import Driver, affordable, drivers, gate_slopes
from saved_engine.figures.attribution import patch
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import Network
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.parts import EVIDENCE
from saved_engine.runs.run import Workspace

TOP_UNITS, EXAMPLES = 6, 5
FLOPS, INPUTS = 2e10, (24, 100)  # each measurement takes as many inputs as that allows
RANDOM_DRAWS, MOST_PARTS = 3, 60


def survey_class(space: Workspace, index: int) -> ClassSurvey:
    run, progress, rng = space.run, space.progress, np.random.default_rng(0)
    run.ensure(EVIDENCE, device=space.device, progress=progress)
    progress("Ranking the units", 0, 1)
    loaded, count = LoadedRun.of(run, space.device), affordable(run, FLOPS, INPUTS)
    found, evidence = loaded.decomposition, run.evidence
    masked, mask = found.masked(loaded.model.network, index), found.masks[index]

    def slopes_on(some: Evidence) -> np.ndarray:
        inputs = Inputs(loaded.model, run.data.subset(some.rows))
        return mask * inputs.map(partial(gate_slopes, masked, mask), np.arange(len(some)))

    # A class that is hardly ever the answer makes do with the inputs where it comes closest.
    leads = leads_of(evidence.logits, index)
    own = rng.permutation(np.argsort(-leads)[: max(2 * EXAMPLES, (leads > 0).sum())])
    others = rng.permutation(np.argsort(leads)[: max(2, len(leads) - len(own))])
    ranked_on, checked_on = evidence[own[::2][:count]], evidence[own[1::2][:count]]
    slopes, elsewhere = slopes_on(ranked_on), slopes_on(evidence[others[::2][:count]])
    # Means would favour early layers, whose gradients are large and erratic.
    here, there = np.median(slopes, 0), np.median(elsewhere, 0)
    relevance, signs = here - there, np.where(abs(there) > abs(here), -1, 1)
    order = np.flatnonzero(mask)[np.argsort(-relevance[mask], kind="stable")]

    top = []
    for at, unit in enumerate(order[:TOP_UNITS].tolist()):
        progress("Finding what drives them", at, TOP_UNITS)
        rows = ranked_on.rows[np.argsort(-slopes[:, unit])[:EXAMPLES]]
        examples = [_example(x, signs[unit]) for x in drivers(loaded, unit, rows, (masked, mask))]
        top.append(TopUnit(unit, float(relevance[unit]), examples))
    progress("Removing them", 0, 1)
    removal = _removal(loaded, masked, order, checked_on, evidence[others[1::2][:count]])
    progress("Tracing the error", 0, 1)
    return ClassSurvey(top, removal, _errors(loaded, index, count), index in found.tuned)


def _example(one: Driver, sign: int) -> Example:
    """`sign` is -1 for a unit that helps by staying quiet: what counts is what quiets it."""
    if not one.parts:
        return Example(one.row, patch(one.seen, one.attribution), [], [])
    strengths = sign * one.attribution / max(1e-12, np.abs(one.attribution).max())
    kept = np.sort(np.argsort(-strengths)[:MOST_PARTS])
    return Example(one.row, None, [one.parts[at] for at in kept], strengths[kept].tolist())


def _removal(
    loaded: LoadedRun, masked: Network, order: np.ndarray, own: Evidence, others: Evidence
) -> Removal:
    """Twice as many of the kept units in `order` go, until half of the separation is lost."""
    both, rng = own + others, np.random.default_rng(0)
    inputs = Inputs(loaded.model, loaded.run.data.subset(both.rows))

    @cache
    def separation(count: int, draw: int = 0) -> float:
        left = (rng.permutation(order) if draw else order)[count:]
        component = masked.cut(np.isin(np.arange(masked.layout.units), left))
        scores = inputs.outputs(component, np.arange(len(both)))[:, 0]
        return float(scores[: len(own)].mean() - scores[len(own) :].mean())

    count = min(TOP_UNITS, len(order) // 2)
    while separation(count) > separation(0) / 2 and 0 < 4 * count <= len(order):
        count *= 2
    random = np.mean([separation(count, draw + 1) for draw in range(RANDOM_DRAWS)])
    return Removal(len(both), count, separation(0), separation(count), float(random))


def _errors(loaded: LoadedRun, index: int, count: int) -> list[float]:
    """On the inputs nearest to the class's boundary. The error is that of its lead there."""
    run = loaded.run
    near = run.evidence[np.argsort(np.abs(leads_of(run.evidence.logits, index)))[:count]]
    errors = leads_of(near.logits, index) - leads_of(near.scores, index)
    weights = (errors - errors.mean()) / max(1e-12, len(errors) * errors.var())
    inputs = Inputs(loaded.model, run.data.subset(near.rows))
    chunks = [(inputs.batch(rows), weights[rows]) for rows in inputs.chunks(np.arange(len(near)))]
    gains = gains_of(loaded, index, [(one, one.points.new_tensor(own)) for one, own in chunks])
    return np.bincount(run.layout.group_of, gains).tolist()
