"""The terms of decomposition-aware training, and the image changes it trains under."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from saved_engine.masks.pool import CLASSES_A_STEP
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import Probe
from saved_engine.training.loop import shifted

TRIAL_IMAGES = 512
TOLERATED_LOSS = 0.03  # of accuracy, for a change of the images to count as harmless

Augment = Callable[[Tensor], Tensor]


@dataclass
class Activity(Probe):
    """Keeps each group's mean absolute activation [input, unit], with its gradient."""

    groups: list[Tensor] = field(default_factory=list)

    def record(self, key: tuple[str, Any], values: Tensor) -> None:
        if key[0] == "units":
            values = values.abs().unsqueeze(1).flatten(1, -2)
            if self.present is not None and values.shape[1] == self.present.shape[1]:
                values = values * self.present[..., None]
            self.groups.append(values.mean(1))

    def gather(self, parts: list[Self], order: Tensor) -> None:
        each = zip(*(part.groups for part in parts), strict=True)
        self.groups = [torch.cat(group)[order] for group in each]


def co_activation(groups: list[Tensor], labels: Tensor) -> Tensor:
    """The cosine between two classes' mean activations, averaged over pairs and groups.

    It is 0 when no unit fires for two classes.
    """
    same = labels[:, None] == labels
    first = ~same.tril(-1).any(1)  # of its class; `labels.unique()` would wait for the device
    members = (same & first[:, None]).float()  # [class or nothing, input]
    pairs = (first.sum() * (first.sum() - 1) // 2).clamp(min=1)
    profiles = [F.normalize(members @ group.float(), dim=1) for group in groups]
    return torch.stack([(p @ p.T).triu(1).sum() / pairs for p in profiles]).mean()


def contenders(logits: Tensor) -> Tensor:
    """[input, row] the top two classes and a random other, as LBMask samples them."""
    top = logits.topk(2).indices
    others = torch.rand_like(logits).scatter(1, top, -1).argmax(1, keepdim=True)
    return torch.cat([top, others], 1)[:, : min(CLASSES_A_STEP, logits.shape[1])]


def harmless_augmentation(inputs: Inputs, rows: np.ndarray, labels: np.ndarray) -> Augment:
    """Shifts and mirroring, as far as the model bears them: a mirrored digit is not that digit."""
    rows = rows[:: max(1, len(rows) // TRIAL_IMAGES)]

    def accuracy(change: Augment) -> float:
        logits = inputs.map(
            lambda batch, _: inputs.network(batch.moved(change(batch.points))), rows
        )
        return float((logits.argmax(1) == labels[rows]).mean())

    if inputs.kind.has_pixels:
        least = accuracy(torch.clone) - TOLERATED_LOSS
        for change in (partial(shifted, mirror=True), shifted):
            if accuracy(change) >= least:
                return change
    return torch.clone
