"""Which units each class keeps, and how the masks were learned."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from saved_engine.analysis import units
from saved_engine.figures.theme import (
    ACCENT,
    BAD,
    GOOD,
    MUTED,
    SECOND,
    SEQUENTIAL,
    captioned,
    label,
    styled,
)
from saved_engine.runs.run import StoredRun

CURVES = {
    "loss": "Loss",
    "disagreement": "Disagreement on training batches",
    "overlap": "Worst overlap",
}
SMOOTHING = 3  # reports; batches differ in length, and so in loss
MOST_TICKS, UNIT_TICKS = 40, 9
MOST_MARKERS = 16_000
MOST_PRINTED = 200  # cells that still have room for their number
MOST_COLUMNS = 15  # of such cells, in a chart half the page wide


def name_axis(names: Sequence[str], limit: int = 24, most: int = MOST_TICKS) -> dict[str, Any]:
    """Axis settings for rows or columns 0, 1, …. Past `most`, only some are named."""
    ticks = range(0, len(names), -(-len(names) // most))
    text = [label(names[at], limit) for at in ticks]
    return {"tickvals": list(ticks), "ticktext": text, "showgrid": False, "zeroline": False}


def rows_height(rows: int, each: int = 28, frame: int = 110) -> int:
    return min(820, frame + each * max(rows, 4))


@captioned("Which units each class keeps", "A row is a class's component, and blue is kept.")
def unit_heatmap(
    run: StoredRun, groups: list[int], *, by_use: bool = True, clickable: bool = False
) -> go.Figure:
    kept, first_unit = units.unit_map(run, groups, by_use=by_use)
    count = sum(run.layout.counts[group] for group in groups)
    heatmap = go.Heatmap(
        z=kept,
        x=np.linspace(0, count, kept.shape[1], endpoint=False),
        zmin=0,
        zmax=1,
        colorscale=SEQUENTIAL,
        showscale=kept.shape[1] < count or not run.structured,
        colorbar={"title": "Kept", "tickformat": ".0%", "thickness": 12},
        ygap=2 if len(kept) <= MOST_TICKS else 0,
        customdata=np.broadcast_to(first_unit.astype(np.int32), kept.shape),
        hovertemplate="unit %{customdata}: %{z:.0%} kept<extra></extra>",
    )
    figure = go.Figure(heatmap)
    if clickable:  # a heatmap reports no clicks, so markers lie over it
        every = 1 + kept.size // MOST_MARKERS
        rows, columns = (axis.ravel() for axis in np.mgrid[: len(kept) : every, : kept.shape[1]])
        figure.update_traces(hoverinfo="skip", hovertemplate=None).add_scattergl(
            x=heatmap.x[columns].astype(np.float32),
            y=rows.astype(np.int16),
            customdata=first_unit[columns].astype(np.int32),
            mode="markers",
            marker={"color": "rgba(0, 0, 0, 0)", "size": 6},
            hovertemplate="unit %{customdata}<extra></extra>",
        )
        figure.update_layout(hoverdistance=40).update_xaxes(range=[-0.5, count - 0.5])
    x = "Units, the most shared first" if by_use else "Unit"
    ticks = np.unique(np.linspace(0, kept.shape[1] - 1, UNIT_TICKS).astype(int))
    figure.update_xaxes(
        tickvals=heatmap.x[ticks], ticktext=first_unit[ticks], showticklabels=not by_use
    )
    figure = styled(figure, x=x, y="Class", height=rows_height(len(kept)))
    return figure.update_yaxes(**name_axis(run.classes), range=[len(kept) - 0.5, -0.5])


def unit_activity(run: StoredRun, activity: np.ndarray, unit: int) -> go.Figure:
    """`activity` is [class]; of many classes, the keenest are drawn."""
    shown = np.sort(np.argsort(-activity, kind="stable")[:MOST_COLUMNS])
    kept, figure = run.masks[shown, unit] > 0, go.Figure()
    for name, colour, which in (("keeps it", ACCENT, kept), ("cuts it", MUTED, ~kept)):
        at = np.flatnonzero(which)
        figure.add_bar(x=at, y=activity[shown[at]], name=name, marker_color=colour, width=0.8)
    figure.update_traces(hovertemplate="%{y:.2f}")
    figure.update_xaxes(**name_axis([run.classes[index] for index in shown], 14), tickangle=-45)
    return styled(
        figure, x="Class", y="Mean activity", height=260, barmode="overlay", showlegend=True
    )


@captioned("Kept share by layer", "The size limit covers the whole network, so layers may differ.")
def kept_by_layer(run: StoredRun) -> go.Figure:
    share = units.kept_share(run).T
    roomy = share.size <= MOST_PRINTED and len(run.classes) <= MOST_COLUMNS
    heatmap = go.Heatmap(
        z=share,
        zmin=0,
        zmax=1,
        colorscale=SEQUENTIAL,
        showscale=not roomy,
        texttemplate="%{z:.0%}" if roomy else None,
        textfont={"size": 11},
        xgap=int(roomy),
        ygap=1,
        hovertemplate="%{z:.0%} kept<extra></extra>",
    )
    figure = styled(
        go.Figure(heatmap), x="Class", y="Units", height=rows_height(len(share), 32, 150)
    )
    figure.update_xaxes(**name_axis(run.classes, 14, MOST_COLUMNS), tickangle=-45)
    return figure.update_yaxes(
        **name_axis([g.name for g in run.layout.groups], 32), autorange="reversed"
    )


@captioned("Private, shared and unused", "Units that every class needs keep the overlap high.")
def usage(run: StoredRun) -> go.Figure:
    counts, figure = units.usage(run), go.Figure()
    for kind, colour in zip(counts, (GOOD, ACCENT, SECOND, MUTED), strict=True):
        figure.add_bar(
            x=counts[kind] / counts.sum(axis=1),
            name=kind,
            orientation="h",
            marker_color=colour,
            customdata=counts[kind],
            hovertemplate="%{customdata} units",
        )
    height = rows_height(len(counts), 32, 150)
    styled(figure, x="Share of units", y="Units", height=height, barmode="stack")
    figure.update_layout(legend={"traceorder": "normal"}).update_xaxes(tickformat=".0%")
    return figure.update_yaxes(**name_axis(list(counts.index), 32), autorange="reversed")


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
        figure.add_scatter(
            x=steps, y=values, mode="lines", line_color=ACCENT, name="", row=1, col=column
        )
    figure.update_annotations(font_size=13).update_yaxes(rangemode="tozero")
    figure.update_yaxes(tickformat=".0%", col=2)
    figure.add_hline(gamma, line={"color": BAD, "dash": "dash", "width": 1.5}, row=1, col=3)
    return styled(figure, x="Step", height=height, showlegend=False)
