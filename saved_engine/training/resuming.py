"""What training changes, as arrays for a checkpoint, and back."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saved_engine.storage.checkpoints import Arrays


@dataclass(frozen=True, eq=False)
class TrainingState:
    """With the random generators too, which dropout and augmentation draw from."""

    optimisers: Sequence[torch.optim.Optimizer]
    tensors: Mapping[str, Tensor]

    @property
    def device(self) -> torch.device:
        return next(iter(self.tensors.values())).device

    def arrays(self, done: int) -> dict[str, np.ndarray]:
        found = {**self.tensors, "random:cpu": torch.get_rng_state(), "done": torch.tensor(done)}
        if (device := self.device).type != "cpu":
            found[f"random:{device.type}"] = torch.get_device_module(device).get_rng_state(device)
        for number, optimiser in enumerate(self.optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                found |= {f"optimiser {number}:{index}:{name}": state[name] for name in state}
        return {name: value.detach().cpu().numpy() for name, value in found.items()}

    def resume(self, saved: Arrays) -> int:
        """Returns the steps that were done, perhaps on another device."""
        for number, optimiser in enumerate(self.optimisers):
            moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for key in (key for key in saved if key.startswith(f"optimiser {number}:")):
                _, index, name = key.split(":")
                moments[int(index)][name] = torch.tensor(saved[key])
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        for name, tensor in self.tensors.items():
            tensor.detach().copy_(torch.tensor(saved[name]))
        torch.set_rng_state(torch.tensor(saved["random:cpu"]))
        if (device := self.device).type != "cpu" and (key := f"random:{device.type}") in saved:
            torch.get_device_module(device).set_rng_state(torch.tensor(saved[key]), device)
        return int(saved["done"])
