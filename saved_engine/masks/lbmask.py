"""LBMask: structured masks learned through a straight-through estimator."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saved_engine.devices import learning_precision
from saved_engine.masks.heads import Heads
from saved_engine.masks.overlap import enforce_overlap_limit
from saved_engine.masks.pool import TrainingBatch, TrainingPool
from saved_engine.masks.selection import Selector
from saved_engine.models.graph import GraphNetwork
from saved_engine.models.network import Network
from saved_engine.progress import Progress
from saved_engine.replay import Number, descend, replayed
from saved_engine.training.loop import finite

STAGE = "Learning masks"
REPORT_EVERY = 10
OVERLAP_MARGIN = 0.01  # aim this far below γ, so that little is left to repair


@dataclass(frozen=True)
class Recipe:
    score_rate: float = 0.03  # scores start spread over [0, 2]
    head_rate: float = 0.006
    multiplier_rate: float = 0.5
    stiffness: float = 10.0  # of the overlap penalty; it damps the multipliers' swings
    noise: float = 0.1
    probe_steps: int = 12  # batches that the first scores are measured on
    floor_below_pace: float = 0.0  # the second-moment floor applies below this pace: see `update`

    @classmethod
    def suiting(cls, network: Network, *, within_gamma: bool = False) -> "Recipe":
        """The second-moment floor helps convolutional networks and MLPs from the first step.

        A transformer's scores must first move freely, to share its units out among the classes.
        It gains from the floor once the learning rate decays, or if it starts within γ already.
        """
        from_the_start = within_gamma or isinstance(network, GraphNetwork)
        return cls(floor_below_pace=math.inf if from_the_start else 1.0)


@dataclass(frozen=True, eq=False)
class LearnerState:
    """All that learning changes, and so all that a warm start needs."""

    scores: np.ndarray  # [class, unit], or [1, unit] for one mask common to all classes
    heads: Heads
    multipliers: np.ndarray  # [class, class]
    overlap: float = math.inf  # of the masks that these scores gave, if they are a stored run's


class Learner:
    """The scores, heads and overlap multipliers, and one step of learning them."""

    def __init__(
        self, network: Network, start: LearnerState, size: float, gamma: float, recipe: Recipe
    ) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=network.device)

        self.network, self.recipe, self.gamma = network, recipe, gamma
        self.select = Selector(network.layout, size, network.device)
        self.costs = tensor(network.layout.costs / network.layout.costs.sum())
        self.scores = tensor(start.scores).requires_grad_()
        self.weight = tensor(start.heads.weight).requires_grad_()
        self.bias = tensor(start.heads.bias).requires_grad_()
        self.multipliers = tensor(start.multipliers)
        self.pairs = torch.ones_like(self.multipliers).triu(1)
        self.usual_error: Tensor | None = None
        groups = [
            {"params": [self.scores], "peak": recipe.score_rate},
            {"params": [self.weight, self.bias], "peak": recipe.head_rate},
        ]
        self.optimiser = torch.optim.Adam(groups, betas=(0.8, 0.99), fused=True)

    def gates(self) -> Tensor:
        """[class, unit] 0/1 going forward; a sigmoid about the cut-off going back."""
        hard, cut_off = self.select(self.scores.detach())
        soft = torch.sigmoid(self.scores - cut_off)
        return (hard + (soft - soft.detach())).expand(len(self.bias), -1)

    def outputs(self, drawn: TrainingBatch, gates: Tensor) -> Tensor:
        """[input, row] the score of each sampled class's component."""
        with learning_precision(self.network.device):
            features = self.network.features(drawn.batch, _rows(gates, drawn.classes))
        weight, bias = _rows(self.weight, drawn.classes), _rows(self.bias, drawn.classes)
        return (features.float() * weight).sum(-1) + bias

    def overlap_penalty(self, gates: Tensor) -> tuple[Tensor, Tensor]:
        """The penalty and the worst overlap. It also raises the multiplier of each pair over γ."""
        shared = (gates * self.costs) @ gates.T
        own = gates @ self.costs
        overlaps = shared / (own[:, None] + own - shared).clamp(min=1e-9) * self.pairs
        excess = (overlaps.detach() - self.gamma + OVERLAP_MARGIN * (self.gamma < 1)) * self.pairs
        self.multipliers.add_(self.recipe.multiplier_rate * excess).clamp_(min=0)
        pressure = (self.multipliers + self.recipe.stiffness * excess).clamp(min=0)
        return (pressure * overlaps).sum() / len(gates), overlaps.detach().max()

    def error_scale(self, error: Tensor) -> Tensor:
        """The error's running mean. Dividing by it makes the multipliers suit every model."""
        if self.usual_error is None:
            self.usual_error = error.detach().clone()
        return self.usual_error.lerp_(error.detach(), 0.1).clamp(min=1e-8)

    def step(self, drawn: TrainingBatch, pace: Number) -> Tensor:
        """Returns the error, the batch's disagreement and the worst overlap, on the device."""
        gates = self.gates()
        outputs = self.outputs(drawn, gates)
        loss = (outputs - drawn.targets).square().mean()
        penalty, overlap = self.overlap_penalty(gates)
        (loss / self.error_scale(loss) + penalty).backward()
        self.update(pace)
        return torch.stack([loss.detach(), (outputs.argmax(1) != 0).float().mean(), overlap])

    def update(self, pace: Number) -> None:
        """Apply the gradients at this share of the full learning rates.

        Adam moves a useless unit's score as fast as a needed one's, so the two can keep changing
        places. A floor under its second moment, at the class's mean, keeps the step small where
        the gradient is small.
        """
        if state := self.optimiser.state.get(self.scores):
            moment = state["exp_avg_sq"]
            moment.clamp_(min=moment.mean(1, keepdim=True) * (pace < self.recipe.floor_below_pace))
        descend(self.optimiser, pace)

    def state(self) -> LearnerState:
        scores, weight, bias, multipliers = (
            tensor.detach().cpu().numpy().copy()
            for tensor in (self.scores, self.weight, self.bias, self.multipliers)
        )
        return LearnerState(scores, Heads(weight, bias), multipliers)

    def masks(self) -> np.ndarray:
        """Bool [class, unit], meeting both structural clauses."""
        scores = self.scores.detach().expand(len(self.bias), -1)
        hard, cut_off = self.select(scores)
        merit = (scores - cut_off).cpu().numpy()
        return enforce_overlap_limit(hard.cpu().numpy() > 0, merit, self.network.layout, self.gamma)


def cold_start(
    pool: TrainingPool, batch: int, recipe: Recipe, rng: np.random.Generator
) -> LearnerState:
    """Rank each class's units by their squared gate gradient per cost, and add noise."""
    network, layout = pool.network, pool.network.layout
    heads = Heads.of(network)
    weight = torch.as_tensor(heads.weight, device=network.device)
    importance = torch.zeros(pool.classes, layout.units, device=network.device)
    for drawn in pool.draws(recipe.probe_steps, batch, rng):
        gates = weight.new_ones(*drawn.classes.shape, layout.units).requires_grad_()
        total = (network.features(drawn.batch, gates) * weight[drawn.classes]).sum()
        slopes = torch.autograd.grad(total, gates)[0]
        importance.index_add_(0, drawn.classes.flatten(), slopes.flatten(0, 1).square())
    finite(importance.sum(), STAGE, 0)
    ranks = (importance.cpu().numpy() / layout.costs).argsort(1, kind="stable").argsort(1)
    scores = 2 * ranks / layout.units + recipe.noise * rng.standard_normal(ranks.shape)
    return LearnerState(scores.astype(np.float32), heads, np.zeros((pool.classes,) * 2, np.float32))


def learn(
    learner: Learner,
    pool: TrainingPool,
    *,
    steps: int,
    batch: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[dict[str, float]]:
    """Run `steps` steps, and return the learning curve."""
    curve, recent = [], []
    take_step = replayed(learner.step, pool.network.device)
    progress(STAGE, 0, steps)
    for step, drawn in enumerate(pool.draws(steps, batch, rng), 1):
        recent.append(take_step(drawn, pace_at(step - 1, steps)))
        if step % REPORT_EVERY == 0 or step == steps:
            error, disagreement, _ = torch.stack(recent).mean(0)
            finite(learner.scores.sum(), STAGE, step)
            metrics = {
                "loss": finite(error, STAGE, step),
                "disagreement": float(disagreement),
                "overlap": float(recent[-1][2]),
            }
            curve.append({"step": step, **metrics})
            progress(STAGE, step, steps, **metrics)
            recent.clear()
    return curve


def pace_at(done: int, steps: int) -> float:
    """Full speed for the first half of the steps, then ever slower."""
    return min(1.0, 2 * (1 - done / steps))


def _rows(table: Tensor, classes: Tensor) -> Tensor:
    """`table[classes]`, by the one route whose gradient adds up in a fixed order."""
    return table.index_select(0, classes.flatten()).unflatten(0, classes.shape)
