"""How much the components have in common."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from saved_engine.analysis import units
from saved_engine.analysis.caveats import density
from saved_engine.figures import theme
from saved_engine.figures.theme import ACCENT, BAD, MUTED, SECOND, captioned, faded, label, styled
from saved_engine.masks.overlap import chance_overlap
from saved_engine.runs.run import StoredRun

MOST_CLASSES = 80  # in the matrix; beyond that, those that overlap most
MOST_PRINTED = 14  # classes whose cells have room for a number
NEIGHBOURS = 11
LEAST_RANGE = 0.05  # of the colours, so that pairs that are alike look alike


@captioned(
    "Each pair of classes",
    "The share of two classes' units that both keep. Similar classes are side by side.",
)
def matrix(
    run: StoredRun,
    overlaps: np.ndarray | None = None,
    *,
    pair: tuple[int, int] | None = None,
    around: int | None = None,
) -> go.Figure:
    """Of the run's overlaps or of others, to which γ does not apply. A click gives the pair.

    `around` is a class to show with its nearest ones only.
    """
    gamma, overlaps = (run.contract.gamma, run.overlaps) if overlaps is None else (None, overlaps)
    order = units.by_similarity(overlaps, units.most_overlapping(overlaps, MOST_CLASSES, pair))
    if around is not None:
        order = units.nearest_classes(overlaps, around, NEIGHBOURS)
    count, names = len(order), [run.classes[index] for index in order]
    shown = np.where(np.eye(count, dtype=bool), np.nan, overlaps[np.ix_(order, order)])
    is_roomy, (rows, columns) = count <= MOST_PRINTED, np.nonzero(np.isfinite(shown))
    heatmap = go.Heatmap(z=shown, xgap=2 * is_roomy, ygap=2 * is_roomy, hoverinfo="skip")
    heatmap.update(_colours(np.nanmin(shown), np.nanmax(shown), gamma))
    cells = (go.Scatter if is_roomy else go.Scattergl)(  # a heatmap reports no clicks
        x=columns,
        y=rows,
        mode="markers+text" if is_roomy else "markers",
        text=[f"{value:.2f}" for value in shown[rows, columns]],
        textfont_size=12,
        marker={"symbol": "square", "size": max(4, 300 // count), "color": faded(MUTED, 0)},
        customdata=[f"{order[r]},{order[c]}" for r, c in zip(rows, columns, strict=True)],
        hovertext=[label(f"{names[r]} and {names[c]}") for r, c in zip(rows, columns, strict=True)],
        hovertemplate="%{hovertext}: %{text}<extra></extra>",
    )
    figure = go.Figure([heatmap, cells])
    if pair and set(pair) <= set(order):
        y, x = (order.tolist().index(index) for index in pair)
        box = {"x0": x - 0.5, "x1": x + 0.5, "y0": y - 0.5, "y1": y + 0.5}
        figure.add_shape(type="rect", line={"color": SECOND, "width": 3}, **box)
    is_named = is_roomy and max(map(len, names)) <= MOST_PRINTED
    figure.update_xaxes(
        **theme.name_axis(names), range=[-0.5, count - 0.5], showticklabels=is_named
    )
    figure.update_yaxes(**theme.name_axis(names), range=[count - 0.5, -0.5])
    x = "Class" if is_named else "The same classes, in the same order"
    y = "Class" if count == len(run.classes) else f"{count} of {len(run.classes):,} classes"
    return styled(figure, x=x, y=y, height=theme.rows_height(count, 36, 150))


def _colours(low: float, high: float, gamma: float | None) -> dict[str, object]:
    """Spread over the values at hand: blue within γ, and red over it."""
    low = min(low, high - LEAST_RANGE)
    ticks = {value: f"{value:.2f}" for value in (low, high)}
    blue, red = ([faded(colour, 0.06), faded(colour, 0.8)] for colour in (ACCENT, BAD))
    scale: list[Any]
    if gamma is None or high <= gamma:
        scale, title = blue, "Overlap" if gamma is None else f"All are within γ = {gamma:g}"
    elif gamma <= low:
        scale, title = red, f"All are over γ = {gamma:g}"
    else:
        turn = (gamma - low) / (high - low)
        scale = [[0, blue[0]], [turn, blue[1]], [turn, faded(BAD, 0.4)], [1, red[1]]]
        ticks = {at: text for at, text in ticks.items() if abs(at - gamma) > 0.1 * (high - low)}
        title, ticks[gamma] = "Overlap; red is over the limit", f"γ = {gamma:g}"
    bar = {"title": {"text": title, "side": "right"}, "thickness": 12, "outlinewidth": 0}
    bar |= {"tickvals": list(ticks), "ticktext": list(ticks.values())}
    return {"zmin": low, "zmax": high, "colorscale": scale, "colorbar": bar}


@captioned("Overlap by layer", "The limit applies to the whole network, so a layer may exceed it.")
def by_layer(run: StoredRun, pair: tuple[int, int] | None = None) -> go.Figure:
    pairs = np.triu_indices(len(run.classes), 1)
    overlaps = {"Whole network": run.overlaps} | units.layer_overlaps(run)
    low, middle, high = np.quantile([layer[pairs] for layer in overlaps.values()], [0, 0.5, 1], 1)
    kept = [density(run), *(units.layer_density(run, layer) for layer in run.layout.layers)]
    marks = {
        "median and range": (middle, ACCENT, "circle"),
        "chance": (list(map(chance_overlap, kept)), MUTED, "diamond-open"),
    }
    if pair:
        marks["the chosen pair"] = ([layer[pair] for layer in overlaps.values()], SECOND, "star")
    figure, rows = go.Figure(), np.arange(len(overlaps))
    for name, (x, colour, symbol) in marks.items():
        marker = {"color": colour, "symbol": symbol, "size": 12}
        figure.add_scatter(x=x, y=rows, name=name, marker=marker)
    figure.data[0].error_x = theme.whiskers(middle, low, high, thickness=3, width=0)
    figure.update_traces(mode="markers", hovertemplate="%{x:.2f}")
    limit = {"annotation_text": "limit γ", "annotation_position": "bottom right"}
    figure.add_vline(run.contract.gamma, line={"color": BAD, "dash": "dash", "width": 1.5}, **limit)
    figure.update_xaxes(range=[-0.05, 1.07])
    figure.update_yaxes(**theme.name_axis(list(overlaps)), range=[len(rows) - 0.3, -0.7])
    height = theme.rows_height(len(rows), 30, 170)
    return styled(figure, x="Overlap of two classes", y="Layer", height=height)
