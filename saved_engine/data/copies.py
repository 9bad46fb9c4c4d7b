"""Which rows are the same input, as far as a model can tell."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from saved_engine.data.dataset import Dataset
from saved_engine.data.images import ImageSpec
from saved_engine.data.keys import plain_words, text_key
from saved_engine.data.near_copies import Links, text_links, vector_links

THUMBNAIL_SIDE = 12
IMAGES_AT_ONCE = 256
LEAST_DISTINCT, DISTINCT_A_CLASS = 20, 3


@dataclass(frozen=True)
class ModelView:
    """What a model sees of an input. The default is a model that has not been chosen yet."""

    image: ImageSpec | None = None
    tokens: Callable[[list[str]], list[tuple[int, ...]]] | None = None


def copy_keys(data: Dataset, view: ModelView) -> np.ndarray:
    """[row] the smallest key among a row and its copies, near copies included."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    keys, first, of_row = np.unique(data.rows["key"], return_index=True, return_inverse=True)
    order = np.argsort(first)  # stored images are quickest to read in their own order
    links = order[_links(data.subset(first[order]), view)]
    graph = coo_array((np.ones(len(links), bool), links.T), shape=(len(keys), len(keys)))
    _, sets = connected_components(graph, directed=False)
    return pd.Series(keys).groupby(sets).transform("min").to_numpy()[of_row]


def plain_keys(data: Dataset) -> np.ndarray:
    """[row] keys that ignore a text's case, accents and punctuation too."""
    if data.kind != "text":
        return data.rows["key"].to_numpy()
    keys = [text_key(" ".join(plain_words(text))) for text in data.rows["text"]]
    return np.array(keys, dtype=np.uint64)


def known_keys(data: Dataset) -> np.ndarray:
    """What is kept of rows that must be recognised later without their content."""
    return np.union1d(data.rows["key"], plain_keys(data))


def is_known(data: Dataset, known: np.ndarray) -> np.ndarray:
    """[row] whether it is among `known_keys`."""
    return np.isin(data.rows["key"], known) | np.isin(plain_keys(data), known)


def _links(data: Dataset, view: ModelView) -> Links:
    if data.kind == "text":
        texts = data.rows["text"].tolist()
        links = text_links([plain_words(text) for text in texts])
        return np.concatenate([links, _equal(view.tokens(texts))]) if view.tokens else links
    if data.kind == "image":
        vectors = _thumbnails(data, view.image or data.native_spec())
        spread = vectors.std(0).mean()
    else:
        vectors = np.asarray(data.items)
        spread = vectors.std(0, dtype=np.float64)
    standardised = (vectors - vectors.mean(0)) / np.where(spread > 0, spread, 1)
    least = max(LEAST_DISTINCT, DISTINCT_A_CLASS * len(data.classes))
    return vector_links(standardised.astype(np.float32), least)


def _equal(items: list[tuple[int, ...]]) -> Links:
    first: dict[tuple[int, ...], int] = {}
    return np.array([(first.setdefault(item, at), at) for at, item in enumerate(items)])


def _thumbnails(data: Dataset, spec: ImageSpec) -> np.ndarray:
    """[image, cell] mean brightness on a coarse grid, which hides compression and resizing."""
    parts = []
    for start in range(0, len(data), IMAGES_AT_ONCE):
        pixels = data.images[start : start + IMAGES_AT_ONCE].pixels(spec)
        for axis in (2, 3):
            side = pixels.shape[axis]
            edges = np.linspace(0, side, min(side, THUMBNAIL_SIDE) + 1).astype(int)
            sums = np.add.reduceat(pixels, edges[:-1], axis, dtype=np.float32)
            pixels = (sums.swapaxes(axis, -1) / np.diff(edges)).swapaxes(axis, -1)
        parts.append(pixels.reshape(len(pixels), -1).astype(np.float32))
    return np.concatenate(parts)
