"""Split a model's logits exactly into the direct contributions of its components."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from saved_engine.errors import InputError
from saved_engine.labs.logpool.families import component_names, family_of

CHUNK = 64  # positions whose vocabulary-wide rows are held at once
RESIDUAL_TOLERANCE = 1e-4
LOGIT_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Components:
    """Component i's logits are `vectors[:, i] @ unembedding.T`, times the frozen cap ratio.

    They stay factored, because position × component × vocabulary would take gigabytes.
    """

    vectors: Tensor  # [position, component, width], after the final norm with its scale frozen
    unembedding: Tensor  # [vocabulary, width]
    cap: float | None  # the logits are cap · tanh(z / cap)
    masses: Tensor  # [component] mean length before the norm's gain
    errors: tuple[float, float] = (0, 0)  # of the stream and the logits, relative to their largest


def cap_ratio(logits: Tensor, cap: float) -> Tensor:
    """Capped over raw logits: scaling every part by it makes the parts sum to the capped logits."""
    scaled = logits / cap
    return torch.where(scaled == 0, 1.0, torch.tanh(scaled) / scaled)


class Splitter:
    """Takes one model apart, text by text, checking each time that the parts add up."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.family = family_of(model.config.model_type)
        self.names = component_names(model.config)
        self.blocks = model.base_model.get_submodule(self.family.blocks)
        self.final_norm = model.base_model.get_submodule(self.family.final_norm)
        self.cap = getattr(model.config, "final_logit_softcapping", None)
        self.weight = model.get_output_embeddings().weight.detach()
        # A constant added to every logit changes no gap, and removing it saves float32 digits.
        # A cap is not shift-invariant, so a capped model keeps its unembedding as it is.
        self.unembedding = self.weight if self.cap else self.weight - self.weight.mean(0)

    @torch.no_grad()
    def split(self, texts: Sequence[Sequence[int]]) -> Components:
        """The components at every position but the first of each text, in order."""
        sizes = [len(ids) - 1 for ids in texts]
        vectors = self.weight.new_empty(sum(sizes), len(self.names), self.weight.shape[1])
        lengths = self.weight.new_zeros(len(self.names))
        residual_error = logit_error = 0.0
        for ids, parts in zip(texts, vectors.split(sizes), strict=True):
            seen, logits = self._forward(ids)
            for index, part in enumerate(self._residual_parts(seen)):
                parts[:, index] = part
            stream = seen[self.final_norm]
            residual_error = max(residual_error, _check_residual(parts, stream))
            lengths += self._apply_final_norm(parts, stream)
            logit_error = max(logit_error, self._check_logits(parts, logits))
        masses, errors = lengths / len(vectors), (residual_error, logit_error)
        return Components(vectors, self.unembedding, self.cap, masses, errors)

    def _forward(self, ids: Sequence[int]) -> tuple[dict[nn.Module, Tensor], Tensor]:
        """One hooked pass: what the watched modules saw, and the logits, without position 0."""
        seen: dict[nn.Module, Tensor] = {}

        def keep_input(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            seen[module] = inputs[0][0, 1:]

        def keep_output(module: nn.Module, _: object, output: Tensor) -> None:
            seen[module] = output[0, 1:]

        with ExitStack() as hooks:
            projections = [block.get_submodule(self.family.projection) for block in self.blocks]
            for module in (self.blocks[0], self.final_norm, *projections):
                hooks.enter_context(module.register_forward_pre_hook(keep_input))
            for block in self.blocks:
                mlp = block.get_submodule(self.family.mlp_output)
                hooks.enter_context(mlp.register_forward_hook(keep_output))
            batch = torch.tensor([ids], device=self.weight.device)
            output = self.model(batch, attention_mask=torch.ones_like(batch), use_cache=False)
        return seen, output.logits[0, 1:]

    def _residual_parts(self, seen: dict[nn.Module, Tensor]) -> Iterator[Tensor]:
        """What each component adds to the residual stream, [position, width] each."""
        embedded = seen[self.blocks[0]]
        yield embedded
        biases = torch.zeros_like(embedded)
        heads = self.model.config.num_attention_heads
        for block in self.blocks:
            projection = block.get_submodule(self.family.projection)
            weight = projection.weight if self.family.weight_is_in_by_out else projection.weight.T
            mixed = seen[projection]
            scale = self._post_norm_scale(block, projection, mixed)
            for values, rows in zip(mixed.chunk(heads, -1), weight.chunk(heads), strict=True):
                yield values @ rows * scale
            if projection.bias is not None:
                biases += projection.bias * scale
            yield seen[block.get_submodule(self.family.mlp_output)]
        if self.names[-1] == "bias":
            yield biases

    def _post_norm_scale(self, block: Any, projection: Any, mixed: Tensor) -> Tensor | float:
        """Gemma 2 normalises the attention's output; frozen, that is one factor for all heads."""
        if self.family.attention_post_norm is None:
            return 1.0
        norm = block.get_submodule(self.family.attention_post_norm)
        return (self.family.gain_offset + norm.weight) / _frozen_scale(projection(mixed), norm)

    def _apply_final_norm(self, parts: Tensor, stream: Tensor) -> Tensor:
        """Normalise `parts` in place by the whole stream's scale; return their summed lengths."""
        if self.family.layer_norm:
            parts -= parts.mean(-1, keepdim=True)
            stream = stream - stream.mean(-1, keepdim=True)
        parts /= _frozen_scale(stream, self.final_norm)[:, None]
        lengths: Tensor = torch.linalg.vector_norm(parts, dim=-1).sum(0)
        parts *= self.family.gain_offset + self.final_norm.weight
        if self.family.layer_norm:
            parts[:, -1] += self.final_norm.bias
        return lengths

    def _check_logits(self, parts: Tensor, logits: Tensor) -> float:
        errors = []
        for total, expected in zip(parts.sum(1).split(CHUNK), logits.split(CHUNK), strict=True):
            rebuilt = total @ self.weight.T
            if self.cap:
                rebuilt *= cap_ratio(rebuilt, self.cap)
            errors.append(rebuilt.sub_(expected).abs_().max())
        size = torch.maximum(logits.max(), -logits.min()).clamp(min=1)
        return _require_within(torch.stack(errors).max() / size, LOGIT_TOLERANCE, "logits")


def _frozen_scale(stream: Tensor, norm: Any) -> Tensor:
    epsilon = norm.eps if hasattr(norm, "eps") else norm.variance_epsilon
    return torch.sqrt(stream.square().mean(-1, keepdim=True) + epsilon)


def _check_residual(parts: Tensor, stream: Tensor) -> float:
    size = stream.abs().max().clamp(min=torch.finfo(stream.dtype).tiny)
    error = (parts.sum(1) - stream).abs().max() / size
    return _require_within(error, RESIDUAL_TOLERANCE, "residual stream")


def _require_within(error: Tensor, tolerance: float, what: str) -> float:
    if not error <= tolerance:  # written so that NaN fails too
        raise InputError(
            f"The exactness check failed: the components miss the model's {what} by "
            f"{float(error):.1e} of the largest value (allowed: {tolerance:.0e}), so no gap would "
            "mean anything. Use a checkpoint with finite weights and an unmodified architecture."
        )
    return float(error)
