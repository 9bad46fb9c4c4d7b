"""From a live `nn.Module` to a `Model`, checked against the module's own outputs."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from saved_engine.data.dataset import Dataset
from saved_engine.data.images import ImageSpec
from saved_engine.errors import InputError
from saved_engine.models import transformer_import as imports
from saved_engine.models.model import Model
from saved_engine.models.network import Batch, Network
from saved_engine.models.options import ModelOptions
from saved_engine.models.tracing import trace
from saved_engine.models.transformer import PADDING

TOLERANCE = 1e-3  # of the largest logit; folding batch norms rounds differently
MIXED_SIZE = 224  # for a model that states no size, on images of many sizes


def convert_text(module: Any, tokenizer: Any, name: str, max_tokens: int | None = None) -> Model:
    require_text_family(module.config, name)
    module = _private(module)
    network = imports.from_text_model(module)
    limit = min(len(network.weights["positions"]), max_tokens or tokenizer.model_max_length)
    splitter = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    splitter.no_padding()
    splitter.enable_truncation(limit)
    sample = ["A first sentence, to compare the copy with its original.", "And another."]
    encoded = tokenizer(
        sample, padding=True, padding_side="right", truncation=True, max_length=limit
    )
    ids, present = torch.tensor(encoded["input_ids"]), torch.tensor(encoded["attention_mask"])
    expected = module(input_ids=ids, attention_mask=present).logits
    _check(network, network.embed(ids.masked_fill(present == 0, PADDING)), expected, name)
    return Model(name, network, _class_names(module.config), tokenizer=splitter)


def require_text_family(config: Any, name: str) -> None:
    if config.model_type not in imports.TEXT_TYPES:
        raise InputError(
            f"{name} is a '{config.model_type}' model. Text models must be one of: "
            f"{', '.join(imports.TEXT_TYPES)}."
        )


def convert(
    module: nn.Module,
    name: str,
    data: Dataset,
    options: ModelOptions,
    spec: ImageSpec | None = None,
) -> Model:
    """An image or vector model. `spec` is the preprocessing it states, if it states any."""
    if data.kind == "text":
        raise InputError(
            f"{name} does not read text, and {data.name} is text. Give a BERT, DistilBERT or "
            "RoBERTa classifier (from Python, with its `tokenizer`), or other data."
        )
    module = _private(module)
    image = _image_spec(module, data, options, spec) if data.kind == "image" else None
    shape = image.shape if image else np.asarray(data.items).shape[1:]
    normalisation = options.normalisation(shape[0])
    config = getattr(module, "config", None)
    run: Callable[[Tensor], Tensor] = _Logits(module) if hasattr(config, "id2label") else module

    points = torch.rand(3, *shape, generator=torch.Generator().manual_seed(0))
    _require_logits(run, points, name)
    if getattr(config, "model_type", None) in imports.VISION_TYPES:
        network: Network = imports.from_vision_model(module, normalisation)
    elif any(base.__module__ == "timm.models.vision_transformer" for base in type(module).__mro__):
        network = imports.from_timm(module, normalisation)
    else:
        network = trace(run, shape, normalisation)  # type: ignore[arg-type]
    logits = _check(network, Batch(points), run(network.normalise(points)), name)
    if not network.layout.groups:
        raise InputError(
            f"{name} has no units that can be cut exactly. It needs a linear or convolution layer "
            "whose outputs feed exactly one other such layer."
        )
    numbered = tuple(map(str, range(logits.shape[1])))
    classes = _class_names(config) if isinstance(run, _Logits) else numbered
    return Model(name, network, classes, image, features=() if image else ("",) * shape[0])


class _Logits(nn.Module):
    """A transformers model as a plain function from pixels to logits."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixels).logits


def _private(module: nn.Module) -> Any:
    """Our own copy in eval mode, so that the caller's module stays as it is."""
    return copy.deepcopy(module).cpu().float().eval().requires_grad_(False)


def _image_spec(
    module: nn.Module, data: Dataset, options: ModelOptions, stated: ImageSpec | None
) -> ImageSpec:
    if stated is None:
        shapes = data.images.shapes
        same = (shapes[:, 1:] == shapes[0, 1:]).all()
        height, width = map(int, shapes[0, 1:]) if same else (MIXED_SIZE, MIXED_SIZE)
        stems = (layer.in_channels for layer in module.modules() if isinstance(layer, nn.Conv2d))
        stated = ImageSpec(next(stems, int(shapes[:, 0].max())), height, width)
    return replace(stated, height=options.size, width=options.size) if options.size else stated


def _require_logits(run: Callable[[Tensor], Tensor], points: Tensor, name: str) -> None:
    try:
        output = run(points)
    except Exception as error:
        raise InputError(
            f"{name} fails on inputs of shape {tuple(points.shape[1:])}: {error}. "
            "Check that this is the model's data, or set the image size with --size."
        ) from error
    if not isinstance(output, Tensor) or output.dim() != 2:
        raise InputError(f"{name} must return one tensor of logits, shaped [inputs, classes].")


def _check(network: Network, batch: Batch, expected: Tensor, name: str) -> Tensor:
    """Refuse a copy that does not compute what the original does."""
    if expected.shape[1] < 2:
        raise InputError(
            f"{name} has one output. It needs a logit for each of two or more classes."
        )
    if not expected.isfinite().all():
        raise InputError(f"{name} returns NaN or infinity. Check its weights.")
    unlike = f"{name} uses a variant of its architecture that SAVED cannot copy exactly"
    try:
        logits = network(batch)
    except (RuntimeError, KeyError) as error:
        raise InputError(f"{unlike} ({error}). docs/models.md lists those it can.") from error
    readings = (logits, logits.softmax(1), logits.log_softmax(1))
    error_size = min(float((reading - expected).abs().max()) for reading in readings)
    if not error_size <= TOLERANCE * max(1.0, float(expected.abs().max())):
        raise InputError(f"{unlike} (off by {error_size:.2g}). docs/models.md lists those it can.")
    return logits


def _class_names(config: Any) -> tuple[str, ...]:
    names = [str(config.id2label[index]) for index in range(len(config.id2label))]
    return tuple(str(at) if name == f"LABEL_{at}" else name for at, name in enumerate(names))
