"""Learning one mask against a budget in FLOPs, and distilling the reference into what is left.

Units go a few at a time, by the Fisher information of their gates over their FLOPs (Liu et al.,
"Group Fisher Pruning", 2021), while the rest learn to make up for them.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from saved_engine.components.compact.request import CompactOptions
from saved_engine.components.compact.shrinking import Shrinker
from saved_engine.components.compact.teaching import TEMPERATURE, Teacher, answer_scores
from saved_engine.devices import mask_precision
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Batch, Network
from saved_engine.progress import Progress
from saved_engine.replay import descend
from saved_engine.storage.checkpoints import Checkpoint
from saved_engine.training.loop import finite, warm_up_then_decay
from saved_engine.training.resuming import resume_training, training_state

MASK_SHARE = 0.3  # of the steps
SHRINK_EVERY = 8  # steps
MEMORY = 0.7  # of the Fisher information, from one shrinking to the next
HEAD_START = 2.0  # how much more a unit counts if all the classes' components keep it
RATE, LEAST_SCALE = 0.012, 0.02  # a step's size, as a share of a tensor's root mean square


class Student:
    """A copy of a network, with the optimiser that trains it."""

    def __init__(self, network: Network, distil: bool) -> None:
        names = [*(network.weights if distil else (HEAD_WEIGHT, HEAD_BIAS))]
        names = [name for name in names if name != "words" and network.weights[name].numel()]
        self.network = network.with_tensors({name: network.tensors[name].clone() for name in names})
        self.trained = {name: self.network.weights[name].requires_grad_() for name in names}
        self.optimiser = optimiser_for([*self.trained.values()])

    def logits(self, batch: Batch, gates: Tensor | None = None) -> Tensor:
        with mask_precision(self.network.device, batch.kind):
            features = self.network.features(batch, gates)[:, 0]
        return self.network.linear(features.float(), "head")


def optimiser_for(weights: list[Tensor]) -> torch.optim.Optimizer:
    """Folded norms leave tensors of very different scales, so each gets its own rate."""
    scales = [max(LEAST_SCALE, float(one.detach().square().mean().sqrt())) for one in weights]
    groups = [{"params": [one], "peak": RATE * n} for one, n in zip(weights, scales, strict=True)]
    return torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)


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
    steps, student = max(1, int(MASK_SHARE * options.steps)), Student(network, options.distil)
    mask, fisher = np.ones(network.layout.units, bool), np.zeros(network.layout.units, np.float32)
    whole, part = shrinker.flops(mask), checkpoint.part("mask", mask=mask, fisher=fisher)
    pace, done = warm_up_then_decay(options.steps), _resumed(student, part)
    for step, (batch, wanted) in enumerate(teacher.lessons(steps, options.seed, done), done + 1):
        gates = batch.points.new_tensor(mask).repeat(len(batch), 1, 1).requires_grad_()
        logits = student.logits(batch, gates)
        fisher += _fisher(answer_scores(logits, teacher.chosen), gates)
        (loss := teacher.loss(logits, wanted)).backward()
        descend(student.optimiser, pace(step))
        if step % SHRINK_EVERY == 0 or step == steps:
            share = options.flops + (1 - options.flops) * (1 - step / steps) ** 2
            importance = fisher * (1 + (HEAD_START - 1) * kept_by)
            shrinker.shrink(mask, importance, share * whole, options.flops * whole)
            fisher *= MEMORY
        with part.safe_point(partial(training_state, student.optimiser, student.trained, step)):
            progress("Learning the mask", step, steps, loss=finite(loss, "Compacting", step))

    student = Student(student.network.cut(mask), options.distil)
    steps, part = options.steps - steps, checkpoint.part("distil")
    pace, done = warm_up_then_decay(steps), _resumed(student, part)
    for step, (batch, wanted) in enumerate(teacher.lessons(steps, options.seed + 1, done), done):
        (loss := teacher.loss(student.logits(batch), wanted)).backward()
        descend(student.optimiser, pace(step))
        stage = "Distilling" if options.distil else "Fitting the head"
        with part.safe_point(partial(training_state, student.optimiser, student.trained, step + 1)):
            progress(stage, step + 1, steps, loss=finite(loss, "Compacting", step))
    return student.network.with_tensors({})


def _resumed(student: Student, checkpoint: Checkpoint) -> int:
    saved = checkpoint.resume()
    return resume_training(saved, student.optimiser, student.trained) if saved else 0


def _fisher(scores: Tensor, gates: Tensor) -> np.ndarray:
    """[unit] how each gate moves the gap between the top two answers, weighted by their doubt."""
    gap = -scores.topk(2).values.diff()[:, 0] / TEMPERATURE
    doubt = (gap.sigmoid() * (-gap).sigmoid()).detach()
    (slopes,) = torch.autograd.grad(gap @ doubt.sqrt(), gates, retain_graph=True)
    return slopes[:, 0].square().sum(0).cpu().numpy()
