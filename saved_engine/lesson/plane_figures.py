"""The lesson's pictures of the plane. Areas are small PNG images, and boundaries are lines."""

import base64
import io
from typing import Any

import numpy as np
import plotly.graph_objects as go
from PIL import Image, ImageColor

from saved_engine.contract import margins
from saved_engine.figures.theme import class_colours, styled
from saved_engine.lesson.plane import SIDE, Classifier, Plane
from saved_engine.lesson.prepared import Lesson
from saved_engine.lesson.toys import REACH
from saved_engine.lesson.walk import Walk

HEIGHT = 480
REFERENCE, OTHER = "#717a89", "#a04be8"  # neither is one of the first five classes' colours
SHOWN = 450  # held-out points
PICKS_A_SIDE = 29  # a click snaps to this lattice


def overlaid(lesson: Lesson, other: Classifier, names: tuple[str, str]) -> go.Figure:
    """The reference's boundary and another's, with the area between them shaded."""
    plane = Plane.of(other)
    figure = _canvas(lesson, plane.answers != lesson.plane.answers)
    _points(figure, lesson, size=5, opacity=0.75)
    _boundary(figure, lesson.plane, names[0], REFERENCE, 3.5)
    _boundary(figure, plane, names[1], OTHER, 2)
    return figure


def band(lesson: Lesson, kappa: float) -> go.Figure:
    """The area in which the margin is below τ, and the held-out points that lie in it."""
    tau = lesson.tau(kappa)
    figure = _canvas(lesson, lesson.plane.margins < tau)
    inside = margins(lesson.logits[:SHOWN]) < tau
    _points(figure, lesson, size=np.where(inside, 8, 5), opacity=np.where(inside, 1, 0.45))
    _boundary(figure, lesson.plane, "Decision boundary", REFERENCE, 3.5)
    return figure


def search(lesson: Lesson, walk: Walk, shown: int) -> go.Figure:
    """The walk up to move `shown`. A click anywhere gives [x, y] as `customdata`."""
    figure, moves = _canvas(lesson), walk.moves[: shown + 1]
    _points(figure, lesson, size=4, opacity=0.3)
    _boundary(figure, lesson.plane, "Boundary", REFERENCE, 3)
    circle = complex(*moves[0].point) + walk.radius * np.exp(2j * np.pi * np.linspace(0, 1, 65))
    dotted = {"color": REFERENCE, "dash": "dot", "width": 1.5}
    _path(figure, np.column_stack([circle.real, circle.imag]), "Radius", mode="lines", line=dotted)
    steps = np.array([move.point for move in moves if move.phase != "bisection"])
    _path(figure, steps, "PGD", mode="lines+markers", marker={"size": 8, "color": OTHER})
    halves = np.reshape([move.point for move in moves if move.phase == "bisection"], (-1, 2))
    cross = {"size": 9, "symbol": "x-thin", "line": {"width": 2, "color": OTHER}}
    _path(figure, halves, "Bisection", mode="markers", marker=cross)
    colour = class_colours(lesson.toy.classes)[moves[-1].answer]
    now = {"size": 15, "color": colour, "line": {"width": 2, "color": "white"}}
    _path(figure, np.array([moves[-1].point]), "", mode="markers", marker=now, showlegend=False)
    figure.update_traces(hoverinfo="skip")  # or a click on a dot would miss the lattice
    ticks = np.linspace(-2.8, 2.8, PICKS_A_SIDE).round(1)
    picks = np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 2)
    figure.add_scatter(
        x=picks[:, 0].astype(np.float32),
        y=picks[:, 1].astype(np.float32),
        customdata=picks.tolist(),
        mode="markers",
        marker={"size": 14, "color": "rgba(0, 0, 0, 0)"},
        hovertemplate="Start here<extra></extra>",
        showlegend=False,
    )
    return figure


def _canvas(lesson: Lesson, shaded: np.ndarray | bool = False) -> go.Figure:
    """Square axes over the reference's answers, tinted by class except where `shaded` [y, x]."""
    figure = styled(go.Figure(), x="First input", y="Second input", height=HEIGHT, dragmode=False)
    axis = {"range": [-REACH, REACH], "constrain": "domain", "showgrid": False, "zeroline": False}
    figure.update_xaxes(**axis, showticklabels=False, title_standoff=6)
    figure.update_yaxes(**axis, showticklabels=False, title_standoff=6, scaleanchor="x")
    figure.update_layout(legend={"x": 0.5, "xanchor": "center"}, hovermode="closest")
    tints = [(*ImageColor.getrgb(colour), 26) for colour in class_colours(lesson.toy.classes)]
    shade = (*ImageColor.getrgb(OTHER), 90)
    _image(figure, np.where(shaded, len(tints), lesson.plane.answers), [*tints, shade])
    return figure


def _image(figure: go.Figure, indices: np.ndarray, palette: list[tuple[int, ...]]) -> None:
    """`indices` is [y, x] on the plane's grid, whose points are the centres of the pixels."""
    picture, file = Image.fromarray(indices[::-1].astype(np.uint8)), io.BytesIO()
    picture.putpalette(np.ravel(palette).tolist(), "RGBA")
    picture.save(file, "PNG")
    edge = REACH * SIDE / (SIDE - 1)
    figure.add_layout_image(
        source="data:image/png;base64," + base64.b64encode(file.getvalue()).decode(),
        **{"xref": "x", "yref": "y", "x": -edge, "y": edge, "sizex": 2 * edge, "sizey": 2 * edge},
        sizing="stretch",
        layer="below",
    )


def _points(figure: go.Figure, lesson: Lesson, **marker: Any) -> None:
    """Held-out points in their true class's colour, each class named where it is surest."""
    sample, colours = lesson.held_out.first(SHOWN), class_colours(lesson.toy.classes)
    for index, (name, colour) in enumerate(zip(lesson.toy.names, colours, strict=True)):
        own = sample.labels == index
        look = {key: value[own] if np.ndim(value) else value for key, value in marker.items()}
        points, margin = sample.points[own], margins(lesson.logits[:SHOWN][own])
        figure.add_scatter(
            x=points[:, 0],
            y=points[:, 1],
            mode="markers",
            marker={"color": colour, "line": {"width": 0}, **look},
            text=[f"Class {name}, margin {value:.1f}" for value in margin],
            hoverinfo="text",
            showlegend=False,
        )
        x, y = points[margin.argmax()].clip(0.3 - REACH, REACH - 0.3)
        badge = {"font": {"color": "white", "size": 15}, "bgcolor": colour, "borderpad": 2}
        figure.add_annotation(x=x, y=y, text=f"<b> {name} </b>", showarrow=False, **badge)


def _boundary(figure: go.Figure, plane: Plane, name: str, colour: str, width: float) -> None:
    """Each segment runs a little past its ends, which closes the seams between them."""
    first, last = plane.boundary[:, 0], plane.boundary[:, 1]
    spare = (last - first) / 4
    points = np.stack([first - spare, last + spare, first * np.nan], 1).reshape(-1, 2)
    _path(figure, points, name, mode="lines", line={"color": colour, "width": width})


def _path(figure: go.Figure, points: np.ndarray, name: str, **look: Any) -> None:
    x, y = points.astype(np.float32).T
    figure.add_scatter(x=x, y=y, name=name, hoverinfo="skip", **look)
