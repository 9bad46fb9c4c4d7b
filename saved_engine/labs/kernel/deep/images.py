"""Inputs that show an item: one Fashion-MNIST image per component, each in its own channel."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from saved_engine.data import read_data
from saved_engine.labs.kernel.tasks import Floats, Ints

SIDE = 14
PIXEL_SCALE = 0.35  # about the standard deviation of a pixel
TRAINING_SHARE = 0.75

# Fashion-MNIST's class numbers, the most distinct first. A task takes as few as it needs,
# because a shirt misread as a coat says nothing about composition. Shirt (6) is never needed.
DISTINCT_CLASSES = (1, 8, 7, 0, 9, 4, 5, 3, 2, 6)


@dataclass(frozen=True, eq=False)
class ImagePool:
    """Images to draw from."""

    pixels: NDArray[np.float32]  # [image, SIDE, SIDE]
    classes: Ints  # [image] Fashion-MNIST's class number


@dataclass(frozen=True, eq=False)
class ComposedInputs:
    """Composed images and where they came from."""

    pixels: NDArray[np.float32]  # [input, component, SIDE, width]
    item: Ints  # [input] row of the task's items
    sources: Ints  # [input, component] index into the pool


def fashion_images(first: int | None = None) -> tuple[NDArray[np.uint8], Ints]:
    """The shipped Fashion-MNIST pictures [image, 28, 28] and their class numbers."""
    data = read_data("example:fashion")
    data = data if first is None else data.subset(range(first))
    return data.pixels(data.native_spec())[:, 0], data.label_indices(data.classes)


def small_images(first: int | None = None) -> ImagePool:
    """The same pictures, averaged down to half their side."""
    images, classes = fashion_images(first)
    small = images.reshape(-1, SIDE, 2, SIDE, 2).mean(axis=(2, 4), dtype=np.float32)
    return ImagePool(small / (255 * PIXEL_SCALE), classes)


@cache
def fashion_pools() -> tuple[ImagePool, ImagePool]:
    """Disjoint training and test pools of clear images.

    The theory takes for granted that each component is recognised, as MNIST digits are. Clothes
    are often ambiguous at this size, so a pool keeps the clearer half of each class, as ranked by
    a linear classifier that has seen the training pool only.
    """
    pool = small_images()
    small, classes = pool.pixels, pool.classes
    cut = int(TRAINING_SHARE * len(small))
    design = np.column_stack([small.reshape(len(small), -1), np.ones(len(small))])
    own = classes[:, None] == np.unique(classes)
    scores = design @ np.linalg.lstsq(design[:cut], own[:cut].astype(float))[0]
    clarity = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
    training = _clearer_half(small[:cut], classes[:cut], clarity[:cut])
    return training, _clearer_half(small[cut:], classes[cut:], clarity[cut:])


def _clearer_half(pixels: NDArray[np.float32], classes: Ints, clarity: Floats) -> ImagePool:
    medians = np.array([np.median(clarity[classes == c]) for c in range(classes.max() + 1)])
    keep = clarity >= medians[classes]
    return ImagePool(pixels[keep], classes[keep])


def assign_classes(items: Ints, rng: np.random.Generator) -> Ints:
    """Give each value an image class, by a permutation per component: [item, component]."""
    sizes = items.max(axis=0) + 1
    classes = DISTINCT_CLASSES[: sizes.max()]
    return np.stack([rng.permutation(classes)[column] for column in items.T], axis=1)


def compose(
    pool: ImagePool, classes: Ints, item: Ints, distance: int, rng: np.random.Generator
) -> ComposedInputs:
    """One input per entry of `item`, component c shifted right by c × `distance` pixels.

    Within a component no image comes back before its whole class has been used.
    """
    wanted = classes[item]
    n_components = wanted.shape[1]
    sources = np.empty_like(wanted)
    width = SIDE + (n_components - 1) * distance
    pixels = np.zeros((len(item), n_components, SIDE, width), dtype=np.float32)
    for c in range(n_components):
        for image_class in np.unique(wanted[:, c]):
            rows = rng.permutation(np.flatnonzero(wanted[:, c] == image_class))
            shuffled = rng.permutation(np.flatnonzero(pool.classes == image_class))
            sources[rows, c] = np.resize(shuffled, len(rows))
        pixels[:, c, :, c * distance : c * distance + SIDE] = pool.pixels[sources[:, c]]
    return ComposedInputs(pixels, item, sources)
