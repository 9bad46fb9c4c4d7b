"""Learning one mask against a budget in FLOPs, and distilling the reference into what is left.

Units go a few at a time, by the Fisher information of their gates over their FLOPs (Liu et al.,
"Group Fisher Pruning", 2021), while the rest learn to make up for them.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from saved_engine.components.compact.request import CompactOptions
from saved_engine.components.compact.shrinking import Shrinker
from saved_engine.components.compact.teaching import TEMPERATURE, Teacher, answer_scores
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Batch, Network
from saved_engine.progress import Progress
from saved_engine.replay import descend
from saved_engine.storage.checkpoints import Checkpoint
from saved_engine.training.loop import scaled_adam, take_steps, warm_up_then_decay
from saved_engine.training.resuming import TrainingState

MASK_SHARE = 0.3  # of the steps
SHRINK_EVERY = 8  # steps
MEMORY = 0.7  # of the Fisher information, from one shrinking to the next
HEAD_START = 2.0  # how much more a unit counts if all the classes' components keep it
RATE = 0.012


class Student:
    """A copy of a network, with the optimiser that trains it."""

    def __init__(self, network: Network, teacher: Teacher, distil: bool) -> None:
        names = [*(network.weights if distil else (HEAD_WEIGHT, HEAD_BIAS))]
        names = [name for name in names if name != "words" and network.weights[name].numel()]
        self.network = network.with_tensors({name: network.tensors[name].clone() for name in names})
        trained = {name: self.network.weights[name].requires_grad_() for name in names}
        self.optimiser, self.inputs = scaled_adam(trained.values(), RATE), teacher.pool.inputs
        self.state = TrainingState([self.optimiser], trained)

    def logits(self, batch: Batch, gates: Tensor | None = None) -> Tensor:
        with self.inputs.precision():
            features = self.network.features(batch, gates)[:, 0]
        return self.network.linear(features.float(), "head")


def learn_compact(
    network: Network,
    teacher: Teacher,
    shrinker: Shrinker,
    kept_by: np.ndarray,
    options: CompactOptions,
    progress: Progress,
    checkpoint: Checkpoint,
) -> Network:
    """`kept_by` is [unit], the share of the chosen classes' components that keep it."""
    student = Student(network, teacher, options.distil)
    mask, fisher = np.ones(network.layout.units, bool), np.zeros(network.layout.units, np.float32)
    all_flops, steps = shrinker.flops(mask), max(1, int(MASK_SHARE * options.steps))

    def pruning(done: int) -> Iterator[Tensor]:
        pace = warm_up_then_decay(options.steps)
        batches = teacher.batches(steps, options.seed, done)
        for step, (batch, wanted) in enumerate(batches, done + 1):
            gates = batch.points.new_tensor(mask).repeat(len(batch), 1, 1).requires_grad_()
            logits = student.logits(batch, gates)
            fisher[:] += _fisher(answer_scores(logits, teacher.chosen), gates)
            (loss := teacher.loss(logits, wanted)).backward()
            descend(student.optimiser, pace(step))
            if step % SHRINK_EVERY == 0 or step == steps:
                share = options.flops + (1 - options.flops) * (1 - step / steps) ** 2
                importance = fisher * (1 + (HEAD_START - 1) * kept_by)
                shrinker.shrink(mask, importance, share * all_flops, options.flops * all_flops)
                fisher[:] *= MEMORY
            yield loss

    def distilling(done: int) -> Iterator[Tensor]:
        pace, batches = warm_up_then_decay(steps), teacher.batches(steps, options.seed + 1, done)
        for step, (batch, wanted) in enumerate(batches, done):
            (loss := teacher.loss(student.logits(batch), wanted)).backward()
            descend(student.optimiser, pace(step))
            yield loss

    part = checkpoint.part("mask", mask=mask, fisher=fisher)
    take_steps(pruning, steps, student.state, "Learning the mask", progress, part)
    student = Student(student.network.cut(mask), teacher, options.distil)
    steps, stage = options.steps - steps, "Distilling" if options.distil else "Fitting the head"
    take_steps(distilling, steps, student.state, stage, progress, checkpoint.part("distil"))
    return student.network.with_tensors({})


def _fisher(scores: Tensor, gates: Tensor) -> np.ndarray:
    """[unit] how each gate moves the gap between the top two answers, weighted by their doubt."""
    gap = -scores.topk(2).values.diff()[:, 0] / TEMPERATURE
    doubt = (gap.sigmoid() * (-gap).sigmoid()).detach()
    (slopes,) = torch.autograd.grad(gap @ doubt.sqrt(), gates, retain_graph=True)
    return slopes[:, 0].square().sum(0).cpu().numpy()
