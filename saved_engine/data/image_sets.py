"""Many images, decoded only when asked for, so that memory does not grow with their number."""

import math
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from saved_engine.data.images import ImageSpec, as_shares, prepare, to_image

IN_MEMORY_BYTES = 256 * 1024**2  # larger arrays of pixels live in a temporary file
DECODERS = min(4, os.cpu_count() or 1)  # threads; each may hold a full-size photograph

Loader = Callable[[int], np.ndarray]  # position in the source -> as `to_pixels` gives it


@dataclass(frozen=True, eq=False, repr=False)
class ImageSet(Sequence[Image.Image]):
    """A lazy sequence of PIL images, over files, an array or a stored table."""

    load: Loader
    positions: np.ndarray  # [image] what to ask `load` for
    shapes: np.ndarray  # [image, 3] channels, height, width; 0 until `decoded` has seen them
    history: np.ndarray  # [image] str: the resizings since its key was taken, "" for none
    is_deep: bool = False  # some have more than 8 bits, so `pixels` gives floats
    array: np.ndarray | None = None  # all of these images in order, where they lie in one array

    @classmethod
    def lazy(
        cls, load: Loader, positions: Sequence[int], shapes: Any, is_deep: bool = False
    ) -> "ImageSet":
        """Images as their source holds them."""
        history = np.full(len(positions), "", dtype=object)
        shapes = np.array(shapes, np.int64).reshape(-1, 3)
        return cls(load, np.array(positions, np.int64), shapes, history, is_deep)

    @classmethod
    def of_array(cls, pixels: np.ndarray | list[np.ndarray]) -> "ImageSet":
        """Wrap [image, channel, height, width] without copying it."""
        shapes, is_deep = [one.shape for one in pixels], any(x.dtype != np.uint8 for x in pixels)
        images = cls.lazy(pixels.__getitem__, range(len(pixels)), shapes, is_deep)
        return replace(images, array=pixels) if isinstance(pixels, np.ndarray) else images

    def own_spec(self, largest: float, side: int) -> ImageSpec:
        """Their shape, if they share one that is not too large; else a square of that `side`."""
        channels, *size = self.shapes.max(axis=0).tolist()
        is_shared = (self.shapes[:, 1:] == size).all() and max(size) <= largest
        return ImageSpec(channels, *(size if is_shared else (side, side)))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: int | slice | np.ndarray) -> Any:
        """One PIL image, or an `ImageSet` of several."""
        if isinstance(index, slice | np.ndarray):
            parts = self.positions[index], self.shapes[index], self.history[index]
            return ImageSet(self.load, *parts, self.is_deep)
        return to_image(self.load(int(self.positions[index])))

    def __add__(self, other: "ImageSet") -> "ImageSet":
        offset = int(self.positions.max(initial=-1)) + 1

        def load(position: int) -> np.ndarray:
            return self.load(position) if position < offset else other.load(position - offset)

        positions = np.r_[self.positions, other.positions + offset]
        shapes, history = np.r_[self.shapes, other.shapes], np.r_[self.history, other.history]
        return ImageSet(load, positions, shapes, history, self.is_deep or other.is_deep)

    def history_at(self, spec: ImageSpec) -> np.ndarray:
        """`history` after `pixels(spec)`. With the keys, it determines those pixels."""
        crop = None if spec.crop is None else float(spec.crop)
        size = f"{spec.height}x{spec.width} {crop} {spec.interpolation}{' squash' * spec.squash};"
        size += "rounded down;" * spec.round_down
        history = self.history.copy()
        history[self.shapes[:, 0] > spec.channels] += "grey;"
        history[(self.shapes[:, 1:] != spec.shape[1:]).any(axis=1)] += size
        return history

    def pixels(self, spec: ImageSpec) -> np.ndarray:
        """[image, channel, height, width]"""
        if self.array is not None and self.array.shape[1:] == spec.shape:
            return self.array
        pixels = allocate((len(self), *spec.shape), np.float32 if self.is_deep else np.uint8)

        def fill(indices: np.ndarray) -> None:
            for index in indices.tolist():
                one = prepare(self.load(int(self.positions[index])), spec)
                pixels[index] = as_shares(one) if self.is_deep else one

        in_source_order = np.argsort(self.positions, kind="stable")  # each block is read once
        with ThreadPoolExecutor(1 if (self.shapes == spec.shape).all() else DECODERS) as pool:
            list(pool.map(fill, np.array_split(in_source_order, len(self) // 256 + DECODERS)))
        return pixels


def allocate(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An unset array; a large one is backed by a file that vanishes with it."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # a full disk then raises here, not as a crash later
            os.posix_fallocate(file.fileno(), 0, size)
        return np.memmap(file, dtype, mode="w+", shape=shape)
