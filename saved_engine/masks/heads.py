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

    `bodies[k]` is the network of class k, already cut by `masks[k]`.
    """
    weight, bias = start.weight.copy(), start.bias.copy()
    count = inputs_a_head(passes, len(bodies))
    samples = []
    for index, body in enumerate(bodies):
        entries = pool.entries_for(index, count, rng)
        report = one_of(progress, index, len(bodies))
        features = pool.features(body, entries, report, "Fitting heads", checkpoint.part(index))
        samples.append((entries, features))
    # A loop of its own: NumPy's threads spin after each product, and would slow torch's passes.
    for index, (entries, sampled) in enumerate(samples):
        features = sampled.astype(np.float64)
        read = pool.network.features_kept(masks[index])
        missing = pool.logits[entries, index] - features @ weight[index, read]
        change, bias[index] = ridge(features, missing)
        weight[index, read] += change
    return Heads(weight, bias)


def ridge(features: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the intercept of a ridge regression, by the least leave-one-out error."""
    left, values, right = np.linalg.svd(features - features.mean(0), full_matrices=False)
    centred = (targets - targets.mean(0)).reshape(len(targets), -1)
    along, squares = left.T @ centred, values[:, None] ** 2

    def error(penalty: float) -> float:
        kept = squares / (squares + penalty)
        leverage = left**2 @ kept + 1 / len(features)
        return float(np.sum(((centred - left @ (kept * along)) / (1 - leverage + 1e-9)) ** 2))

    penalty = min(RIDGES * squares.sum() / len(features) + 1e-6, key=error)
    weight = right.T @ (values[:, None] / (squares + penalty) * along)
    weight = weight.reshape(features.shape[1], *targets.shape[1:])
    return weight, (targets - features @ weight).mean(0)
