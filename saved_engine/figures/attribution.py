"""Attributions as pictures: coloured words, colour over an image, or a patch cut out of it."""

import numpy as np
import scipy
from PIL import ImageColor

from saved_engine.data.dataset import Dataset
from saved_engine.data.images import to_pixels
from saved_engine.data.pictures import data_url
from saved_engine.figures.theme import ACCENT, SECOND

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


def patch(one: Dataset, values: np.ndarray) -> str:
    """The address of the image's part where `values` are largest. What does not count is dim."""
    weights, pixels = _smooth(np.abs(values)), to_pixels(one.images[0]) / 255
    side = min(*values.shape, max(LEAST_PATCH, round(PATCH_SHARE * min(values.shape))))
    peak = np.array(np.unravel_index(weights.argmax(), weights.shape))
    top, left = np.clip(peak - side // 2, 0, np.array(weights.shape) - side)
    lit = pixels * np.clip(1.5 * weights / max(weights.max(), 1e-12), 0.4, 1)
    return data_url(lit[:, top : top + side, left : left + side], 112)


def _smooth(values: np.ndarray) -> np.ndarray:
    return scipy.ndimage.gaussian_filter(values, BLUR * min(values.shape))
