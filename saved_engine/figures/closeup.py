"""The way across the boundary from one input, and a plane through it."""

from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go
import scipy

from saved_engine.figures.theme import MUTED, class_colours, label, styled

if TYPE_CHECKING:
    from saved_engine.explaining.closeup import CloseUp

SMOOTH_SIDE = 121
MODELS = {"reference": "solid", "components": "dash"}


def path_scores(view: "CloseUp", classes: list[str]) -> go.Figure:
    figure, colours = go.Figure(), class_colours(len(classes))
    for index in (int(view.path_logits[0].argmax()), view.rivals[0]):
        for (model, dash), values in zip(
            MODELS.items(), (view.path_logits, view.path_scores), strict=True
        ):
            name = f"{label(classes[index], 16)}, {model}"
            line = {"color": colours[index], "dash": dash}
            figure.add_scatter(x=view.stops, y=values[:, index], name=name, line=line)
    figure.add_vline(1, line={"color": MUTED, "width": 1})
    return styled(figure, x="Along the path (0: the input, 1: the boundary)", y="Score", height=400)


def plane(view: "CloseUp", classes: list[str]) -> go.Figure:
    """The reference's regions in colour, with both decision boundaries."""
    factor, colours = SMOOTH_SIDE / len(view.axis), class_colours(len(classes))
    logits, scores = (
        scipy.ndimage.zoom(z, (factor, factor, 1), order=1)
        for z in (view.plane_logits, view.plane_scores)
    )
    axis = np.linspace(view.axis[0], view.axis[-1], len(logits))
    grid = {"x": axis, "y": axis, "showscale": False, "hoverinfo": "skip"}
    palette = [[at / (len(colours) - 1), colour] for at, colour in enumerate(colours)]
    regions = go.Heatmap(
        z=logits.argmax(-1), zmin=0, zmax=len(colours) - 1, colorscale=palette, **grid
    )
    figure = go.Figure(regions.update(opacity=0.35))
    for (model, dash), values in zip(MODELS.items(), (logits, scores), strict=True):
        winners = np.unique(values.argmax(-1))
        for at, index in enumerate(winners[:-1]):  # each border once
            lead = values[..., index] - np.delete(values, index, -1).max(-1)
            drawn = np.isin(np.argsort(values, -1)[..., -2:], winners[:at]).any(-1)
            figure.add_contour(
                z=np.where(drawn, np.nan, lead).astype(np.float32),
                contours={"start": 0, "end": 0, "size": 1, "coloring": "none"},
                line={"color": MUTED, "width": 2.5, "dash": dash},
                name=model,
                showlegend=at == 0,
                **grid,
            )
    for index in np.unique(logits.argmax(-1)):
        rows, columns = np.nonzero(logits.argmax(-1) == index)
        x, y = np.median(axis[columns]), np.median(axis[rows])
        figure.add_annotation(x=x, y=y, text=label(classes[index], 18), showarrow=False, yshift=-18)
    own = colours[int(view.path_logits[0].argmax())]
    dot = {"size": 13, "color": own, "line": {"color": "white", "width": 2}}
    figure.add_scatter(x=[0], y=[0], mode="markers", marker=dot, name="the input")
    x, y = (
        "A random direction" if r is None else f"Towards {label(classes[r], 22)}"
        for r in view.rivals
    )
    return styled(figure, x=x, y=y, height=400)


def amplified_difference(view: "CloseUp") -> np.ndarray:
    """Boundary image minus source, stretched to fill [0, 1] about mid-grey."""
    difference = view.crossing - view.path[0]
    return 0.5 + difference / (2 * max(1e-12, np.abs(difference).max()))
