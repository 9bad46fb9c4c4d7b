"""Pixels and signals as something a browser can show."""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw

LINE, SMOOTHING = "#808a99", 2  # a grey that shows on light and on dark


def picture(pixels: np.ndarray, side: int = 192) -> Image.Image:
    """[channel, height, width] in [0, 1], scaled so that small images show their true pixels."""
    values = np.moveaxis(np.round(255 * pixels.clip(0, 1)).astype(np.uint8), 0, -1)
    image = Image.fromarray(values[..., 0] if values.shape[-1] == 1 else values)
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BILINEAR)


def data_url(pixels: np.ndarray, side: int = 192) -> str:
    return png_url(picture(pixels, side))


def plot_url(signal: np.ndarray, width: int, height: int, colours: np.ndarray | None = None) -> str:
    """[channel, step] as lines, one above another. `colours` [channel, step, RGBA] lie behind."""
    size = (SMOOTHING * width, SMOOTHING * height)
    behind = np.zeros((1, 1, 4)) if colours is None else colours
    image = Image.fromarray(behind.astype(np.uint8)).resize(size, Image.Resampling.BOX)
    across = (np.arange(signal.shape[1]) + 0.5) * size[0] / signal.shape[1]
    for at, values in enumerate(signal):
        share = (values.max() - values) / np.ptp(values) if np.ptp(values) else 0 * values + 0.5
        down = (at + 0.1 + 0.8 * share) * size[1] / len(signal)
        points = np.column_stack([across, down]).ravel().tolist()
        ImageDraw.Draw(image).line(points, LINE, SMOOTHING * (1 + width // 250))
    return png_url(image.reduce(SMOOTHING))


def png_url(image: Image.Image) -> str:
    image.save(buffer := io.BytesIO(), format="PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
