"""The user's module as a plain function from inputs to logits."""

import copy
import inspect
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from saved_engine.errors import InputError

REPARAMETRISING = (BasePruningMethod, SpectralNorm, WeightNorm)


class Logits(nn.Module):
    """Of a tuple, the first output counts; of a dict, "logits", or else the first."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Tensor:
        return logits_in(self.model(*inputs))


class TextLogits(Logits):
    """With `separator`, the tokens after the first such token are the second sentence."""

    def __init__(self, model: Any, padding: int, separator: int | None = None) -> None:
        super().__init__(model)
        self.padding, self.separator = padding, separator
        self.roles = _roles(model, separator is not None)

    def forward(self, *inputs: Tensor) -> Tensor:
        ids, present = inputs
        known = {"ids": ids.masked_fill(present == 0, self.padding), "mask": present}
        known["types"] = torch.zeros_like(ids)
        if self.separator is not None:
            ends = (ids == self.separator).long()
            known["types"] = (ends.cumsum(1) > ends).long() * present
        return logits_in(self.model(**{name: known[role] for name, role in self.roles.items()}))

    @classmethod
    def of(cls, model: Any, tokenizer: Any, pairs: bool) -> "TextLogits":
        """A decoder finds its last token by the padding, so one that has none is given some."""
        config = text_config(model)
        if getattr(config, "pad_token_id", None) is None:
            spare = (tokenizer.pad_token_id, tokenizer.eos_token_id, 0)
            config.pad_token_id = next(token for token in spare if token is not None)
        if getattr(config, "use_cache", False):
            config.use_cache = False
        typed = pairs and any(tokenizer("a", "b").get("token_type_ids", ()))
        return cls(model, config.pad_token_id, tokenizer.sep_token_id if typed else None)


def _roles(model: Any, typed: bool) -> dict[str, str]:
    """Each argument of `forward` that gets the tokens' ids, their mask or their types."""
    first, *others = inspect.signature(model.forward).parameters.values()
    if first.kind in (first.VAR_POSITIONAL, first.VAR_KEYWORD) or body_of(model) is model:
        usual = {"input_ids": "ids", "attention_mask": "mask"}
        return usual | ({"token_type_ids": "types"} if typed else {})
    masks = [one.name for one in others if "mask" in one.name]
    types = [one for one in others if "type" in one.name or "seg" in one.name]
    needed = {one.name: "types" for one in types if typed or one.default is one.empty}
    return {first.name: "ids", **dict.fromkeys(masks[:1], "mask"), **needed}


def body_of(model: nn.Module) -> Any:
    """The transformers model that `model` is, or puts a head on; else None."""
    return next((part for part in model.modules() if hasattr(part, "base_model_prefix")), None)


def text_config(model: nn.Module) -> Any:
    body = body_of(model)
    return SimpleNamespace() if body is None else body.config.get_text_config()


def inner_path(path: str) -> str:
    """A path in `Logits`, as it is in the user's module."""
    return path.partition(".")[2]


def logits_in(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        output = output.get("logits", next(iter(output.values()), None))
    elif isinstance(output, tuple | list):
        output = getattr(output, "logits", next(iter(output), None))
    if not (isinstance(output, Tensor) and output.dim() in (1, 2) and output.is_floating_point()):
        raise InputError(
            "The model must return logits shaped [inputs, classes]: alone, first in a tuple, or "
            'under "logits" in a dict.'
        )
    return output


def private_copy(module: nn.Module) -> Any:
    """In eval mode and with plain weights. The caller's module stays as it is."""
    computed = (one for part in module.modules() for one in vars(part).values())
    detached = {id(one): one.detach().clone() for one in computed if torch.is_tensor(one)}
    copied = copy.deepcopy(module, detached).cpu().float().eval()
    for part in copied.modules():
        for key, hook in list(part._forward_pre_hooks.items()):
            if isinstance(hook, REPARAMETRISING):
                hook.remove(part)
                del part._forward_pre_hooks[key]
    return copied.requires_grad_(False)
