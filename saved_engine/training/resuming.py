"""torch's state as arrays for a checkpoint, and back."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from saved_engine.storage.checkpoints import Arrays


def snapshot(
    optimiser: torch.optim.Optimizer, tensors: Mapping[str, Tensor]
) -> dict[str, np.ndarray]:
    """The optimiser's moments, and `tensors`: whatever else a step changes."""
    moments = {
        f"optimiser:{index}:{name}": value
        for index, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }
    return {name: value.detach().cpu().numpy() for name, value in {**moments, **tensors}.items()}


def restore(saved: Arrays, optimiser: torch.optim.Optimizer, tensors: Mapping[str, Tensor]) -> None:
    moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, values in saved.items():
        if key.startswith("optimiser:"):
            _, index, name = key.split(":")
            moments[int(index)][name] = torch.tensor(values)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    for name, tensor in tensors.items():
        tensor.detach().copy_(torch.tensor(saved[name]))


def training_state(
    optimiser: torch.optim.Optimizer, tensors: Mapping[str, Tensor], done: int
) -> Arrays:
    """With the random generators' states too, which dropout and augmentation draw from."""
    random = {"random:cpu": torch.get_rng_state()}
    if (device := _device(tensors)).type != "cpu":
        random[f"random:{device.type}"] = torch.get_device_module(device).get_rng_state(device)
    return snapshot(optimiser, {**tensors, **random}) | {"done": np.array(done)}


def resume_training(
    saved: Arrays, optimiser: torch.optim.Optimizer, tensors: Mapping[str, Tensor]
) -> int:
    """Returns the steps that were done."""
    restore(saved, optimiser, tensors)
    torch.set_rng_state(torch.tensor(saved["random:cpu"]))
    if (device := _device(tensors)).type != "cpu":
        state = torch.tensor(saved[f"random:{device.type}"])
        torch.get_device_module(device).set_rng_state(state, device)
    return int(saved["done"])


def _device(tensors: Mapping[str, Tensor]) -> torch.device:
    return next(iter(tensors.values())).device
