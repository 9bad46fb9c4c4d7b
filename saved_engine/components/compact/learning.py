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
from saved_engine.components.compact.teaching import BATCH, TEMPERATURE, Teacher, answer_scores
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Batch, Network
from saved_engine.progress import Progress
from saved_engine.storage.checkpoints import Checkpoint
from saved_engine.training.loop import warm_up_then_decay
from saved_engine.training.student import Student

MASK_SHARE = 0.3  # of the steps
SHRINK_EVERY = 8  # steps
MEMORY = 0.7  # of the Fisher information, from one shrinking to the next
HEAD_START = 2.0  # how much more a unit counts if all the classes' components keep it
RATE = 0.012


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
    mask, fisher = np.ones(network.layout.units, bool), np.zeros(network.layout.units, np.float32)
    all_flops, steps = shrinker.flops(mask), max(1, int(MASK_SHARE * options.steps))

    def copy_of(network: Network) -> Student:
        names = network.weights if options.distil else (HEAD_WEIGHT, HEAD_BIAS)
        return Student(network, [name for name in names if name != "words"], RATE)

    def logits_of(batch: Batch, gates: Tensor | None = None) -> Tensor:
        with teacher.pool.inputs.precision():
            features = student.network.features(batch, gates)[:, 0]
        return student.network.linear(features.float(), "head")

    def pruning(done: int, size: int) -> Iterator[Tensor]:
        batches = teacher.batches(steps, options.seed, done, size)
        for step, (batch, wanted) in enumerate(batches, done + 1):
            gates = batch.points.new_tensor(mask).repeat(len(batch), 1, 1).requires_grad_()
            logits = logits_of(batch, gates)
            fisher[:] += _fisher(answer_scores(logits, teacher.chosen), gates)
            if step % SHRINK_EVERY == 0 or step == steps:
                share = options.flops + (1 - options.flops) * (1 - step / steps) ** 2
                importance = fisher * (1 + (HEAD_START - 1) * kept_by)
                shrinker.shrink(mask, importance, share * all_flops, options.flops * all_flops)
                fisher[:] *= MEMORY
            yield teacher.loss(logits, wanted)

    def distilling(done: int, size: int) -> Iterator[Tensor]:
        for batch, wanted in teacher.batches(options.steps - steps, options.seed + 1, done, size):
            yield teacher.loss(logits_of(batch), wanted)

    student, pace = copy_of(network), warm_up_then_decay(options.steps)
    part = checkpoint.part("mask", mask=mask, fisher=fisher)
    pruned = student.minimise(
        pruning, steps, BATCH, "Learning the mask", progress, part, lambda step: pace(step + 1)
    )
    student, part = copy_of(pruned.cut(mask)), checkpoint.part("distil")
    stage = "Distilling" if options.distil else "Fitting the head"
    return student.minimise(distilling, options.steps - steps, BATCH, stage, progress, part)


def _fisher(scores: Tensor, gates: Tensor) -> np.ndarray:
    """[unit] how each gate moves the gap between the top two answers, weighted by their doubt."""
    gap = -scores.topk(2).values.diff()[:, 0] / TEMPERATURE
    doubt = (gap.sigmoid() * (-gap).sigmoid()).detach()
    (slopes,) = torch.autograd.grad(gap @ doubt.sqrt(), gates, retain_graph=True)
    return slopes[:, 0].square().sum(0).cpu().numpy()
