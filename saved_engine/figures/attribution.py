"""Attributions as HTML, for a page or a notebook: coloured words, or colour over an image."""

import html

import numpy as np
from PIL import ImageColor

from saved_engine.data.dataset import Dataset
from saved_engine.data.pictures import data_url
from saved_engine.figures.theme import ACCENT, SECOND

MOST_FEATURES = 40
SIDE = 140


def attribution_html(
    one: Dataset,
    parts: list[str] | None,
    values: np.ndarray,
    scale: float,
    colours: tuple[str, str] = (ACCENT, SECOND),
) -> str:
    """`parts` are the words or the features' names. `scale` is the value of full colour.

    The first of `colours` is for values above zero.
    """
    strengths = np.clip(np.abs(values) / max(scale, 1e-12), 0, 1)
    tints = np.array([ImageColor.getrgb(colour) for colour in colours])[(values < 0).astype(int)]
    if parts is None:
        height, width = values.shape
        grey = np.asarray(one.images[0].convert("L").resize((width, height)))[..., None] / 255
        weights = strengths[..., None] ** 0.75
        pixels = (1 - weights) * (0.1 + 0.4 * grey) + weights * tints / 255
        url = data_url(np.moveaxis(pixels, -1, 0), SIDE)
        return f'<img alt="Attribution to each pixel" src="{url}">'
    shown = list(range(len(parts)))
    if one.kind == "vector":
        shown = np.argsort(-strengths, kind="stable")[:MOST_FEATURES].tolist()
    marks = (
        f'<span title="{values[at]:+.2f}" style="border-radius: 3px; padding: 0 2px; '
        f'background: rgba({", ".join(map(str, tints[at]))}, {0.75 * strengths[at]:.2f})">'
        f"{html.escape(parts[at])}</span>"
        for at in shown
    )
    return f'<div style="line-height: 1.8; overflow-wrap: anywhere">{" ".join(marks)}</div>'


def full_colour(*attributions: np.ndarray) -> float:
    """A scale for several pictures. A few extreme pixels must not wash the others out."""
    sizes = np.abs(np.stack(attributions))
    return float(np.quantile(sizes, 0.99 if sizes.ndim == 3 else 1)) if sizes.size else 1.0
