"""Which rows are the same input, as far as a model can tell."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from saved_engine.data.dataset import Dataset
from saved_engine.data.images import ImageSpec


@dataclass(frozen=True)
class ModelView:
    """What a model sees of an input. The default is a model that has not been chosen yet."""

    image: ImageSpec | None = None
    tokens: Callable[[list[str]], list[tuple[int, ...]]] | None = None


def copy_keys(data: Dataset, view: ModelView) -> np.ndarray:
    """[row] the smallest key among a row and its copies, near copies included."""
    keys, first, of_row = np.unique(data.rows["key"], return_index=True, return_inverse=True)
    order = np.argsort(first)  # stored images are quickest to read in their own order
    distinct = data if len(keys) == len(data) else data.subset(first[order])
    links = order[data.kind.copies(distinct, view)]
    graph = scipy.sparse.coo_array(
        (np.ones(len(links), bool), links.T), shape=(len(keys), len(keys))
    )
    _, sets = scipy.sparse.csgraph.connected_components(graph, directed=False)
    return pd.Series(keys).groupby(sets).transform("min").to_numpy()[of_row]


def known_keys(data: Dataset) -> np.ndarray:
    """What is kept of rows that must be recognised later without their content."""
    return np.union1d(data.rows["key"], data.kind.plain_keys(data))


def is_known(data: Dataset, known: np.ndarray) -> np.ndarray:
    """[row] whether it is among `known_keys`."""
    return np.isin(data.rows["key"], known) | np.isin(data.kind.plain_keys(data), known)
