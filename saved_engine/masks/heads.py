"""One linear output per component, fitted in closed form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from saved_engine.masks.pool import TrainingPool
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Network
from saved_engine.progress import Progress, one_of
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint

RIDGE = 0.02  # of the features' mean variance, per feature and input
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
    """The weights and the intercept of a ridge regression."""
    centred = features - features.mean(0)
    gram = centred.T @ centred
    penalty = RIDGE * np.trace(gram) / len(features) + 1e-6
    weight = np.linalg.solve(gram + penalty * np.eye(len(gram)), centred.T @ targets)
    return weight, (targets - features @ weight).mean(0)
