"""Masks while they are learned: small enough to send often, and drawn without a chart library."""

import html
import math

import numpy as np
from PIL import Image, ImageColor

from saved_engine.data.pictures import png_url
from saved_engine.figures.theme import class_colours

COLUMNS, MOST_CLASSES = 256, 16
OPAQUE = 255


def mask_preview(masks: np.ndarray) -> list[list[int]]:
    """[class, column] how much of each stretch of neighbouring units is kept, from 0 to 255."""
    width = math.ceil(masks.shape[1] / COLUMNS)
    stretches = np.split(masks[:MOST_CLASSES], range(width, masks.shape[1], width), axis=1)
    return (OPAQUE * np.column_stack([part.mean(1) for part in stretches])).astype(int).tolist()


def preview_html(preview: list[list[int]], classes: list[str] | None = None) -> str:
    """A row a class, in its colour. Without `classes`, the rows are not named."""
    kept = np.array(preview, np.uint8)
    colours = class_colours(len(classes or preview))[: len(kept)]
    pixels = np.empty((*kept.shape, 4), np.uint8)
    pixels[..., :3] = np.array([ImageColor.getrgb(colour) for colour in colours])[:, None]
    pixels[..., 3] = kept
    names = "".join(f"<span>{html.escape(name)}</span>" for name in (classes or [])[: len(kept)])
    return (
        f'<div class="preview" style="--rows: {len(kept)}"><div>{names}</div>'
        f'<img alt="The units that each class keeps so far" '
        f'src="{png_url(Image.fromarray(pixels))}"></div>'
    )
