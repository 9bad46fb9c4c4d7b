"""Numeric arrays, in whichever layout they come, as pixels, signals or vectors."""

import numpy as np

from saved_engine.data.image_sets import allocate
from saved_engine.data.images import as_bytes, fits_bytes
from saved_engine.errors import InputError

_BLOCK_VALUES = 2**23  # converted at a time, to bound the float copies
MOST_ASPECT, LEAST_SIDE = 4, 16  # of grey images; a longer and thinner array is a signal
SAY_WHICH = "name the array `images` or `signals`, or pass signals= to Dataset.from_arrays"


def are_signals(array: np.ndarray) -> bool:
    """Whether [N, A, B] holds signals, and not grey images."""
    short, long = sorted(array.shape[1:])
    if long <= MOST_ASPECT * short or (short >= LEAST_SIDE and array.dtype == np.uint8):
        return False
    if short >= LEAST_SIDE and _white_level(array):
        raise InputError(f"The shape {array.shape} fits grey images and signals: {SAY_WHICH}.")
    return True


def as_finite(array: np.ndarray) -> np.ndarray:
    """As float32."""
    with np.errstate(over="ignore"):
        values = np.array(array, dtype=np.float32, order="C")
    if len(broken := np.flatnonzero(~np.isfinite(values).all(tuple(range(1, values.ndim))))):
        raise InputError(
            f"{len(broken):,} inputs hold NaN or infinity, first the one at index {broken[0]}. "
            "Remove them or fill in the values."
        )
    return values


def as_pixels(array: np.ndarray) -> np.ndarray:
    """NHW, NHWC or NCHW images as [image, 1 or 3, height, width], as `to_pixels` has them."""
    array = _channels_first(array)
    if not (white := _white_level(array)):
        raise InputError(
            f"The pixel values run from {array.min():g} to {array.max():g}. Give whole numbers "
            "from 0 to 255, or floats from 0 to 1, before any normalisation: the model applies its "
            f"own. If these are signals, {SAY_WHICH}."
        )
    if (array[:, 3:] != white).any():
        raise InputError(
            "The images have four channels, and SAVED reads one or three. If the fourth is alpha, "
            "give them as PNG files. If it is depth or infrared, such models are not supported."
        )
    array = array[:, :3]
    blocks = np.array_split(array, 1 + array.size // _BLOCK_VALUES)
    is_deep = white != 255 and not all(fits_bytes(block / white) for block in blocks)
    pixels = allocate(array.shape, np.float32 if is_deep else np.uint8)
    for block, own in zip(blocks, np.array_split(pixels, len(blocks)), strict=True):
        shares = block if white == 255 else (block.astype(np.float32) / white).clip(0, 1)
        own[:] = shares if is_deep or white == 255 else as_bytes(shares)
    return pixels


def _channels_first(array: np.ndarray) -> np.ndarray:
    if array.ndim == 3:
        return array[:, None]
    for channels in ((1, 3), (4,)) if array.ndim == 4 else ():
        if array.shape[3] in channels:
            return array.transpose(0, 3, 1, 2)
        if array.shape[1] in channels:
            return array
    raise InputError(
        f"An array of shape {array.shape} holds neither vectors [N, F], signals [N, C, T] nor "
        "images [N, H, W], [N, H, W, C] or [N, C, H, W] with 1 or 3 channels."
    )


def _white_level(array: np.ndarray) -> int | None:
    """None if these are no pixels."""
    if array.dtype == np.uint8 or not len(array):
        return 255
    low, high = float(array.min()), float(array.max())
    if array.dtype == np.uint16 and high > 255:
        return 65535
    if array.dtype.kind in "bf" and low >= -1e-3 and high <= 1.001:
        return 1
    are_integers = array.dtype.kind != "f" or bool((array[:64] == array[:64].round()).all())
    return 255 if are_integers and low >= 0 and high <= 255 else None  # bytes, cast to a wider type
