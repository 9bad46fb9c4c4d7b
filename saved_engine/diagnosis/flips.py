"""Where the components disagree with the reference, from the run's stored evidence."""

from dataclasses import dataclass

import numpy as np

from saved_engine.analysis.samples import between
from saved_engine.bounds import Rate
from saved_engine.masks.overlap import worst_pair
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.run import StoredRun

BANDS = 5
RISK = 0.05  # of calling any pair clear by chance


@dataclass(frozen=True)
class Pair:
    classes: tuple[int, int]  # the lower index first
    flips: int  # inputs that go from one of the two to the other
    contested: int  # inputs that flip between them, or on which they are the reference's top two
    expected: float  # flips, if they fell on the pairs as often as those compete
    clear: bool  # whether it has more than chance explains, among so many pairs


@dataclass(frozen=True)
class Band:
    low: float
    high: float
    flips: int
    samples: int


def flip_counts(evidence: Evidence) -> np.ndarray:
    """[reference's class, components' class], zero on the diagonal."""
    return _tally(evidence.rivals[evidence.differs], evidence)


def worst_pairs(evidence: Evidence) -> list[Pair]:
    """Every pair with a flip; first, those furthest over their base rate."""
    flipped = evidence[evidence.differs]
    flips, rivals = flip_counts(evidence), _tally(evidence.rivals, evidence)
    flips, rivals = np.triu(flips + flips.T), rivals + rivals.T
    places, total = np.argwhere(flips).tolist(), int(flips.sum())
    candidates = np.count_nonzero(np.triu(rivals))
    pairs = []
    for first, second in places:
        count, contested = int(flips[first, second]), int(rivals[first, second])
        base_rate = contested / len(evidence)
        own = between(flipped, (first, second))
        clear = Rate.of(own, flipped.groups).bounds(RISK / candidates)[0] > base_rate
        pairs.append(Pair((first, second), count, contested, total * base_rate, clear))
    return sorted(pairs, key=lambda pair: (pair.expected - pair.flips) / (pair.expected + 1) ** 0.5)


def pairs_to_inspect(run: StoredRun) -> dict[tuple[int, int], int]:
    """Pair → flips, worst first. The pair that overlaps most is there even without a flip."""
    pairs = {pair.classes: pair.flips for pair in worst_pairs(run.judged)}
    pairs.setdefault(worst_pair(run.overlaps), 0)
    return pairs


def margin_bands(evidence: Evidence) -> list[Band]:
    """Equally many inputs to a band, lowest margins first."""
    parts = np.array_split(np.argsort(evidence.margins, kind="stable"), BANDS)
    return [
        Band(float(band.margins[0]), float(band.margins[-1]), int(band.differs.sum()), len(band))
        for band in (evidence[at] for at in parts if len(at))
    ]


def _tally(pairs: np.ndarray, evidence: Evidence) -> np.ndarray:
    classes = evidence.logits.shape[1]
    return np.bincount(pairs @ [classes, 1], minlength=classes**2).reshape(classes, classes)
