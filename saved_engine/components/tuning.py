"""Fine-tuning on corrected examples. One loop serves a component and the whole model alike."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from saved_engine.components.corrections import Corrections
from saved_engine.data import concat
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Network
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.edits import RepairEdit
from saved_engine.training.loop import divergence
from saved_engine.training.student import Student

ANCHORS = 1_024  # fit rows on which the old answers are to be kept
BATCH = 32  # of examples, and twice as many anchors
LEAD = 0.5  # an example stops pulling once its class leads by this many logits
ANCHOR_WEIGHT = 30.0
RATE = 0.02


class Tuner:
    """Its rows are the anchors, then the examples."""

    def __init__(
        self,
        old: LoadedRun,
        loaded: LoadedSubject,
        taught: Corrections,
        edit: RepairEdit,
        progress: Progress,
    ) -> None:
        """Half the anchors lie near the boundary, where a change shows first."""
        self.old, self.taught, self.edit, self.progress = old, taught, edit, progress
        rng, train = np.random.default_rng(edit.seed), loaded.split.train
        parts = (loaded.low_margin(train, old.run.plan.kappa), train)
        rows = np.unique(np.concatenate([rng.permutation(p)[: ANCHORS // 2] for p in parts]))
        rows = rows[~np.isin(loaded.keys[rows], taught.keys)]
        self.data, self.anchors = concat(loaded.data.subset(rows), taught.data), len(rows)
        self.before = old.score(self.data, prefixed(progress, "Before the repair"))

    def component(self) -> dict[str, np.ndarray]:
        """Its new tensors. Only units and head move: its stem is still the one that all share."""
        at, in_units = self.taught.index, self.old.model.network.unit_tensors()
        student = Student(self.old.components[at], [*in_units, HEAD_WEIGHT, HEAD_BIAS], RATE)
        for name, kept in self.old.decomposition.weight_masks.items():
            if (weight := student.trained.get(name)) is not None:  # what was zeroed stays zero
                weight.register_hook(torch.tensor(kept[at], device=weight.device).mul)
        tuned = self._tune(student, self.before.scores, slice(at, at + 1), "Fine-tuning").tensors
        return {name: tuned[name].cpu().numpy() for name in student.trained}

    def whole(self) -> Network:
        """The reference, with every tensor free."""
        student = Student(self.old.model.network, self.old.model.network.weights, RATE)
        return self._tune(student, self.before.logits, slice(None), "Fine-tuning the whole model")

    def _tune(self, student: Student, before: np.ndarray, outputs: slice, stage: str) -> Network:
        """`before` is [row, class], the scores so far. The student gives the columns `outputs`."""
        inputs = Inputs(replace(self.old.model, network=student.network), self.data)
        device, rng = student.network.device, np.random.default_rng(self.edit.seed)
        old, labels = (torch.tensor(one, device=device) for one in (before, self.taught.labels))

        def losses(done: int, batch: int) -> Iterator[Tensor]:
            for _ in range(done, self.edit.steps):
                anchors = rng.permutation(self.anchors)[: 2 * batch]
                examples = rng.permutation(len(labels))[:batch]
                rows = np.concatenate([anchors, self.anchors + examples])
                scores = old[rows]
                scores[:, outputs] = student.network(inputs.batch(rows))
                kept, taught = scores.split([len(anchors), len(examples)])
                drift = divergence(kept, old[anchors])
                yield _shortfall(taught, labels[examples]) + ANCHOR_WEIGHT * drift

        return student.minimise(losses, self.edit.steps, BATCH, stage, self.progress)


def _shortfall(scores: Tensor, labels: Tensor) -> Tensor:
    rival = scores.scatter(1, labels[:, None], -torch.inf).amax(1)
    return (LEAD + rival - scores.gather(1, labels[:, None])[:, 0]).relu().mean()
