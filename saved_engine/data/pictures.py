"""Pixels as something a browser can show."""

import base64
import io

import numpy as np
from PIL import Image


def picture(pixels: np.ndarray, side: int = 192) -> Image.Image:
    """[channel, height, width] in [0, 1], scaled so that small images show their true pixels."""
    values = np.moveaxis(np.round(255 * pixels.clip(0, 1)).astype(np.uint8), 0, -1)
    image = Image.fromarray(values[..., 0] if values.shape[-1] == 1 else values)
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BILINEAR)


def data_url(pixels: np.ndarray, side: int = 192) -> str:
    buffer = io.BytesIO()
    picture(pixels, side).save(buffer, format="PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
