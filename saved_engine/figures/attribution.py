"""Attributions as pictures: coloured words, colour over an image, or a patch cut out of it."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import scipy
from PIL import ImageColor
from plotly.subplots import make_subplots

from saved_engine.data.dataset import Dataset
from saved_engine.data.images import to_pixels
from saved_engine.data.pictures import data_url
from saved_engine.figures.theme import ACCENT, SECOND, captioned, faded, label, name_axis, styled

UNDER = {"showarrow": False, "xanchor": "left", "yanchor": "top", "align": "left", "yshift": -6}
TINTS = np.array([ImageColor.getrgb(colour) for colour in (ACCENT, SECOND)])
BLUR = 0.05  # of an image's side
PATCH_SHARE, LEAST_PATCH = 0.45, 32  # of its side, and in pixels


def attribution_html(
    one: Dataset, parts: list[str] | None, values: np.ndarray, scale: float | None = None
) -> str:
    """Blue above zero, and orange below. `scale` has full colour; by default, the largest."""
    values = _smooth(values) if one.kind.has_pixels else values
    scale = np.abs(values).max(initial=0) if scale is None else scale
    strengths = np.clip(np.abs(values) / max(scale, 1e-12), 0, 1)
    return one.kind.painted(one, parts, strengths, TINTS[(values < 0).astype(int)])


@captioned("What speaks for each class", "Blue speaks for the reference's class, orange against.")
def side_by_side(pictures: dict[str, str], note: str) -> go.Figure:
    """Of title → HTML with a picture in it, as `attribution_html` makes for drawn inputs."""
    figure = make_subplots(1, len(pictures), subplot_titles=[*pictures], horizontal_spacing=0.015)
    place = {"xref": "x domain", "yref": "y domain", "x": 0.5, "y": 1, "xanchor": "center"}
    for column, html in enumerate(pictures.values(), 1):
        figure.add_scatter(row=1, col=column)
        figure.add_layout_image(source=_address(html), sizex=1, sizey=1, **place, row=1, col=column)
    figure.add_annotation(text=note, x=0, y=0, xref="paper", yref="paper", **UNDER)
    figure.update_xaxes(visible=False).update_yaxes(visible=False)
    return styled(figure, height=350, margin_b=70, dragmode=False, plot_bgcolor=faded(ACCENT, 0))


@captioned("What speaks for each class", "The parts that count most, in the input's order.")
def bars(table: pd.DataFrame, first: str, second: str) -> go.Figure:
    """`table` has a row for each word or column, and a column for each model."""
    figure = go.Figure([go.Bar(y=table[name].to_numpy(), name=name) for name in table])
    figure.update_xaxes(**name_axis(list(table.index)))
    x = f"Above zero speaks for {label(first)}, and below for {label(second)}"
    return styled(figure, x=x, y="Adds to the lead", height=420)


def patch(one: Dataset, values: np.ndarray) -> str:
    """The address of an image's part where `values` are largest, or of a whole signal."""
    if not one.kind.has_pixels:
        return _address(attribution_html(one, None, values))
    weights, pixels = _smooth(np.abs(values)), to_pixels(one.images[0]) / 255
    side = min(*values.shape, max(LEAST_PATCH, round(PATCH_SHARE * min(values.shape))))
    peak = np.array(np.unravel_index(weights.argmax(), weights.shape))
    top, left = np.clip(peak - side // 2, 0, np.array(weights.shape) - side)
    lit = pixels * np.clip(1.5 * weights / max(weights.max(), 1e-12), 0.55, 1)
    return data_url(lit[:, top : top + side, left : left + side], 112)


def _address(html: str) -> str:
    return html.split('src="')[1].split('"')[0]


def _smooth(values: np.ndarray) -> np.ndarray:
    return scipy.ndimage.gaussian_filter(values, BLUR * min(values.shape))
