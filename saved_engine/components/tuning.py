"""Fine-tuning on corrected examples. One loop serves a component and the whole model alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saved_engine.components.corrections import Corrections
from saved_engine.data import Dataset, concat
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.network import Network
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress
from saved_engine.training.loop import divergence
from saved_engine.training.student import Student

ANCHORS = 1_024  # fit rows on which the old answers are to be kept
BATCH = 32  # of examples, and twice as many anchors
LEAD = 0.5  # an example stops pulling once its class leads by this many logits
ANCHOR_WEIGHT = 30.0
RATE = 0.02


@dataclass(frozen=True, eq=False)
class TuningSet:
    """The anchors, then the examples."""

    data: Dataset
    labels: np.ndarray  # [example]
    steps: int
    seed: int

    @classmethod
    def of(
        cls, loaded: LoadedSubject, examples: Corrections, kappa: float, steps: int, seed: int
    ) -> "TuningSet":
        """Half the anchors lie near the boundary, where a change shows first."""
        rng, train = np.random.default_rng(seed), loaded.split.train
        parts = (loaded.low_margin(train, kappa), train)
        rows = np.unique(np.concatenate([rng.permutation(p)[: ANCHORS // 2] for p in parts]))
        rows = rows[~np.isin(loaded.keys[rows], examples.keys)]
        return cls(concat(loaded.data.subset(rows), examples.data), examples.labels, steps, seed)

    @property
    def anchors(self) -> int:
        return len(self.data) - len(self.labels)


def fine_tune(
    model: Model,
    names: Sequence[str],
    tuning_set: TuningSet,
    before: np.ndarray,
    outputs: slice,
    progress: Progress,
    frozen: Mapping[str, np.ndarray] | None = None,
) -> Network:
    """A copy of `model.network` with the tensors `names` tuned.

    `before` is [row, class], the classifier's scores so far; the network supplies the
    columns `outputs`, and the others stay as they are. `frozen` marks weights that may not move.
    """
    student, inputs = Student(model.network, names, RATE), Inputs(model, tuning_set.data)
    device, rng = model.network.device, np.random.default_rng(tuning_set.seed)
    old, labels = (torch.tensor(one, device=device) for one in (before, tuning_set.labels))
    for name, trained in student.trained.items():
        if frozen and name in frozen:
            trained.register_hook(torch.tensor(~frozen[name], device=device).mul)

    def losses(done: int, batch: int) -> Iterator[Tensor]:
        for _ in range(done, tuning_set.steps):
            anchors = rng.permutation(tuning_set.anchors)[: 2 * batch]
            examples = rng.permutation(len(labels))[:batch]
            rows = np.concatenate([anchors, tuning_set.anchors + examples])
            scores = old[rows]
            scores[:, outputs] = student.network(inputs.batch(rows))
            kept, taught = scores.split([len(anchors), len(examples)])
            drift = divergence(kept, old[anchors])
            yield _shortfall(taught, labels[examples]) + ANCHOR_WEIGHT * drift

    return student.minimise(losses, tuning_set.steps, BATCH, "Fine-tuning", progress)


def _shortfall(scores: Tensor, labels: Tensor) -> Tensor:
    rival = scores.scatter(1, labels[:, None], -torch.inf).amax(1)
    return (LEAD + rival - scores.gather(1, labels[:, None])[:, 0]).relu().mean()
