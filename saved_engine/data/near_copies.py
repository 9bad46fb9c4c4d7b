"""Finding rows that are copies of one another in all but detail, in about linear time."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy

Links = np.ndarray  # [link, 2] the positions of two rows that are near copies

LEAST_JACCARD = 0.8  # of two texts' sets of word pairs
BANDS, BAND_WIDTH = 16, 4  # MinHash then finds 99.98% of the pairs at that limit

LEAST_DISTINCT, DISTINCT_A_CLASS = 20, 3
LARGEST_RADIUS = 0.05  # a root mean square, in standard deviations
SPACING_OVER_RADIUS = 8
PROJECTED_WIDTH = 12  # a k-d tree is quick in so few dimensions
SPACING_SAMPLE = 200


def text_links(texts: Sequence[list[str]]) -> Links:
    """Texts, as lists of words, that share nearly all their pairs of neighbouring words."""
    shingles, starts = _shingles(texts)
    rng = np.random.default_rng(0)
    factors = rng.integers(2**63, size=BANDS * BAND_WIDTH, dtype=np.uint64) * np.uint64(2) + 1
    signatures = np.column_stack([np.minimum.reduceat(shingles * one, starts) for one in factors])
    candidates = []
    for band in np.split(signatures, BANDS, axis=1):
        _, first, bucket = np.unique(band.sum(1), return_index=True, return_inverse=True)
        pairs = np.column_stack([first[bucket], np.arange(len(texts))])
        candidates.append(pairs[pairs[:, 0] != pairs[:, 1]])
    pairs, sets = np.unique(np.concatenate(candidates), axis=0), np.split(shingles, starts[1:])

    def alike(first: int, second: int) -> bool:
        a, b = set(sets[first].tolist()), set(sets[second].tolist())
        return len(a & b) >= LEAST_JACCARD * len(a | b)

    return pairs[[alike(*pair) for pair in pairs.tolist()]]


def _shingles(texts: Sequence[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    """A hash for each pair of neighbouring words, and where each text's begin."""
    pairs = [list(map(" ".join, pairwise(words))) or words for words in texts]
    flat = np.array([pair for own in pairs for pair in own], dtype=object)
    return pd.util.hash_array(flat), np.cumsum([0, *map(len, pairs[:-1])])


def vector_links(vectors: np.ndarray, spread: np.ndarray, classes: int) -> Links:
    """Vectors [row, feature] in clumps that lie far apart for their size, in units of `spread`.

    Independent rows come close too when they have few dimensions. So the radius shrinks until it
    is small beside the spacing of the clumps. A few clumps may just be the classes.
    """
    vectors = (vectors - vectors.mean(0)).astype(np.float32, copy=False)
    vectors /= np.where(spread > 0, spread, 1) * np.sqrt(vectors.shape[1])
    least_distinct = max(LEAST_DISTINCT, DISTINCT_A_CLASS * classes)
    radius, clumps = LARGEST_RADIUS, _Clumps(vectors)
    while True:
        links, leaders = clumps.within(radius)
        if not len(links):
            return links
        if len(leaders) >= least_distinct and _spacing(vectors[leaders]) >= (
            SPACING_OVER_RADIUS * radius
        ):
            return links
        if radius < np.finfo(np.float32).eps:
            return links[:0]
        radius /= 2


class _Clumps:
    def __init__(self, vectors: np.ndarray) -> None:
        self.vectors, self.projected, self.stretch = vectors, vectors, 1.0
        if (width := vectors.shape[1]) > PROJECTED_WIDTH:
            directions = np.random.default_rng(0).normal(size=(width, PROJECTED_WIDTH))
            self.projected = vectors @ (directions / np.sqrt(PROJECTED_WIDTH)).astype(np.float32)
            self.stretch = 1.5  # of pairs at the radius itself, under 1% are stretched further
        self.tree = scipy.spatial.KDTree(self.projected)
        reach = self.stretch * LARGEST_RADIUS
        self.nearest = self.tree.query(self.projected, k=2, distance_upper_bound=reach)[0][:, 1]

    def within(self, radius: float) -> tuple[Links, np.ndarray]:
        """Each row that is in no clump yet leads one, of all the rows within `radius` of it."""
        reach, led = self.stretch * radius, np.zeros(len(self.vectors), bool)
        links = [np.empty((0, 2), int)]
        for leader in np.flatnonzero(self.nearest <= reach).tolist():
            if led[leader]:
                continue
            near = np.array(self.tree.query_ball_point(self.projected[leader], reach))
            apart = np.linalg.norm(self.vectors[near] - self.vectors[leader], axis=1)
            near = near[(apart <= radius) & (near != leader)]
            led[near] = True
            links.append(np.column_stack([np.full(len(near), leader), near]))
        return np.concatenate(links), np.flatnonzero(~led)


def _spacing(vectors: np.ndarray) -> float:
    """The median distance from a vector to the nearest other one."""
    sample = np.random.default_rng(0).permutation(vectors)[:SPACING_SAMPLE]
    nearest = [
        np.partition(scipy.spatial.distance.cdist(part, vectors), 1)[:, 1]
        for part in np.array_split(sample, 10)
    ]
    return float(np.median(np.concatenate(nearest)))
