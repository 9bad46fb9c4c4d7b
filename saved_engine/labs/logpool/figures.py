"""Figures of a log-pool study, each for one variant of the model."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from saved_engine.figures import theme
from saved_engine.figures.theme import (
    ACCENT,
    DIVERGING,
    MUTED,
    SECOND,
    class_colours,
    label,
    styled,
)
from saved_engine.labs.logpool.intervals import feasible
from saved_engine.labs.logpool.report import with_interval
from saved_engine.labs.logpool.study import Study
from saved_engine.labs.logpool.summary import Atomic, Result
from saved_engine.labs.logpool.texts import visible

ZERO_LINE: dict[str, Any] = {"rangemode": "tozero", "zeroline": True, "zerolinecolor": MUTED}
LINEAR_BELOW = 0.02  # nats; above this the colours are logarithmic, or MLPs would hide the heads
COLOUR_TICKS = np.array([-100, -10, -1, -0.1, 0, 0.1, 1, 10, 100])
LABELLED_CELLS = 130


def atomic_map(names: Sequence[str], atomic: Atomic, others: Sequence[Atomic]) -> go.Figure:
    """Every component's own gap, on a colour scale that `others` share."""
    limit = np.arcsinh(max(1.0, np.abs([each.gaps for each in others]).max()) / LINEAR_BELOW)
    pairs = zip(atomic.gaps, atomic.gap_intervals, strict=True)
    hover = [with_interval(gap, interval, digits=3) for gap, interval in pairs]
    text = [f"{g:.2f}".replace("0.", ".") if abs(g) < 0.995 else f"{g:.1f}" for g in atomic.gaps]
    values = np.arcsinh(np.array(atomic.gaps) / LINEAR_BELOW)
    ticks = {"tickvals": np.arcsinh(COLOUR_TICKS / LINEAR_BELOW), "ticktext": COLOUR_TICKS}
    bar = {"title": "Gap", "thickness": 10, **ticks}
    scale = {"colorscale": DIVERGING, "zmin": -limit, "zmax": limit, "colorbar": bar}
    return _layer_map(names, values, text, hover, **scale)


def partition_map(names: Sequence[str], labels: Sequence[int]) -> go.Figure:
    hover, colours = [f"group {group}" for group in labels], class_colours(max(labels) + 1)
    return _layer_map(names, labels, labels, hover, colorscale=colours, showscale=False)


def _layer_map(
    names: Sequence[str], values: Any, text: Any, hover: Sequence[str], **colours: Any
) -> go.Figure:
    """A row per layer and a column per head. `embed` and `bias` get rows of their own."""
    matches = [re.fullmatch(r"L(\d+)\.H?(\w+)", name) for name in names]
    rows = [match[1] if match else name for match, name in zip(matches, names, strict=True)]
    columns = [match[2] if match else "MLP" for match in matches]
    hover = [f"{name}: {note}" for name, note in zip(names, hover, strict=True)]
    figure = go.Figure(go.Heatmap(x=columns, y=rows, z=values, hovertext=hover, hoverinfo="text"))
    figure.update_traces(xgap=2, ygap=2, opacity=0.65, hoverongaps=False, **colours)
    if len(names) <= LABELLED_CELLS:  # a heatmap's own labels cannot be read on a dark page
        figure.add_scatter(x=columns, y=rows, text=text, mode="text", hoverinfo="skip")
    heads = [*sorted(set(columns) - {"MLP"}, key=int), "MLP"]
    figure.update_xaxes(type="category", categoryarray=heads, showgrid=False, tickangle=0)
    figure.update_yaxes(type="category", showgrid=False, autorange="reversed")
    height = min(760, 120 + 32 * len(set(rows)))
    return styled(figure, x="Attention head, or MLP", y="Layer", height=height, font_size=12)


def null_scores(result: Result) -> go.Figure:
    """A dot per random partition and a row per null, with the reference partition's score."""
    figure = go.Figure()
    for row, null in enumerate(result.nulls.values()):
        colours = np.where(feasible(np.array(null.scores)), ACCENT, SECOND)
        heights = row + np.linspace(-0.25, 0.25, len(null.scores))
        figure.add_scatter(x=null.scores, y=heights, marker_color=colours, hoverinfo="x")
    figure.update_traces(mode="markers", opacity=0.75, showlegend=False).update_xaxes(**ZERO_LINE)
    figure.add_vline(result.held_out.score, line={"dash": "dash", "color": MUTED})
    return styled(_name_rows(figure, list(result.nulls)), x="Held-out score (nats)", y="Null")


def search_curve(history: np.ndarray) -> go.Figure:
    """Best and median score, from [generation, 2]."""
    best, median = history.T
    figure = go.Figure(go.Scatter(y=best, name="Best", mode="lines+markers", line_color=ACCENT))
    figure.add_scatter(y=median, name="Median", mode="lines", line={"color": MUTED, "dash": "dot"})
    figure.update_xaxes(dtick=max(1, len(best) // 10)).update_yaxes(**ZERO_LINE)
    return styled(figure, x="Generation", y="Score on the search half (nats)", height=300)


def group_gaps(result: Result) -> go.Figure:
    """Each reference group's held-out gap, with its interval."""
    gaps, count = result.held_out.gaps, len(result.groups)
    whiskers = theme.whiskers(gaps, *np.transpose(result.held_out.gap_intervals), color=MUTED)
    marker = {"color": class_colours(count), "size": 12}
    figure = go.Figure(go.Scatter(x=gaps, error_x=whiskers, mode="markers", marker=marker))
    names = [f"{index} ({group.mass_share:.0%})" for index, group in enumerate(result.groups)]
    _name_rows(figure, names).update_xaxes(**ZERO_LINE)
    return styled(figure, x="Held-out gap (nats)", y="Group (mass)", height=120 + 40 * count)


def _name_rows(figure: go.Figure, names: Sequence[str]) -> go.Figure:
    rows, span = list(range(len(names))), [len(names) - 0.5, -0.5]
    return figure.update_yaxes(tickvals=rows, ticktext=names, range=span, zeroline=False)


def gaps_along_text(study: Study, variant: str, document: int, position: int) -> go.Figure:
    """Each group's gap after every token of one text, with the chosen position marked."""
    text, figure = study.texts.documents[document], go.Figure()
    gaps = study.variants[variant].reference_gaps[text.corpus, :, study.positions(document)]
    tokens = [label(visible(token), 12) for token in text.tokens[1:]]
    places = list(range(1, len(tokens) + 1))
    step = 1 + len(tokens) // 30
    for group, values in enumerate(gaps):
        figure.add_scatter(x=places, y=values, text=tokens, name=f"Group {group}")
    figure.update_traces(mode="lines+markers", hovertemplate="%{y:+.2f} after %{text}")
    figure.add_vrect(position - 0.4, position + 0.4, fillcolor=MUTED, opacity=0.2, line_width=0)
    figure.update_xaxes(tickvals=places[::step], ticktext=tokens[::step]).update_yaxes(**ZERO_LINE)
    return styled(figure, x="Last token read", y="Gap (nats)", height=320)
