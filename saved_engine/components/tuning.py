"""Fine-tuning on corrected examples. One loop serves a component and the whole model alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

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
from saved_engine.replay import descend
from saved_engine.training.loop import divergence, scaled_adam, take_steps, warm_up_then_decay
from saved_engine.training.resuming import TrainingState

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
    student = model.network.with_tensors({n: model.network.tensors[n].clone() for n in names})
    inputs, device = Inputs(replace(model, network=student), tuning_set.data), student.device
    old = torch.tensor(before, device=device)
    labels = torch.tensor(tuning_set.labels, device=device)
    held = {name: torch.tensor(keep, device=device) for name, keep in (frozen or {}).items()}
    trained = {name: student.weights[name].requires_grad_() for name in names}
    optimiser, steps = scaled_adam(trained.values(), RATE), tuning_set.steps
    pace, rng = warm_up_then_decay(steps), np.random.default_rng(tuning_set.seed)

    def losses(done: int) -> Iterator[Tensor]:
        for step in range(done, steps):
            anchors = rng.permutation(tuning_set.anchors)[: 2 * BATCH]
            examples = rng.permutation(len(labels))[:BATCH]
            rows = np.concatenate([anchors, tuning_set.anchors + examples])
            scores = old[rows]
            scores[:, outputs] = student(inputs.batch(rows))
            kept, taught = scores.split([len(anchors), len(examples)])
            drift = divergence(kept, old[anchors])
            (loss := _shortfall(taught, labels[examples]) + ANCHOR_WEIGHT * drift).backward()
            for name, still in held.items():
                if (gradient := trained[name].grad) is not None:
                    gradient.masked_fill_(still, 0)
            descend(optimiser, pace(step))
            yield loss

    take_steps(losses, steps, TrainingState([optimiser], trained), "Fine-tuning", progress)
    return student.with_tensors({})


def _shortfall(scores: Tensor, labels: Tensor) -> Tensor:
    rival = scores.scatter(1, labels[:, None], -torch.inf).amax(1)
    return (LEAD + rival - scores.gather(1, labels[:, None])[:, 0]).relu().mean()
