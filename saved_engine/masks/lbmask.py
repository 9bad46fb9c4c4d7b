"""LBMask: structured masks learned through a straight-through estimator."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saved_engine.masks.heads import Heads
from saved_engine.masks.overlap import enforce_overlap_limit
from saved_engine.masks.pool import TrainingBatch
from saved_engine.masks.recipe import Recipe
from saved_engine.masks.selection import Selector
from saved_engine.models.inputs import Inputs
from saved_engine.replay import Number, descend

MEASURES = ("loss", "disagreement", "overlap")  # of one step
OVERLAP_MARGIN = 0.01  # aim this far below γ, so that little is left to repair


@dataclass(frozen=True, eq=False)
class LearnerState:
    """All that learning changes, and so all that a warm start needs."""

    scores: np.ndarray  # [class, unit], or [1, unit] for one mask common to all classes
    heads: Heads
    multipliers: np.ndarray  # [class, class]
    overlap: float = math.inf  # of the masks that these scores gave, if they are a stored run's
    limits: tuple[float, float] | None = None  # the size and the γ that they were learned for


class Learner:
    """The scores, heads and overlap multipliers, and one step of learning them."""

    def __init__(
        self, inputs: Inputs, start: LearnerState, size: float, gamma: float, recipe: Recipe
    ) -> None:
        network, self.precision = inputs.network, inputs.precision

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
        self.usual_error = tensor(np.array(-1))  # negative until the first step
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
        with self.precision():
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
        self.usual_error.copy_(self.usual_error.where(self.usual_error >= 0, error.detach()))
        return self.usual_error.lerp_(error.detach(), 0.1).clamp(min=1e-8)

    def step(self, drawn: TrainingBatch, pace: Number) -> Tensor:
        """Returns the values of MEASURES, on the device."""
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

    @property
    def changing(self) -> dict[str, Tensor]:
        """What a step changes, beside the optimiser's moments."""
        return {
            name: getattr(self, name)
            for name in ("scores", "weight", "bias", "multipliers", "usual_error")
        }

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


def _rows(table: Tensor, classes: Tensor) -> Tensor:
    """`table[classes]`, by the one route whose gradient adds up in a fixed order on a CPU."""
    return table.index_select(0, classes.flatten()).unflatten(0, classes.shape)
