"""From a score per class and unit to masks that meet the size budget exactly."""

import numpy as np
import torch
from torch import Tensor

from saved_engine.models.units import Layout


class Selector:
    """Keeps each class's best units for as long as the cut network stays within the budget."""

    def __init__(self, layout: Layout, size: float, device: torch.device) -> None:
        self.layout = layout
        self.budget = int(size * layout.total + 1e-6)
        self.group_of = torch.tensor(layout.group_of, device=device)
        self.own = torch.tensor([group.own for group in layout.groups], device=device)

    def __call__(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The 0/1 masks [class, unit], and each class's cut-off score [class, 1]."""
        ranked, order = scores.sort(dim=1, descending=True, stable=True)
        groups = self.group_of[order]
        parameters = self.own[groups].cumsum(1)  # [class, n]: with the best n + 1 units kept
        for link in self.layout.links:
            first, second = ((groups == at).cumsum(1) for at in (link.first, link.second))
            parameters += link.weights * first * second
        kept = parameters <= self.budget
        cut_off = ranked.gather(1, kept.sum(1, keepdim=True).clamp(max=scores.shape[1] - 1))
        return torch.zeros_like(scores).scatter_(1, order, kept.to(scores.dtype)), cut_off


def best_units(scores: np.ndarray, layout: Layout, size: float) -> np.ndarray:
    """Bool masks [class, unit] for scores that are not being learned."""
    masks, _ = Selector(layout, size, torch.device("cpu"))(torch.as_tensor(scores))
    return layout.effective(masks.numpy() > 0)


def random_masks(layout: Layout, classes: int, size: float, rng: np.random.Generator) -> np.ndarray:
    return best_units(rng.random((classes, layout.units)), layout, size)
