"""Numeric arrays, in whichever layout they come, as pixels or as vectors."""

import numpy as np

from saved_engine.data.image_sets import allocate
from saved_engine.errors import InputError

_BLOCK_VALUES = 2**23  # converted at a time, to bound the float copies


def as_vectors(array: np.ndarray) -> np.ndarray:
    """Finite float32 [row, feature]."""
    _check_numeric(array)
    with np.errstate(over="ignore"):
        vectors = np.array(array, dtype=np.float32, order="C")
    broken = np.flatnonzero(~np.isfinite(vectors).all(axis=1))
    if len(broken):
        raise InputError(
            f"{len(broken):,} vectors hold NaN or infinity, first the one at index {broken[0]}. "
            "Remove them or fill in the values."
        )
    return vectors


def as_pixels(array: np.ndarray) -> np.ndarray:
    """NHW, NHWC or NCHW images as uint8 [image, 1 or 3, height, width]."""
    _check_numeric(array)
    array = _channels_first(array)
    white = _white_level(array)
    count, channels, height, width = array.shape
    pixels = allocate((count, min(channels, 3), height, width))
    step = max(1, _BLOCK_VALUES // (channels * height * width))
    for start in range(0, count, step):
        pixels[start : start + step] = _to_bytes(array[start : start + step], white)
    return pixels


def _check_numeric(array: np.ndarray) -> None:
    if array.dtype.kind not in "buif" or 0 in array.shape[1:]:
        raise InputError(f"Expected an array of numbers; got {array.dtype} of shape {array.shape}.")


def _channels_first(array: np.ndarray) -> np.ndarray:
    if array.ndim == 3:
        return array[:, None]
    if array.ndim == 4:
        for channels in ((1, 3), (4,)):
            if array.shape[3] in channels:
                return array.transpose(0, 3, 1, 2)
            if array.shape[1] in channels:
                return array
    raise InputError(
        f"An array of shape {array.shape} holds neither vectors [N, F] nor images "
        "[N, H, W], [N, H, W, C] or [N, C, H, W] with 1, 3 or 4 channels."
    )


def _white_level(array: np.ndarray) -> int:
    if array.dtype == np.uint8 or not len(array):
        return 255
    low, high = float(array.min()), float(array.max())
    if array.dtype == np.uint16 and high > 255:
        return 65535
    if array.dtype.kind in "bf" and low >= -1e-3 and high <= 1.001:
        return 1
    are_integers = array.dtype.kind != "f" or bool((array[:64] == array[:64].round()).all())
    if are_integers and low >= 0 and high <= 255:  # bytes that were cast to a wider type
        return 255
    raise InputError(
        f"The pixel values run from {low:g} to {high:g}. Give whole numbers from 0 to 255, or "
        "floats from 0 to 1, before any normalisation: the model applies its own."
    )


def _to_bytes(block: np.ndarray, white: int) -> np.ndarray:
    if block.dtype == np.uint8 and block.shape[1] < 4:
        return block
    scaled = block.astype(np.float32) * (255 / white)
    if block.shape[1] == 4:
        scaled = 255 - (255 - scaled[:, :3]) * scaled[:, 3:] / 255
    return scaled.round().astype(np.uint8)
