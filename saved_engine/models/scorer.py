"""Networks as plain modules, which take inputs as a user has them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from saved_engine.models.network import Batch, Network


class Scorer(nn.Module):
    """Inputs as a user has them → [input, output] scores, or [input] if there is one output."""

    def __init__(self, networks: Sequence[Network]) -> None:
        super().__init__()
        # A view would be saved with all that it views. Tensors that networks share stay shared.
        copies: dict[tuple[int, torch.Size], Tensor] = {}

        def compact(tensor: Tensor) -> Tensor:
            key = (tensor.data_ptr(), tensor.shape)
            if key not in copies:
                copies[key] = tensor.cpu().clone(memory_format=torch.contiguous_format)
            return copies[key]

        self.networks = nn.ModuleList(
            network.with_tensors({name: compact(one) for name, one in network.tensors.items()})
            for network in networks
        )

    def forward(self, *given: Tensor) -> Tensor:
        scores = self.scores(*given)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def scores(self, values: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        batch = Batch(values)
        if attention_mask is not None:
            words = self.networks.get_parameter("0.weights.words")
            batch = Batch(F.embedding(values, words), attention_mask != 0, values)
        scores = [network(batch) for network in self.networks]
        return scores[0] if len(scores) == 1 else torch.cat(scores, 1)
