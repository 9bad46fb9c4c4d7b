"""A run's main figures by name, ready for a notebook or a report."""

import numpy as np
import plotly.graph_objects as go

from saved_engine.analysis import curve
from saved_engine.analysis.input_map import map_of
from saved_engine.analysis.samples import worst_class
from saved_engine.figures import boundary, masks, overlap, tradeoff, verdict
from saved_engine.figures.network import network
from saved_engine.figures.theme import for_paper
from saved_engine.runs.catalogue import siblings
from saved_engine.runs.run import StoredRun


def gallery(run: StoredRun) -> dict[str, go.Figure]:
    table = curve.points(siblings(run), run.contract)
    groups, classes = list(range(len(run.layout.groups))), np.arange(len(run.classes))
    figures = {
        "accuracy": verdict.accuracy_and_boundary(run),
        "controls": verdict.controls(run),
        "map": boundary.input_map(run, map_of(run), run.judged),
        "margins": boundary.margin_histogram(run),
        "disagreement_by_margin": boundary.disagreement_by_margin(run),
        "network": network(run, worst_class(run)),
        "masks": masks.unit_heatmap(run, groups, classes),
        "overlap": overlap.matrix(run),
        "overlap_by_layer": overlap.by_layer(run),
        "tradeoff": tradeoff.disagreement(table, run.contract, run.id, curve.refitted_curve(run)),
        "tradeoff_overlap": tradeoff.overlap(table, run.contract, run.id, len(run.classes)),
    }
    if run.record.curve:
        figures["learning"] = masks.learning_curves(run.record.curve, run.plan.gamma)
    return for_paper(figures)
