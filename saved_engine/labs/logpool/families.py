"""Where each supported architecture keeps the modules that write to its residual stream."""

from dataclasses import dataclass
from typing import Any

from saved_engine.errors import InputError


@dataclass(frozen=True)
class Family:
    """Module paths are relative to the base model (`blocks`, `final_norm`) or to a block."""

    title: str
    blocks: str
    projection: str  # the attention's output projection
    final_norm: str
    mlp_output: str = "mlp"
    attention_post_norm: str | None = None
    layer_norm: bool = False  # otherwise RMSNorm
    gain_offset: float = 0.0  # a norm multiplies by gain_offset + weight
    weight_is_in_by_out: bool = False
    needs_bos: bool = False
    # Fused attention needs memory linear in the positions, but omits Gemma 2's soft cap.
    attention: str = "sdpa"


FAMILIES = {
    "gpt2": Family("GPT-2", "h", "attn.c_proj", "ln_f", layer_norm=True, weight_is_in_by_out=True),
    "gpt_neox": Family(
        "GPT-NeoX/Pythia", "layers", "attention.dense", "final_layer_norm", layer_norm=True
    ),
    "llama": Family("Llama", "layers", "self_attn.o_proj", "norm", needs_bos=True),
    "gemma2": Family(
        "Gemma 2",
        "layers",
        "self_attn.o_proj",
        "norm",
        mlp_output="post_feedforward_layernorm",
        attention_post_norm="post_attention_layernorm",
        gain_offset=1.0,
        needs_bos=True,
        attention="eager",
    ),
}


def family_of(model_type: str | None) -> Family:
    """The family for a config's `model_type`."""
    if model_type not in FAMILIES:
        supported = ", ".join(family.title for family in FAMILIES.values())
        raise InputError(
            f"Models of type {model_type!r} are not supported: the lab has exact components "
            f"only for {supported}. Choose one of those, such as distilbert/distilgpt2."
        )
    return FAMILIES[model_type]


def component_names(config: Any) -> tuple[str, ...]:
    """`embed`, then each layer's heads and MLP, then `bias` if the model has any to collect."""
    names = ["embed"]
    for layer in range(config.num_hidden_layers):
        names += [f"L{layer}.H{head}" for head in range(config.num_attention_heads)]
        names.append(f"L{layer}.MLP")
    if family_of(config.model_type).layer_norm or config.attention_bias:
        names.append("bias")
    return tuple(names)
