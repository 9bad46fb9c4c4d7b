"""Both models' boundaries on a plane through one input."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
import scipy

from saved_engine.analysis.plane import Plane
from saved_engine.figures import theme
from saved_engine.figures.theme import BAD, MUTED, captioned, class_colours, faded, styled

SMOOTH_SIDE = 121
LEAST_ROOM = 9  # cells of the smooth grid around a region's name of two lines
NAME_LETTERS = 18  # in a line
NO_PLANE = "There is no plane: it needs two continuous inputs that move the scores."
LINES = {"the reference's boundary": "solid", "the components' boundary": "dash"}


@captioned(
    "The boundary around one input",
    "A flat slice through the input and a near point on each model's boundary. Both models "
    "were run on a grid across it, so this is no projection.",
)
def plane(view: Plane, classes: list[str]) -> go.Figure:
    if not view.axis.any():
        note = {"text": NO_PLANE, "showarrow": False, "xref": "paper", "yref": "paper"}
        empty = go.Figure().add_annotation(**note)
        return styled(empty, height=200, xaxis_visible=False, yaxis_visible=False)
    figure, colours = go.Figure(), class_colours(len(classes))
    axis = np.linspace(view.axis[0], view.axis[-1], SMOOTH_SIDE)
    leads = np.stack([_leads(view.logits), _leads(view.scores)])  # [model, class, y, x]
    agreed = leads.min(0)
    for index, lead in zip(view.classes, agreed, strict=True):
        fill = faded(colours[index], 0.24)
        figure.add_trace(_area(axis, lead).update(fillcolor=fill, showlegend=False))
    _name_regions(figure, axis, np.array(classes)[view.classes][leads.argmax(1)])
    hatched = {"shape": "/", "fgcolor": faded(BAD, 0.4), "bgcolor": faded(BAD, 0.08), "size": 8}
    figure.add_trace(_area(axis, -agreed.max(0)).update(name="they disagree", fillpattern=hatched))
    for (name, dash), own in zip(LINES.items(), leads, strict=True):
        x, y = _borders(axis, own).T
        line = {"color": MUTED, "width": 3, "dash": dash}
        figure.add_scatter(x=x, y=y, name=name, mode="lines", line=line, hoverinfo="skip")
    dot = {"size": 15, "color": colours[view.classes[0]], "line": {"color": "white", "width": 2.5}}
    figure.add_scatter(x=[0], y=[0], mode="markers", marker=dot, name="the input", hoverinfo="skip")
    bare = {"range": axis[[0, -1]], "showgrid": False, "zeroline": False}
    x, y = "Distance towards the reference's boundary", "Distance at right angles to that"
    return styled(figure, x=x, y=y, height=500, xaxis=bare, yaxis=bare, legend_traceorder="normal")


def crossing(view: Plane) -> dict[str, np.ndarray]:
    """Caption → image, for a plane through an image."""
    source, moved = view.ends
    most = max(1e-12, np.abs(moved - source).max())
    change = f"The change, amplified from {255 * most:.1f}/255"
    return {"On the reference's boundary": moved, change: 0.5 + (moved - source) / most}


def _name_regions(figure: go.Figure, axis: np.ndarray, answers: np.ndarray) -> None:
    """`answers` is [model, y, x]. A name stands where it has most room, clear of the input."""
    for first, second in np.unique(answers.reshape(2, -1).T, axis=0):
        inside = (answers[0] == first) & (answers[1] == second)
        inside[len(axis) // 2, len(axis) // 2] = False
        room = scipy.ndimage.distance_transform_edt(np.pad(inside, 1), (1, 0.7))[1:-1, 1:-1]
        names = [f"<b>{theme.wrapped(name, NAME_LETTERS)}</b>" for name in (first, second)]
        text = f"reference: {names[0]}<br>components: {names[1]}"
        if first == second:
            text = f"both say<br>{names[0]}"
        if room.max() >= LEAST_ROOM * (1 + text.count("<br>")) / 2:
            y, x = axis[list(np.unravel_index(room.argmax(), room.shape))]
            figure.add_annotation(x=x, y=y, text=text, showarrow=False)


def outlines(axis: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """[point, 2] the line around each class's area, from scores [y, x, class] on a square grid."""
    leads = _ahead(np.moveaxis(scores, -1, 0))
    return _joined([line for lead in leads for line in _contours(axis, lead).lines(0)])


def _leads(scores: np.ndarray) -> np.ndarray:
    """[class, y, x] on a finer grid, how far each class is ahead of all others."""
    factor = SMOOTH_SIDE / len(scores)
    fine = np.stack([scipy.ndimage.zoom(own, factor) for own in np.moveaxis(scores, -1, 0)])
    return _ahead(fine)


def _ahead(scores: np.ndarray) -> np.ndarray:
    second, first = np.sort(scores, 0)[-2:]
    return scores - np.where(scores == first, second, first)


def _area(axis: np.ndarray, values: np.ndarray) -> go.Scatter:
    """Where `values` are above zero."""
    (points,), (starts,) = _contours(axis, values).filled(0, np.inf)
    x, y = _joined([] if points is None else np.split(points, starts[1:-1])).T
    return go.Scatter(x=x, y=y, fill="toself", mode="none", hoverinfo="skip")


def _borders(axis: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """[point, 2] each border once, since two dashed lines would fill each other's gaps."""
    lines, top_two = [], np.argsort(leads, 0)[-2:]
    for at, lead in enumerate(leads[:-1]):
        lines += _contours(axis, np.ma.array(lead, mask=top_two.min(0) < at)).lines(0)
    return _joined(lines)


def _contours(axis: np.ndarray, values: np.ndarray) -> Any:
    from contourpy import contour_generator  # the engine must import where it is not installed

    return contour_generator(axis, axis, values, fill_type="ChunkCombinedOffset")


def _joined(lines: list[np.ndarray]) -> np.ndarray:
    gap = np.full((1, 2), np.nan)
    return np.concatenate([gap[:0], *(part for line in lines for part in (line, gap))], dtype="f")
