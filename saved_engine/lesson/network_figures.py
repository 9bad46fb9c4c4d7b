"""The lesson's network drawn as neurons, each a pie of the components that keep it."""

import itertools
from collections.abc import Collection
from typing import Any

import numpy as np
import plotly.graph_objects as go

from saved_engine.figures.theme import BAD, CLEAR, MUTED, class_colours, styled
from saved_engine.lesson.nets import ToyComponents

RADIUS = 0.42  # neighbouring neurons are 1 apart
ROW_GAP = 3.3
STRONGEST = 0.3  # the share of a layer's connections that is drawn


def neurons(split: ToyComponents, names: list[str], off: Collection[int] = ()) -> go.Figure:
    """Inputs at the top, scores at the bottom. A neuron's `customdata` is its number."""
    widths, colours = split.reference.widths, class_colours(len(names))
    rows = [_row(2, 0, 5), *(_row(width, at, 1) for at, width in enumerate(widths, 1))]
    rows.append(_row(len(names), len(rows), 3.5))
    hidden, masks = np.concatenate(rows[1:-1]), split.without(off).masks
    figure = go.Figure()
    _trace(figure, _wires(split, masks, rows), line={"color": MUTED, "width": 0.6}, opacity=0.45)
    unused = [_wedge(place, 0, 1)[1:] for place in hidden[~masks.any(0)]]
    _trace(figure, unused, line={"color": MUTED, "width": 1.2})
    shares, starts = 1 / masks.sum(0).clip(min=1), masks.cumsum(0) - 1
    for own, start, colour in zip(masks, starts, colours, strict=True):
        wedges = [_wedge(hidden[at], start[at] * shares[at], shares[at]) for at in own.nonzero()[0]]
        _trace(figure, wedges, fill="toself", fillcolor=colour, line={"width": 0})
    ends, text = np.concatenate([rows[0], rows[-1]]), ["1st", "2nd", *names]
    squares = {"symbol": "square", "size": 28, "color": [MUTED, MUTED, *colours]}
    font = {"color": "white", "size": 14, "weight": "bold"}
    _trace(figure, [ends], mode="markers+text", marker=squares, text=text, textfont=font)
    cross = {"symbol": "x-thin", "size": 13, "line": {"width": 3, "color": BAD}}
    _trace(figure, [hidden[list(off)]], mode="markers", marker=cross)
    keepers = [", ".join(itertools.compress(names, kept)) or "none" for kept in split.masks.T]
    hover = [f"Neuron {at + 1}, kept by {who}" for at, who in enumerate(keepers)]
    figure.add_scatter(x=hidden.real, y=hidden.imag, text=hover, hoverinfo="text", mode="markers")
    figure.data[-1].update(customdata=list(range(len(hidden))), marker={"size": 18, "color": CLEAR})
    titles = ["Inputs", *(f"Layer {at}" for at in range(1, len(widths) + 1)), "Scores"]
    bare = {"showgrid": False, "zeroline": False, "constrain": "domain"}
    reach = max(widths) / 2 + 0.1
    figure.update_xaxes(**bare, range=[-reach, reach], showticklabels=False)
    heights = [row[0].imag for row in rows]
    figure.update_yaxes(**bare, range=[heights[-1] - 0.8, 0.8], scaleanchor="x")
    figure.update_yaxes(tickvals=heights, ticktext=titles)
    margin = {"l": 0, "r": 0, "t": 0, "b": 0}
    return styled(figure, height=260, showlegend=False, dragmode=False, margin=margin)


def _row(count: int, depth: int, spacing: float) -> np.ndarray:
    """Places, as complex numbers."""
    return spacing * (np.arange(count) - (count - 1) / 2) - 1j * depth * ROW_GAP


def _wires(split: ToyComponents, masks: np.ndarray, rows: list[np.ndarray]) -> list[np.ndarray]:
    """The strongest of the connections that some component still has."""
    classes, hidden = len(masks), split.reference.by_layer(masks)
    kept = [np.ones((classes, 2), bool), *hidden, np.eye(classes, dtype=bool)]
    wires = []
    for at, weight in enumerate((*split.reference.weights[:-1], split.head_weight)):
        strength = np.abs(weight) * (kept[at + 1].T @ kept[at])
        strong = strength > (np.quantile(strength, 1 - STRONGEST) if at == 1 else 0)
        wires += [np.array([rows[at][i], rows[at + 1][j]]) for j, i in np.argwhere(strong)]
    return wires


def _wedge(centre: complex, start: float, share: float) -> np.ndarray:
    turns = 0.25 - start - share * np.linspace(0, 1, 2 + round(16 * share))
    return centre + RADIUS * np.concatenate([[0], np.exp(2j * np.pi * turns)])


def _trace(figure: go.Figure, paths: list[np.ndarray], mode: str = "lines", **look: Any) -> None:
    gap = complex(np.nan, np.nan)
    places = np.array([place for path in paths for place in (*path, gap)], np.complex64)
    figure.add_scatter(x=places.real, y=places.imag, mode=mode, hoverinfo="skip", **look)
