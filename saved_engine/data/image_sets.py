"""Many images, decoded only when asked for, so that memory does not grow with their number."""

import math
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import overload

import numpy as np
from PIL import Image

from saved_engine.data.images import ImageSpec, prepare, to_image

IN_MEMORY_BYTES = 256 * 1024**2  # larger arrays of pixels live in a temporary file
DECODERS = min(4, os.cpu_count() or 1)  # threads; each may hold a full-size photograph

Loader = Callable[[int], np.ndarray]  # position in the source -> uint8 [channel, height, width]


@dataclass(frozen=True, eq=False, repr=False)
class ImageSet(Sequence[Image.Image]):
    """A lazy sequence of PIL images, over files, an array or a stored table."""

    load: Loader
    positions: np.ndarray  # [image] what to ask `load` for
    shapes: np.ndarray  # [image, 3] channels, height, width
    history: np.ndarray  # [image] str: the resizings since its key was taken, "" for none
    array: np.ndarray | None = None  # all of these images in order, where they lie in one array

    @classmethod
    def lazy(cls, load: Loader, positions: Sequence[int], shapes: np.ndarray) -> "ImageSet":
        """Images as their source holds them."""
        history = np.full(len(positions), "", dtype=object)
        return cls(load, np.array(positions, dtype=np.int64), shapes.reshape(-1, 3), history)

    @classmethod
    def of_array(cls, array: np.ndarray) -> "ImageSet":
        """Wrap uint8 [image, channel, height, width] without copying it."""
        shapes = np.tile(array.shape[1:], (len(array), 1))
        return replace(cls.lazy(array.__getitem__, range(len(array)), shapes), array=array)

    def __len__(self) -> int:
        return len(self.positions)

    @overload
    def __getitem__(self, index: int) -> Image.Image: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray) -> "ImageSet": ...
    def __getitem__(self, index: int | slice | np.ndarray) -> "Image.Image | ImageSet":
        if isinstance(index, slice | np.ndarray):
            parts = self.positions[index], self.shapes[index], self.history[index]
            return ImageSet(self.load, *parts)
        return to_image(self.load(int(self.positions[index])))

    def __add__(self, other: "ImageSet") -> "ImageSet":
        offset = int(self.positions.max(initial=-1)) + 1

        def load(position: int) -> np.ndarray:
            return self.load(position) if position < offset else other.load(position - offset)

        return ImageSet(
            load,
            np.concatenate([self.positions, other.positions + offset]),
            np.concatenate([self.shapes, other.shapes]),
            np.concatenate([self.history, other.history]),
        )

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
        """uint8 [image, channel, height, width]."""
        if self.array is not None and self.array.shape[1:] == spec.shape:
            return self.array
        pixels = allocate((len(self), *spec.shape))

        def fill(indices: np.ndarray) -> None:
            for index in indices.tolist():
                pixels[index] = prepare(self.load(int(self.positions[index])), spec)

        in_source_order = np.argsort(self.positions, kind="stable")  # each block is read once
        if (self.shapes == spec.shape).all():
            fill(in_source_order)
        else:
            with ThreadPoolExecutor(DECODERS) as pool:
                list(pool.map(fill, np.array_split(in_source_order, len(self) // 256 + DECODERS)))
        return pixels


def allocate(shape: tuple[int, ...]) -> np.ndarray:
    """An unset uint8 array; a large one is backed by a file that vanishes with it."""
    if math.prod(shape) <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype=np.uint8)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # a full disk then raises here, not as a crash later
            os.posix_fallocate(file.fileno(), 0, math.prod(shape))
        return np.memmap(file, dtype=np.uint8, mode="w+", shape=shape)
