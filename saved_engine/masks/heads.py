"""One linear output per component, fitted in closed form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from saved_engine.masks.pool import TrainingPool
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Network
from saved_engine.progress import Progress, one_of
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint

RIDGES = 0.02 * 8.0 ** np.arange(6)  # penalties to choose from, in the features' total variance
STAGE = "Fitting heads"
TURNS, FORGIVEN = 8, 0.9  # the share of a common error that does not count
LEAST_PASSES, MOST_PASSES = 200, 2_000


@dataclass(frozen=True, eq=False)
class Heads:
    weight: np.ndarray  # [class, feature] over the uncut network's features
    bias: np.ndarray  # [class]

    @classmethod
    def of(cls, network: Network) -> "Heads":
        return cls(*(network.tensors[name].cpu().numpy() for name in (HEAD_WEIGHT, HEAD_BIAS)))

    def on(self, network: Network, index: int) -> Network:
        """`network` with the one output of class `index`."""
        parts = (self.weight[index : index + 1], self.bias[index : index + 1])
        return network.with_head(*(torch.tensor(part, device=network.device) for part in parts))


def inputs_a_head(passes: int, classes: int) -> int:
    return min(passes, int(np.clip(passes // classes, LEAST_PASSES, MOST_PASSES)))


def refit_heads(
    pool: TrainingPool,
    bodies: Sequence[Network],
    masks: np.ndarray,
    start: Heads,
    rng: np.random.Generator,
    progress: Progress,
    passes: int,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Heads:
    """Ridge regression onto the reference's logits, pulled towards `start`.

    `bodies[k]` is the network of class k, already cut by `masks[k]`. An error that competing
    classes have in common changes no answer, so the heads take turns to fit all but that.
    """
    count, luck = inputs_a_head(passes, len(bodies)), rng.exponential(size=len(pool.chances))
    entries = np.stack([pool.entries_for(index, count, luck) for index in range(len(bodies))])
    features = [
        pool.features(body, entries[k], one_of(progress, k, len(bodies)), STAGE, checkpoint.part(k))
        for k, body in enumerate(bodies)
    ]
    # Only after all passes: NumPy's threads spin after each product, and would slow torch's.
    reads = [pool.network.features_kept(mask) for mask in masks]
    missing = [
        pool.logits[entries[k], k] - own @ start.weight[k, reads[k]]
        for k, own in enumerate(features)
    ]
    ridges = list(map(Ridge, features, missing))
    sharing, common = np.bincount(entries.ravel())[entries], np.zeros(entries.shape)
    for _ in range(TURNS):
        fits = [ridge.fit(missing[k] - common[k]) for k, ridge in enumerate(ridges)]
        errors = np.stack([missing[k] - features[k] @ w - b for k, (w, b) in enumerate(fits)])
        mean = np.bincount(entries.ravel(), errors.ravel())[entries] / sharing
        common = FORGIVEN * mean * (sharing > 1)
    weight = start.weight.copy()
    for index, (change, _) in enumerate(fits):
        weight[index, reads[index]] += change
    return Heads(weight, np.array([bias for _, bias in fits], np.float32))


class Ridge:
    """Ridge regression on fixed features, with the penalty of least leave-one-out error."""

    def __init__(self, features: np.ndarray, targets: np.ndarray) -> None:
        self.mean = features.mean(0, dtype=np.float64)
        self.left, values, right = np.linalg.svd(features - self.mean, full_matrices=False)
        centred, squares = targets - targets.mean(), values**2

        def error(penalty: float) -> float:
            kept = squares / (squares + penalty)
            leverage = self.left**2 @ kept + 1 / len(features)
            residuals = centred - self.left @ (kept * (centred @ self.left))
            return float(np.sum((residuals / (1 - leverage + 1e-9)) ** 2))

        penalty = min(RIDGES * squares.sum() / len(features) + 1e-6, key=error)
        self.right = right.T * values / (squares + penalty)

    def fit(self, targets: np.ndarray) -> tuple[np.ndarray, float]:
        """The weights and the intercept."""
        weight = self.right @ ((targets - targets.mean()) @ self.left)
        return weight, float(targets.mean() - self.mean @ weight)
