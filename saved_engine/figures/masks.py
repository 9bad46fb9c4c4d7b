"""Which units each class keeps, and how the masks were learned."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from saved_engine.analysis import units
from saved_engine.figures import theme
from saved_engine.figures.theme import ACCENT, BAD, MUTED, captioned, name_axis, rows_height, styled
from saved_engine.runs.run import StoredRun

CURVES = {
    "loss": "Loss",
    "disagreement": "Disagreement on training batches",
    "overlap": "Worst overlap",
}
SMOOTHING = 3  # reports; batches differ in length, and so in loss
UNIT_TICKS, MOST_PARTED, MOST_MARKERS, MOST_BARS = 9, 40, 16_000, 15


@captioned("Which units each class keeps", "A row is a class's component, and blue is kept.")
def unit_heatmap(
    run: StoredRun, groups: list[int], classes: np.ndarray, by_use: bool = True
) -> go.Figure:
    """`by_use` puts similar classes and units side by side. A click gives the unit."""
    classes = units.by_similarity(run.overlaps, classes) if by_use else classes
    kept, first_unit = units.unit_map(run, groups, classes, by_use=by_use)
    heatmap = go.Heatmap(z=kept, zmin=0, zmax=1, colorscale=theme.SEQUENTIAL, hoverinfo="skip")
    heatmap.colorbar = {"title": "Kept", "tickformat": ".0%", "thickness": 12}
    heatmap.update(showscale=bool((kept % 1).any()), ygap=2 * (len(kept) <= MOST_PARTED))
    # A heatmap reports no clicks, so markers lie over it.
    grid = np.mgrid[: len(kept) : 1 + kept.size // MOST_MARKERS, : kept.shape[1]]
    rows, columns = grid.reshape(2, -1).astype(np.int16)
    markers = go.Scattergl(x=columns, y=rows, customdata=first_unit[columns], mode="markers")
    markers.update(marker_opacity=0, hovertemplate="unit %{customdata}<extra></extra>")
    figure, names = go.Figure([heatmap, markers]), [run.classes[index] for index in classes]
    ticks = np.unique(np.linspace(0, kept.shape[1] - 1, UNIT_TICKS).astype(int))
    figure.update_xaxes(tickvals=ticks, ticktext=first_unit[ticks], showticklabels=not by_use)
    figure.update_xaxes(range=[-0.5, kept.shape[1] - 0.5], showgrid=False, zeroline=False)
    figure.update_yaxes(**name_axis(names), range=[len(kept) - 0.5, -0.5])
    x = "Units, the most shared first" if by_use else "Unit"
    return styled(figure, x=x, y="Class", height=rows_height(len(kept)), hoverdistance=40)


def unit_activity(run: StoredRun, activity: np.ndarray, unit: int) -> go.Figure:
    """`activity` is [class]; of many classes, the keenest are drawn."""
    shown = np.argsort(-activity, kind="stable")[:MOST_BARS]
    kept, figure = run.masks[shown, unit] > 0, go.Figure()
    for name, colour, which in (("keeps it", ACCENT, kept), ("cuts it", MUTED, ~kept)):
        at = np.flatnonzero(which)
        figure.add_bar(y=at, x=activity[shown[at]], name=name, marker_color=colour, width=0.8)
    figure.update_traces(orientation="h", hovertemplate="%{x:.2f}", showlegend=True)
    figure.update_yaxes(**name_axis([run.classes[index] for index in shown]), autorange="reversed")
    height = rows_height(len(shown), 18)
    return styled(figure, x="Mean activity", y="Class", height=height, barmode="overlay")


@captioned(
    "How the masks were learned",
    "On fit inputs, a third of them generated. The dashed line is the overlap limit.",
)
def learning_curves(
    curve: Sequence[Mapping[str, Any]], gamma: float, height: int = 260
) -> go.Figure:
    """`curve` has a row per report, with its "step" and the keys of CURVES."""
    figure = make_subplots(1, len(CURVES), subplot_titles=list(CURVES.values()))
    steps = [row["step"] for row in curve]
    for column, metric in enumerate(CURVES, 1):
        values = pd.Series([row[metric] for row in curve]).rolling(SMOOTHING, min_periods=1).mean()
        figure.add_scatter(x=steps, y=values, row=1, col=column)
    figure.update_traces(mode="lines", line_color=ACCENT, name="")
    figure.update_annotations(font_size=13).update_yaxes(rangemode="tozero")
    figure.update_yaxes(tickformat=".0%", col=2)
    figure.add_hline(gamma, line={"color": BAD, "dash": "dash", "width": 1.5}, row=1, col=3)
    return styled(figure, x="Step", height=height, showlegend=False)
