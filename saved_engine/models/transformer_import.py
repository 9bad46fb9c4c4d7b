"""Copying the weights of transformers' and timm's encoders into a `Transformer`."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from saved_engine.errors import InputError
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT
from saved_engine.models.transformer import ACTIVATIONS, MODULES, Transformer

TEXT_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta")
VISION_TYPES = ("vit", "deit")
TIMM_VIT = "timm.models.vision_transformer"

# Our name for each part of a block → the paths it has in the libraries.
BLOCK_PARTS = {
    "query": "attention.self.query attention.q_lin attention.q_proj attention.attention.query",
    "key": "attention.self.key attention.k_lin attention.k_proj attention.attention.key",
    "value": "attention.self.value attention.v_lin attention.v_proj attention.attention.value",
    "qkv": "attn.qkv",
    "out": "attention.output.dense attention.out_lin attention.o_proj attn.proj",
    "norm1": "attention.output.LayerNorm sa_layer_norm layernorm_before norm1",
    "up": "intermediate.dense ffn.lin1 mlp.fc1",
    "down": "output.dense ffn.lin2 mlp.fc2",
    "norm2": "output.LayerNorm output_layer_norm layernorm_after norm2",
}


def from_text_model(model: Any) -> Transformer:
    config, base = model.config, model.base_model
    embeddings = base.embeddings
    # RoBERTa counts positions from after its padding id. One sentence has token type 0 throughout.
    offset = config.pad_token_id + 1 if "roberta" in config.model_type else 0
    positions = embeddings.position_embeddings.weight[offset:]
    if hasattr(embeddings, "token_type_embeddings"):
        positions = positions + embeddings.token_type_embeddings.weight[0]
    distilled = config.model_type == "distilbert"
    tensors = {
        "words": embeddings.word_embeddings.weight,
        "positions": positions,
        **_part("stem_norm", embeddings, "LayerNorm"),
        **_part("pooler", model, "bert.pooler.dense pre_classifier classifier.dense"),
        **_part("head", model, "classifier.out_proj classifier"),
    }
    settings = {
        "stem": "words",
        "pre_norm": False,
        "read": 1,
        "pooler": "relu" if distilled else "tanh",
        "activation": config.activation if distilled else config.hidden_act,
        "eps": embeddings.LayerNorm.eps,
    }
    return _assemble(settings, tensors, _blocks_of(base), config.num_attention_heads)


def from_vision_model(model: Any, normalisation: dict[str, Any]) -> Transformer:
    config, base = model.config, model.base_model
    embeddings = base.embeddings
    tokens = [embeddings.cls_token, getattr(embeddings, "distillation_token", None)]
    heads = [getattr(model, f"{n}classifier", None) for n in ("", "cls_", "distillation_")]
    tensors = {
        "positions": embeddings.position_embeddings[0],
        **_part("patches", embeddings, "patch_embeddings.projection"),
        **_part("final_norm", base, "layernorm"),
    }
    settings = normalisation | {"activation": config.hidden_act, "eps": config.layer_norm_eps}
    return _vision(settings, tensors, tokens, heads, _blocks_of(base), config.num_attention_heads)


def from_timm(model: Any, normalisation: dict[str, Any]) -> Transformer:
    if not (model.global_pool == "token" and torch.is_tensor(model.pos_embed)):
        raise InputError("This ViT does not read its class token.")
    tokens = [model.cls_token, getattr(model, "dist_token", None), model.reg_token]
    positions = model.pos_embed[0]
    if model.no_embed_class:
        positions = nn.functional.pad(positions, (0, 0, model.num_prefix_tokens, 0))
    tensors = {
        "positions": positions,
        **_part("patches", model, "patch_embed.proj"),
        **_part("stem_norm", model, "norm_pre"),
        **_part("final_norm", model, "norm fc_norm"),
    }
    first = model.blocks[0]
    settings = normalisation | {"activation": "gelu", "eps": first.norm1.eps}
    heads = [model.head, getattr(model, "head_dist", None)]
    return _vision(settings, tensors, tokens, heads, model.blocks, first.attn.num_heads)


def _vision(
    settings: dict[str, Any],
    tensors: dict[str, Tensor],
    tokens: list[Tensor | None],
    heads: list[Any],
    blocks: Iterable[nn.Module],
    attention_heads: int,
) -> Transformer:
    """A distilled DeiT averages two heads on two tokens, which is one head on both."""
    heads = [head for head in heads if head is not None]
    tensors["tokens"] = torch.cat([token[0] for token in tokens if token is not None])
    tensors[HEAD_WEIGHT] = torch.cat([head.weight for head in heads], 1) / len(heads)
    tensors[HEAD_BIAS] = torch.stack([head.bias for head in heads]).mean(0)
    settings = settings | {"stem": "patches", "pre_norm": True, "read": len(heads), "pooler": None}
    return _assemble(settings, tensors, blocks, attention_heads)


def _assemble(
    settings: dict[str, Any], tensors: dict[str, Tensor], blocks: Iterable[nn.Module], heads: int
) -> Transformer:
    if settings["activation"] not in ACTIVATIONS:
        raise InputError(f"Its activation, {settings['activation']}, is not a plain transformer's.")
    blocks, widths = list(blocks), []
    weights = [id(weight) for block in blocks for weight in block.parameters()]
    if len(set(weights)) < len(weights):
        raise InputError("This transformer's layers share their weights.")
    for at, block in enumerate(blocks):
        tensors |= {f"{at}/{name}": tensor for name, tensor in _block_tensors(block).items()}
        width = len(tensors[f"{at}/query/bias"]) // heads
        widths.append({"keys": [width] * heads, "values": [width] * heads})
    config = settings | {"blocks": widths, "scale": width**-0.5}
    return Transformer(config, {name: tensor.detach() for name, tensor in tensors.items()})


def _block_tensors(block: nn.Module) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for name, paths in BLOCK_PARTS.items():
        tensors |= _part(name, block, paths)
    known = (*" ".join(BLOCK_PARTS.values()).split(), "ls1", "ls2")
    others = [name for name, _ in block.named_parameters() if name.rpartition(".")[0] not in known]
    if others or "norm1/weight" not in tensors:
        raise InputError("Its blocks have other parts than a plain transformer's.")
    for part in ("weight", "bias"):
        if f"qkv/{part}" in tensors:
            names = (f"{name}/{part}" for name in ("query", "key", "value"))
            tensors |= zip(names, tensors.pop(f"qkv/{part}").chunk(3), strict=True)
        for name, scale in (("out", "ls1"), ("down", "ls2")):  # timm's LayerScale folds away
            if (gamma := getattr(getattr(block, scale, None), "gamma", None)) is not None:
                tensors[f"{name}/{part}"] = (tensors[f"{name}/{part}"].t() * gamma).t()
    return tensors


def _blocks_of(base: nn.Module) -> nn.ModuleList:
    return next(module for module in base.modules() if isinstance(module, nn.ModuleList))


def _part(name: str, parent: nn.Module, paths: str) -> dict[str, Tensor]:
    """The weight and bias at the first of `paths` that has any."""
    found = dict(parent.named_parameters())
    for path in paths.split():
        if (weight := found.get(f"{path}.weight")) is not None:
            bias = found.get(f"{path}.bias", torch.zeros(len(weight)))
            return {f"{name}/weight": weight, f"{name}/bias": bias}
    return {}


def with_module_names(network: Transformer, model: nn.Module) -> Transformer:
    """The copy shares its weights' memory with the model, and that tells which is which."""
    ours = {weight.data_ptr(): name for name, weight in network.weights.items()}
    modules = {}
    for path, layer in model.named_modules():
        if isinstance(layer, nn.Linear):
            rows = (ours.get(row.data_ptr()) for row in layer.weight)  # a fused layer starts three
            if own := [name for name in rows if name and name != HEAD_WEIGHT]:
                modules[path] = own
    return Transformer(network.config | {MODULES: modules}, network.tensors)
