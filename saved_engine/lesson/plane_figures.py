"""The lesson's pictures of the plane. Areas are small PNG images, and boundaries are lines."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from PIL import Image, ImageColor

from saved_engine.contract import margins
from saved_engine.figures.plane import outlines
from saved_engine.figures.theme import CLEAR, class_colours, styled
from saved_engine.lesson.prepared import TICKS, Classifier, Lesson, over_plane
from saved_engine.lesson.toys import REACH
from saved_engine.lesson.walk import Walk

HEIGHT = 480
REFERENCE, OTHER = "#717a89", "#a04be8"  # neither is one of the first five classes' colours
SHOWN = 450  # held-out points
PICKS_A_SIDE = 29  # a click snaps to this lattice


def overlaid(
    lesson: Lesson, other: Classifier, names: tuple[str, str] = ("Original", "Components")
) -> go.Figure:
    """The reference's boundary and another's, with the area between them shaded."""
    plane = over_plane(other)
    figure = _canvas(lesson, plane.argmax(-1) != lesson.plane.argmax(-1))
    _points(figure, lesson, size=5, opacity=0.75)
    _boundary(figure, lesson.plane, names[0], REFERENCE, 3.5)
    _boundary(figure, plane, names[1], OTHER, 2)
    return figure


def band(lesson: Lesson, kappa: float) -> go.Figure:
    """The area in which the margin is below τ, and the held-out points that lie in it."""
    tau = lesson.tau(kappa)
    figure, inside = _canvas(lesson, margins(lesson.plane) < tau), lesson.margins < tau
    _points(figure, lesson, size=np.where(inside, 8, 5), opacity=np.where(inside, 1, 0.45))
    _boundary(figure, lesson.plane, "Decision boundary", REFERENCE, 3.5)
    return figure


def search(lesson: Lesson, walk: Walk, shown: int) -> go.Figure:
    """The walk up to move `shown`. A click anywhere gives [x, y] as `customdata`."""
    figure, (steps, halves) = _canvas(lesson), walk.moves_until(shown)
    _points(figure, lesson, size=4, opacity=0.3)
    _boundary(figure, lesson.plane, "Boundary", REFERENCE, 3)
    angles = np.linspace(0, 2 * np.pi, 65)
    circle = walk.points[0] + walk.radius * np.column_stack([np.cos(angles), np.sin(angles)])
    dotted = {"color": REFERENCE, "dash": "dot", "width": 1.5}
    _trace(figure, circle, "Radius", "lines", line=dotted)
    _trace(figure, walk.points[steps], "PGD", "lines+markers", marker={"size": 8, "color": OTHER})
    cross = {"size": 9, "symbol": "x-thin", "line": {"width": 2, "color": OTHER}}
    _trace(figure, walk.points[halves], "Bisection", marker=cross)
    colour = class_colours(lesson.toy.classes)[walk.answers[shown]]
    now = {"size": 15, "color": colour, "line": {"width": 2, "color": "white"}}
    _trace(figure, walk.points[[shown]], marker=now)
    figure.update_traces(hoverinfo="skip")  # or a click on a dot would miss the lattice
    ticks = np.linspace(-2.8, 2.8, PICKS_A_SIDE).round(1)
    picks = np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 2)
    lattice = _trace(figure, picks, marker={"size": 14, "color": CLEAR}, customdata=picks.tolist())
    lattice.update(hoverinfo=None, hovertemplate="Start here<extra></extra>")
    return figure


def _canvas(lesson: Lesson, shaded: np.ndarray | bool = False) -> go.Figure:
    """Square axes over the reference's answers, tinted by class except where `shaded` [y, x]."""
    figure = styled(go.Figure(), x="First input", y="Second input", height=HEIGHT, dragmode=False)
    axis = {"range": [-REACH, REACH], "constrain": "domain", "showgrid": False, "zeroline": False}
    figure.update_xaxes(**axis, showticklabels=False, title_standoff=6)
    figure.update_yaxes(**axis, showticklabels=False, title_standoff=6, scaleanchor="x")
    figure.update_layout(legend={"x": 0.5, "xanchor": "center"}, hovermode="closest")
    tints = [(*ImageColor.getrgb(colour), 26) for colour in class_colours(lesson.toy.classes)]
    indices = np.where(shaded, len(tints), lesson.plane.argmax(-1))
    picture = Image.fromarray(indices[::-1].astype(np.uint8))
    picture.putpalette(np.ravel([*tints, (*ImageColor.getrgb(OTHER), 90)]).tolist(), "RGBA")
    edge = REACH * len(TICKS) / (len(TICKS) - 1)  # the grid's points are the centres of the pixels
    place = {"xref": "x", "yref": "y", "x": -edge, "y": edge, "sizex": 2 * edge, "sizey": 2 * edge}
    return figure.add_layout_image(source=picture, sizing="stretch", layer="below", **place)


def _points(figure: go.Figure, lesson: Lesson, **marker: Any) -> None:
    """Held-out points in their true class's colour, each class named where it is surest."""
    for index, colour in enumerate(class_colours(lesson.toy.classes)):
        own, name = np.flatnonzero(lesson.labels[:SHOWN] == index), lesson.toy.names[index]
        look = {key: value[own] if np.ndim(value) else value for key, value in marker.items()}
        points, margin = lesson.points[own], lesson.margins[own]
        dots = _trace(figure, points, marker={"color": colour, "line": {"width": 0}, **look})
        dots.update(hoverinfo="text", text=[f"Class {name}, margin {one:.1f}" for one in margin])
        x, y = points[margin.argmax()].clip(0.3 - REACH, REACH - 0.3)
        badge = {"font": {"color": "white", "size": 15}, "bgcolor": colour, "borderpad": 2}
        figure.add_annotation(x=x, y=y, text=f"<b> {name} </b>", showarrow=False, **badge)


def _boundary(figure: go.Figure, scores: np.ndarray, name: str, colour: str, width: float) -> None:
    _trace(figure, outlines(TICKS, scores), name, "lines", line={"color": colour, "width": width})


def _trace(
    figure: go.Figure, points: np.ndarray, name: str = "", mode: str = "markers", **look: Any
) -> go.Scatter:
    """One without a name stays out of the legend."""
    x, y = points.astype(np.float32).T
    look |= {"name": name, "showlegend": bool(name), "mode": mode, "hoverinfo": "skip"}
    return figure.add_scatter(x=x, y=y, **look).data[-1]
