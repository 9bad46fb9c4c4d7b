"""A mixture of experts in a form that can be traced: every expert runs, on every token."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

NAME = "every_expert"


def run_every_expert(module: nn.Module) -> None:
    """Change a transformers model in place, if it has experts. Its answers stay the same."""
    for part in module.modules():
        if hasattr(part, "has_gate") and hasattr(part, "num_experts"):
            from transformers.integrations.moe import ExpertsInterface

            ExpertsInterface.register(NAME, _every_expert)
            part.config._experts_implementation = NAME  # type: ignore[union-attr]


def _every_expert(
    experts: Any, tokens: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    def layer(values: Tensor, name: str, expert: int) -> Tensor:
        weight = getattr(experts, name)[expert]
        bias = getattr(experts, f"{name}_bias")[expert] if experts.has_bias else None
        return F.linear(values, weight.T if experts.is_transposed else weight, bias)

    def output(expert: int) -> Tensor:
        if experts.has_gate:
            neurons = experts._apply_gate(layer(tokens, "gate_up_proj", expert))
        else:
            neurons = experts.act_fn(layer(tokens, "up_proj", expert))
        share = (top_k_weights * (top_k_index == expert)).sum(-1, keepdim=True)
        return share * layer(neurons, "down_proj", expert)

    return sum(map(output, range(1, experts.num_experts)), output(0))
