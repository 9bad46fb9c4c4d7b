"""Decomposition-aware training: fine-tuning a model with its components in the loop.

Masks and weights are learned together. The components read the model's own head, so a unit outside
a class's mask comes to have no effect on that class's logit. That is what LBMask's cold start
measures, so a plain decomposition of the new model needs nothing from here but the weights.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import Tensor, nn

from saved_engine.comparison.lineage import ORIGIN
from saved_engine.contract import Contract
from saved_engine.data.dataset import Dataset
from saved_engine.devices import learning_precision
from saved_engine.masks.lbmask import Learner, Recipe, cold_start
from saved_engine.masks.overlap import feasible_density
from saved_engine.masks.pool import Pool
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.network import Batch, Network
from saved_engine.progress import Progress, silent
from saved_engine.training import aware_terms as terms
from saved_engine.training.aware_options import AwareOptions
from saved_engine.training.loop import REPORT_EVERY, finite, seeded, warm_up_then_decay

STAGE = "Training with the components"
BATCH = 32
ASKED = 16  # inputs of a batch that the components are run on
RATE = 0.02  # of each tensor's root mean square: folded batch norms leave layers on unlike scales
LEAST_SCALE = 0.02
SLACK = 0.9  # train within this share of γ and of the size, so that a cold start has room to err
MASKS_SETTLE = 0.6  # of the steps; the weights then adapt to masks that no longer move
START_ROWS = 1_024
CO_ACTIVATION_WEIGHT = 1.0


def train_aware(
    model: Model,
    data: Dataset,
    options: AwareOptions,
    contract: Contract,
    *,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """A new reference, trained on every row of `data`, which it records. `model` is untouched."""
    inputs, labels = Inputs(model, data), data.label_indices(model.classes)
    rng = np.random.default_rng(seed)
    with seeded(seed):
        progress("Ranking the units", 0, 1)
        learner = _learner(inputs, contract, rng)
        augment = terms.harmless_augmentation(inputs, np.arange(len(data)), labels)
        trainer = Trainer(model.network, learner, options)
        for step, rows in enumerate(_batches(len(data), options.steps, rng), 1):
            batch = inputs.batch(rows)
            given = torch.as_tensor(labels[rows], device=model.network.device)
            loss = trainer.step(batch.moved(augment(batch.points)), given, step / options.steps)
            if step % REPORT_EVERY == 0 or step == options.steps:
                progress(STAGE, step, options.steps, loss=finite(loss, STAGE, step))
    return _successor(model, trainer.network, data, asdict(options) | {"seed": seed})


class Trainer:
    """A private copy of the weights, and one step of training it."""

    def __init__(self, earlier: Network, learner: Learner, options: AwareOptions) -> None:
        self.earlier, self.learner, self.options = earlier, learner, options
        copies = {name: tensor.clone() for name, tensor in earlier.tensors.items()}
        self.network = earlier.with_tensors(copies).requires_grad_()
        groups = [
            {"params": [weight], "lr": RATE * max(LEAST_SCALE, _scale(weight))}
            for weight in self.network.parameters()
        ]
        self.optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
        self.pace = torch.optim.lr_scheduler.LambdaLR(
            self.optimiser, warm_up_then_decay(options.steps)
        )
        layout = earlier.layout
        costs = np.bincount(layout.group_of, layout.costs) / layout.costs.sum()
        self.shares = torch.tensor(costs, dtype=torch.float32, device=earlier.device)
        self.usual_error: Tensor | None = None

    def step(self, batch: Batch, labels: Tensor, done: float) -> Tensor:
        """`done` is the share of the steps. The penalties grow over the first half."""
        network, options = self.network, self.options
        strength = options.alpha * min(1, 2 * done) ** 2
        activity = terms.Activity(batch.present) if options.penalty != "components" else None
        with learning_precision(network.device):
            features, earlier = network.features(batch, probe=activity), self.earlier(batch)
        logits = network.linear(features[:, 0].float(), "head")
        loss = terms.staying_accurate(logits, earlier.float(), labels)
        if activity:
            together = terms.co_activation(activity.groups, labels, self.shares)
            loss = loss + strength * CO_ACTIVATION_WEIGHT * together
        if options.penalty == "co-activation":
            loss.backward()
        else:
            error = self.component_error(batch, logits)
            (loss + strength * error).backward()
            self._move_masks(error.detach(), strength, done)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.pace.step()
        return loss

    def component_error(self, batch: Batch, logits: Tensor) -> Tensor:
        """Squared, against the model's own logits, on inputs drawn in favour of low margins."""
        top = logits.detach().topk(2).values
        asked = ((top[:, 0] - top[:, 1]) * torch.rand_like(top[:, 0])).argsort()[:ASKED]
        classes = terms.contenders(logits.detach()[asked])
        # A product with one-hot rows adds up its gradient in a fixed order, as indexing does not.
        chosen = nn.functional.one_hot(classes, logits.shape[1]).float()
        gates = chosen @ self.learner.gates()
        with learning_precision(self.network.device):
            features = self.network.features(batch[asked], gates)
        errors = self.network.linear(features.float(), "head") - logits[asked, None]
        return (errors * chosen).sum(-1).square().mean()

    def _move_masks(self, error: Tensor, strength: float, done: float) -> None:
        """As in LBMask, the error counts relative to its usual size, against the overlap term."""
        learner = self.learner
        self.usual_error = error if self.usual_error is None else self.usual_error.lerp(error, 0.1)
        assert learner.scores.grad is not None
        learner.scores.grad /= (strength * self.usual_error).clamp(min=1e-12)
        learner.overlap_penalty(learner.gates())[0].backward()
        learner.update(float(np.clip(2 * (1 - done / MASKS_SETTLE), 0, 1)))


def _learner(inputs: Inputs, contract: Contract, rng: np.random.Generator) -> Learner:
    rows = rng.permutation(len(inputs.lengths))[:START_ROWS]
    pool, recipe = Pool(inputs, rows, inputs.logits(rows), contract.kappa, None), Recipe()
    gamma = SLACK * contract.gamma
    size = min(SLACK * (1 - contract.eta), feasible_density(gamma, pool.classes))
    return Learner(inputs.network, cold_start(pool, BATCH, recipe, rng), size, gamma, recipe)


def _batches(rows: int, steps: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    order = np.concatenate([rng.permutation(rows) for _ in range(steps * BATCH // rows + 1)])
    return iter(order[: steps * BATCH].reshape(steps, BATCH))


def _scale(weight: Tensor) -> float:
    return float(weight.detach().square().mean().sqrt())


def _successor(model: Model, trained: Network, data: Dataset, how: dict[str, object]) -> Model:
    keys = np.unique(data.rows["key"].to_numpy())
    before = model.network.config.get(ORIGIN, {})
    known = model.trained_on is not None and before.get("earlier_rows_known", True)
    origin = how | {"model": model.id, "earlier_rows_known": known}
    return replace(
        model,
        name=f"{model.name} (aware)",
        network=type(trained)(trained.config | {ORIGIN: origin}, trained.tensors),
        trained_on=keys if model.trained_on is None else np.union1d(model.trained_on, keys),
    )
