"""Attributions as HTML, for a page or a notebook: coloured words, or colour over an image."""

import numpy as np
from PIL import ImageColor

from saved_engine.data.dataset import Dataset
from saved_engine.figures.theme import ACCENT, SECOND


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
    return one.kind.painted(one, parts, strengths, tints)


def full_colour(*attributions: np.ndarray) -> float:
    """A scale for several pictures. A few extreme pixels must not wash the others out."""
    sizes = np.abs(np.stack(attributions))
    return float(np.quantile(sizes, 0.99 if sizes.ndim == 3 else 1)) if sizes.size else 1.0
