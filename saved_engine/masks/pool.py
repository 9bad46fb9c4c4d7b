"""What masks and heads learn from: fit inputs, and the boundary points made from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saved_engine.boundary.points import Points
from saved_engine.boundary.search import displace
from saved_engine.contract import boundary_set, margins
from saved_engine.devices import abilities
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import Batch, Network
from saved_engine.progress import Progress, silent
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint
from saved_engine.training.loop import batches_of_like_length

GENERATED_SHARE = 1 / 3
LOW_MARGIN_SHARE = 1 / 2  # of the rest
CLASSES_A_STEP = 3
OTHER_CLASSES = 0.3  # how much an entry counts for all classes but its top two, together
HOST_ACTIVATION_BYTES = 3 << 30
PLANNED_INPUTS = 1 << 15


def fitting_batch(inputs: Inputs, rows: np.ndarray, batch: int) -> tuple[int, int]:
    """The batch size to learn with, and the bytes of its activations.

    A card that runs out of memory raises, and the batch is then halved. A host that does swaps or
    is killed, so where the memory is the host's, the batch is capped beforehand.
    """
    each = inputs.learning_bytes(rows, CLASSES_A_STEP)
    if not abilities(inputs.network.device).has_own_memory:
        batch = min(batch, max(2, HOST_ACTIVATION_BYTES // max(1, each)))
    return batch, batch * each


@dataclass(frozen=True, eq=False)
class TrainingBatch:
    batch: Batch
    classes: Tensor  # [input, row] the reference's top two classes and a random other
    targets: Tensor  # [input, row] the reference's logits for them
    entries: Tensor  # [input] positions in the pool


class TrainingPool:
    """Its entries are the training rows, then the generated points."""

    def __init__(
        self,
        inputs: Inputs,
        rows: np.ndarray,
        logits: np.ndarray,
        kappa: float,
        points: Points | None,
    ) -> None:
        """Without `points`, the pool knows nothing of the boundary and draws rows uniformly."""
        self.inputs = inputs
        self.network = inputs.network
        self.natural = len(rows)
        self.sources, self.logits = rows, logits
        self.chances = np.ones(len(rows))
        directions, weights = np.zeros((1, *inputs.shape), np.int8), np.zeros(1, np.float32)
        low = boundary_set(margins(logits), kappa)[0]
        if points is not None:
            near = LOW_MARGIN_SHARE * low / max(1, low.sum())
            natural = (1 - LOW_MARGIN_SHARE) / len(rows) + near
            generated = np.full(len(points), GENERATED_SHARE / max(1, len(points)))
            self.chances = np.concatenate([natural * (1 - GENERATED_SHARE), generated])
            self.sources = np.concatenate([rows, points.sources])
            self.logits = np.concatenate([logits, points.logits])
            directions = np.concatenate([directions, points.directions])
            weights = np.concatenate([weights, points.weights])
        self.chances /= self.chances.sum()
        self.classes = logits.shape[1]
        self.ranked = np.argsort(-self.logits, axis=1, kind="stable")
        self.lengths = inputs.lengths[self.sources]
        self._sources, self._logits = self._upload(self.sources), self._upload(self.logits)
        self._directions, self._weights = self._upload(directions), self._upload(weights)

    def draws(
        self, steps: int, size: int, rng: np.random.Generator, skip: int = 0
    ) -> Iterator[TrainingBatch]:
        """`steps` batches, less the first `skip`.

        They are planned and uploaded in blocks, so that a step does not wait for the host and
        memory does not grow with the steps. A block has its own seed, so skipping is free.
        """
        seed, block = int(rng.integers(2**63)), max(1, PLANNED_INPUTS // size)
        for start in range(skip - skip % block, steps, block):
            own = np.random.default_rng([seed, start])
            yield from self._block(min(block, steps - start), size, own, max(0, skip - start))

    def _block(
        self, steps: int, size: int, rng: np.random.Generator, skip: int
    ) -> Iterator[TrainingBatch]:
        drawn = rng.choice(len(self.chances), steps * size, p=self.chances)
        batches = list(batches_of_like_length(drawn, self.lengths, size, rng))
        planned = np.concatenate(batches)
        entries = self._upload(planned).split(size)
        classes = self._upload(self.sampled_classes(planned, rng)).split(size)
        for rows, at, asked in list(zip(batches, entries, classes, strict=True))[skip:]:
            sources = self.inputs.take(self._sources[at], int(self.lengths[rows].max()))
            targets = self._logits[at].gather(1, asked)
            yield TrainingBatch(self._displaced(sources, at), asked, targets, at)

    def sampled_classes(self, entries: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """[entry, row] A step's cost is that of three classes, however many there are."""
        ranks = np.tile(np.arange(min(CLASSES_A_STEP, self.classes)), (len(entries), 1))
        if self.classes > CLASSES_A_STEP:
            ranks[:, -1] = rng.integers(CLASSES_A_STEP - 1, self.classes, len(entries))
        return self.ranked[entries[:, None], ranks]

    def entries_for(self, index: int, count: int, luck: np.ndarray) -> np.ndarray:
        """Distinct entries for one class, mostly those where it is one of the top two.

        `luck` is [entry], from an exponential distribution. Under the same, two classes tend to
        get the same entries where they compete.
        """
        contends = (self.ranked[:, :2] == index).any(1)
        chances = self.chances * np.where(contends, 1, OTHER_CLASSES / max(1, self.classes - 2))
        return np.argsort(luck / chances, kind="stable")[:count]

    def features(
        self,
        network: Network,
        entries: np.ndarray,
        progress: Progress = silent,
        stage: str = "",
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> np.ndarray:
        """[entry, feature] what the head of a cut or pruned network reads."""

        def run(sources: Batch, at: np.ndarray) -> Tensor:
            return network.features(self.batch(sources, entries[at]))[:, 0]

        return self.inputs.map(run, self.sources[entries], progress, stage, checkpoint)

    def batch(self, sources: Batch, entries: np.ndarray) -> Batch:
        """The entries' inputs, given the batch of their sources."""
        return self._displaced(sources, self._upload(entries))

    def _displaced(self, sources: Batch, entries: Tensor) -> Batch:
        point = (entries - self.natural + 1).clamp(min=0)  # point 0 moves nothing
        tokens = sources.points.shape[1]
        return displace(sources, self._directions[:, :tokens][point], self._weights[point])

    def _upload(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.network.device)
