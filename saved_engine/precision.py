"""The precision that learning runs in. Evidence is always float32."""

import os
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from saved_engine.devices import abilities, is_out_of_memory
from saved_engine.errors import InputError

CHOICES = ("auto", "float32", "bfloat16")
TRIAL_INPUTS = 16
TOLERANCE = 0.02  # the shipped examples are at 0.002 to 0.005


def learning_precision(
    device: torch.device, trial: Callable[[], Tensor], *, may_gain: bool
) -> Callable[[], torch.autocast]:
    """What SAVED_PRECISION names, or bfloat16 if it `may_gain` time and leaves `trial()` alike.

    `trial` gives the [input, class] logits of a few inputs.
    """
    for_cpu = os.environ.get("SAVED_CPU_PRECISION") if device.type == "cpu" else None
    wanted = os.environ.get("SAVED_PRECISION") or for_cpu or "auto"
    if wanted not in CHOICES:
        raise InputError(f"There is no precision '{wanted}'. Use one of: {', '.join(CHOICES)}.")
    is_low = wanted == "bfloat16"
    if wanted == "auto" and may_gain and abilities(device).has_bfloat16(device):
        is_low = rounding_error(device, trial) <= TOLERANCE
    return partial(torch.autocast, device.type, torch.bfloat16, enabled=is_low)


@torch.no_grad()
def rounding_error(device: torch.device, trial: Callable[[], Tensor]) -> float:
    """How far bfloat16 moves the gaps between classes, over how far they vary between inputs."""
    exact = trial().diff()
    try:
        with torch.autocast(device.type, torch.bfloat16):
            rounded = trial().float().diff()
    except RuntimeError as error:  # some operations, as on complex numbers, have no bfloat16
        if is_out_of_memory(error):
            raise
        return torch.inf
    return float((rounded - exact).norm() / (exact - exact.mean(0)).norm())
