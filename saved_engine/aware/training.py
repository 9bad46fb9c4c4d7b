"""Decomposition-aware training: fine-tuning a model with its components in the loop.

Masks and weights are learned together. The components read the model's own head, so a unit outside
a class's mask comes to have no effect on that class's logit. That is what LBMask's cold start
measures, so a plain decomposition of the new model needs nothing from here but the weights.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain, count, islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from saved_engine.aware import terms
from saved_engine.aware.options import AwareOptions
from saved_engine.aware.trunk import split_off_trunk
from saved_engine.contract import Contract
from saved_engine.data.copies import known_keys
from saved_engine.data.dataset import Dataset
from saved_engine.devices import halving
from saved_engine.masks.lbmask import Learner
from saved_engine.masks.overlap import feasible_density
from saved_engine.masks.pool import TrainingPool
from saved_engine.masks.recipe import Recipe
from saved_engine.masks.starts import cold_start
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.network import Batch
from saved_engine.models.options import ORIGIN
from saved_engine.progress import Progress, silent
from saved_engine.replay import Number, descend, replayed
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint
from saved_engine.training.loop import divergence, seeded, take_steps, warm_up_then_decay
from saved_engine.training.resuming import TrainingState
from saved_engine.training.student import Student

STAGE = "Training with the components"
RATE, TEMPERATURE = 0.02, 4.0
SIZE_USED = 0.9  # of the allowed size, so that a cold start has room to err
TRUNK_SHARE = 0.75  # of the units that γ lets two components have in common
ALWAYS_KEPT = 100.0  # a score that no other reaches
MASKS_SETTLE = 0.6  # of the steps; the weights then adapt to masks that no longer move
START_ROWS, START_BATCH = 512, 32  # for the first ranking of units


def train_aware(
    model: Model,
    data: Dataset,
    options: AwareOptions,
    contract: Contract,
    seed: int = 0,
    progress: Progress = silent,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Model:
    """A new reference, trained on every row of `data`, which it records. `model` is untouched."""
    with seeded(seed, model.network.device):
        progress("Ranking the units", 0, 1)
        trainer = Trainer(model, data, options, contract, seed)
        learner = trainer.learner
        changing = trainer.network.tensors | learner.changing
        state = TrainingState([trainer.optimiser, learner.optimiser], changing)
        take_steps(trainer.losses, options.steps, options.batch, state, STAGE, progress, checkpoint)
    return trainer.result()


class Trainer:
    """A private copy of the weights, the masks, and one step of learning both."""

    def __init__(
        self, model: Model, data: Dataset, options: AwareOptions, contract: Contract, seed: int
    ) -> None:
        rng = np.random.default_rng(seed)
        self.model, self.options, self.seed = model, options, seed
        self.inputs, self.labels = Inputs(model, data), data.label_indices(model.classes)
        self.keys = known_keys(data)
        self.augment = terms.harmless_augmentation(self.inputs, np.arange(len(data)), self.labels)
        size = min(1 - contract.eta, feasible_density(contract.gamma, len(model.classes)))
        self.learner = _learner(self.inputs, SIZE_USED * size, contract, rng)
        common = 2 * contract.gamma / (1 + contract.gamma) * size
        self.earlier = split_off_trunk(model.network, TRUNK_SHARE * common)
        student = Student(self.earlier.rest, model.network.weights, RATE)
        self.network, self.optimiser = student.network, student.optimiser

    def losses(self, skip: int, size: int) -> Iterator[Tensor]:
        """Take each step in turn. The penalties grow over the first half of them."""
        device, steps = self.network.device, self.options.steps
        take_step = replayed(self._step, device) if self.network.can_be_recorded else self._step
        weight_pace = warm_up_then_decay(steps)
        labels = torch.as_tensor(self.labels, device=device)
        rng = np.random.default_rng([self.seed, 1])  # every row comes once before any comes again
        order = chain.from_iterable(rng.permutation(len(labels)) for _ in count())
        order_left = islice(order, skip * size, None)
        for at in range(skip, steps):
            rows, done = np.fromiter(order_left, int, size), (at + 1) / steps
            strength = self.options.alpha * min(1.0, 2 * done) ** 2
            mask_pace = float(np.clip(2 * (1 - done / MASKS_SETTLE), 0, 1))
            taken = torch.as_tensor(rows, device=device)
            batch = self.inputs.take(taken, int(self.inputs.lengths[rows].max()))
            yield take_step(batch, labels[taken], strength, mask_pace, weight_pace(at))

    def _step(
        self, batch: Batch, labels: Tensor, strength: Number, mask_pace: Number, weight_pace: Number
    ) -> Tensor:
        network, options = self.network, self.options
        activity = terms.Activity(batch.present) if options.penalty != "components" else None
        with self.inputs.precision():
            batch = self.earlier.past_trunk(batch.moved(self.augment(batch.points)))
            features, earlier = network.features(batch, probe=activity), self.earlier.rest(batch)
        logits = network.linear(features[:, 0].float(), "head")
        # The earlier model may know far more data than we have.
        distance = divergence(logits, earlier.float(), TEMPERATURE) * TEMPERATURE**2
        loss = (F.cross_entropy(logits, labels) + distance) / 2
        if activity:
            loss = loss + strength * terms.co_activation(activity.groups, labels)
        if options.penalty == "co-activation":
            loss.backward()
        else:
            error = self._component_error(batch, logits)
            (loss + strength * error).backward()
            self._move_masks(error, strength, mask_pace)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        descend(self.optimiser, weight_pace)
        return loss.detach()

    def result(self) -> Model:
        model, old = self.model, self.model.network
        known = model.trained_on is not None
        origin = asdict(self.options) | {
            "seed": self.seed,
            "model": model.id,
            "earlier_rows_known": old.config.get(ORIGIN, {}).get("earlier_rows_known", known),
        }
        earlier_rows = self.keys if model.trained_on is None else model.trained_on
        return replace(
            model,
            name=f"{model.name}-aware",
            network=type(old)(old.config | {ORIGIN: origin}, self.network.tensors),
            trained_on=np.union1d(earlier_rows, self.keys),
        )

    def _component_error(self, batch: Batch, logits: Tensor) -> Tensor:
        """Squared, against the model's own logits, on half the batch: mostly its low margins."""
        top = logits.detach().topk(2).values
        asked = ((top[:, 0] - top[:, 1]) * torch.rand_like(top[:, 0])).argsort()[: len(top) // 2]
        # A product with one-hot rows adds up its gradient in a fixed order, as indexing does not.
        chosen = F.one_hot(terms.contenders(logits.detach()[asked]), logits.shape[1]).float()
        self.learner.scores.data[:, : self.earlier.units] = ALWAYS_KEPT
        gates = chosen @ self.learner.gates()[:, self.earlier.units :]
        with self.inputs.precision():
            features = self.network.features(batch[asked], gates)
        errors = self.network.linear(features.float(), "head") - logits[asked, None]
        return (errors * chosen).sum(-1).square().mean()

    def _move_masks(self, error: Tensor, strength: Number, pace: Number) -> None:
        """As in LBMask, the error counts relative to its usual size, against the overlap term."""
        learner = self.learner
        assert learner.scores.grad is not None
        learner.scores.grad /= (strength * learner.error_scale(error)).clamp(min=1e-12)
        learner.overlap_penalty(learner.gates())[0].backward()
        learner.update(pace)


def _learner(inputs: Inputs, size: float, contract: Contract, rng: np.random.Generator) -> Learner:
    rows = rng.permutation(len(inputs.lengths))[:START_ROWS]
    pool, recipe = TrainingPool(inputs, rows, inputs.logits(rows), contract.kappa, None), Recipe()
    start = halving(lambda batch: cold_start(pool, max(2, batch), recipe, rng), START_BATCH)
    return Learner(inputs, start, size, contract.gamma, recipe)
