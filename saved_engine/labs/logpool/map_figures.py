"""Layer × head maps of a log-pool study: atomic gaps, and who is in which group."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from saved_engine.figures.theme import DIVERGING, class_colours, styled
from saved_engine.labs.logpool import summary
from saved_engine.labs.logpool.report import with_interval
from saved_engine.labs.logpool.stored import LogpoolStudy

LINEAR_BELOW = 0.02  # nats; above this the colours are logarithmic, or MLPs would hide the heads
COLOUR_TICKS = np.array([-100, -10, -1, -0.1, 0, 0.1, 1, 10, 100])
LABELLED_CELLS = 130


def _cell(name: str) -> tuple[str, str]:
    """Row and column. The two components outside the layers get rows of their own."""
    match = re.fullmatch(r"L(\d+)\.H?(\w+)", name)
    return (match[1], match[2]) if match else (name, "MLP")


def _map(names: Sequence[str], values: Any, text: Sequence[str], hover: Sequence[str]) -> go.Figure:
    rows, columns = zip(*map(_cell, names), strict=True)
    heads = [column for column in dict.fromkeys(columns) if column != "MLP"]
    order = {"y": list(dict.fromkeys(rows)), "x": [*heads, "MLP"]}
    cells = ([order["y"].index(row) for row in rows], [order["x"].index(each) for each in columns])

    def grid(items: Any, blank: object) -> list[list[Any]]:
        filled = np.full((len(order["y"]), len(order["x"])), blank, dtype=object)
        filled[cells] = list(items)
        return list(filled.tolist())

    heatmap = go.Heatmap(
        **order,
        z=grid(values.tolist(), None),
        text=grid(text, ""),
        customdata=grid(hover, ""),
        texttemplate="%{text}" if len(names) <= LABELLED_CELLS else None,
        textfont={"size": 11},
        hovertemplate="%{customdata}<extra></extra>",
        hoverongaps=False,
        xgap=2,
        ygap=2,
    )
    figure = go.Figure(heatmap)
    figure.update_xaxes(type="category", showgrid=False, tickangle=0)
    figure.update_yaxes(type="category", showgrid=False, autorange="reversed")
    height = min(760, 120 + 32 * len(order["y"]))
    return styled(figure, x="Attention head, then the rest", y="Layer", height=height)


def atomic_map(study: LogpoolStudy, subject: str, corpus: int) -> go.Figure:
    """Every component's own gap, on a scale that all the study's models share."""
    estimates = {each: summary.atomic_estimate(study, each, corpus) for each in study.subjects}
    reach = max(1.0, *(np.abs(each.gaps).max() for each in estimates.values()))
    found, limit = estimates[subject], np.arcsinh(reach / LINEAR_BELOW)
    hover = [
        f"{name}: {with_interval(gap, interval, digits=3)} nats"
        for name, gap, interval in zip(
            study.components, found.gaps, found.gap_intervals, strict=True
        )
    ]
    text = [
        f"{gap:.2f}".replace("0.", ".", 1) if abs(gap) < 0.995 else f"{gap:.1f}"
        for gap in found.gaps
    ]
    figure = _map(study.components, np.arcsinh(found.gaps / LINEAR_BELOW), text, hover)
    bar = {
        "title": "Gap",
        "thickness": 10,
        "tickvals": np.arcsinh(COLOUR_TICKS / LINEAR_BELOW),
        "ticktext": [f"{tick:g}" for tick in COLOUR_TICKS],
    }
    return figure.update_traces(colorscale=DIVERGING, zmin=-limit, zmax=limit, colorbar=bar)


def partition_map(study: LogpoolStudy, subject: str, corpus: int) -> go.Figure:
    """The group of every component in the corpus's reference partition."""
    labels = study.subjects[subject].reference[corpus]
    colours = class_colours(int(labels.max()) + 1)
    hover = [f"{name}: group {group}" for name, group in zip(study.components, labels, strict=True)]
    figure = _map(study.components, labels, [str(group) for group in labels], hover)
    return figure.update_traces(colorscale=colours, zmin=0, zmax=len(colours) - 1, showscale=False)
