"""From a live `nn.Module` to a `Model`, in the quickest family that copies it exactly."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import listed
from saved_engine.data.images import ImageSpec
from saved_engine.data.schema import NUMBER, with_discrete
from saved_engine.errors import InputError, InputWarning
from saved_engine.models import transformer_import as imports
from saved_engine.models.checks import MixesRows, Trial
from saved_engine.models.experts import run_every_expert
from saved_engine.models.general import building
from saved_engine.models.general.capture import NO_WORDS
from saved_engine.models.general.network import UNPADDED
from saved_engine.models.graph import GraphNetwork
from saved_engine.models.model import Model
from saved_engine.models.network import ENOUGH_IN_UNITS, HEAD_BIAS, HEAD_WEIGHT, PADDING, Network
from saved_engine.models.options import ModelOptions
from saved_engine.models.original import Logits, TextLogits, body_of, private_copy, text_config
from saved_engine.models.scorer import Scorer
from saved_engine.models.text import PAIRS, are_pairs, sentences_of, token_ids
from saved_engine.models.tracing import trace
from saved_engine.models.transformer import Transformer

MIXED_SIZE = 224  # for a model that states no size, on images of many sizes
TRIED = 4  # of the user's inputs
USUAL_TOKENS = 512  # for a model that states no limit


def convert_text(module: Any, name: str, data: Dataset, options: ModelOptions) -> Model:
    _require_one_answer(module, name)
    module, tokenizer = private_copy(module), options.tokenizer
    body, pairs = body_of(module), are_pairs(data.rows["text"])
    limit = min(_most_tokens(module), options.max_tokens or tokenizer.model_max_length)
    splitter, original = splitter_of(tokenizer, limit), TextLogits.of(module, tokenizer, pairs)
    by_length = data.rows["text"].iloc[np.argsort(data.rows["text"].str.len().to_numpy())]
    texts = by_length.iloc[np.linspace(0, len(data) - 1, TRIED).astype(int)].tolist()
    ids = torch.tensor(token_ids(splitter, texts, pairs)).long()
    _require_same_tokens(tokenizer, texts, pairs, limit, ids, name)
    raws = ids, ids[:1, ids[0] != PADDING]
    config: dict[str, Any] = {PAIRS: True} if pairs else {}

    def padded(raw: Tensor) -> Tensor:
        return original(raw, (raw != PADDING).long())

    def one_by_one(raw: Tensor) -> Tensor:
        return torch.cat([padded(row[None, row != PADDING]) for row in raw])

    try:
        trial = Trial.of(name, raws, padded)
    except MixesRows:  # if only padding disturbs it, it is never given any
        trial, config[UNPADDED] = Trial.of(name, raws, one_by_one), True
        Trial.of(name, (torch.cat([raws[1], raws[1].flip(1)]), raws[1]), padded)

    def quick() -> Network | None:
        if body is not module or module.config.model_type not in imports.TEXT_TYPES:
            return None
        if UNPADDED in config or original.separator is not None:  # it knows one token type
            return None
        network = imports.from_text_model(module)
        return type(network)(network.config | config, network.tensors)

    def general() -> Network:
        tables = [part for part in module.modules() if isinstance(part, nn.Embedding)]
        try:
            words = (tables[0] if body is None else body.get_input_embeddings()).weight
        except (NotImplementedError, AttributeError, IndexError) as error:
            raise InputError(NO_WORDS) from error
        text, known = ids[-1, ids[-1] != PADDING], config | {"most_tokens": limit}
        run_every_expert(module)
        return building.of_text(original, words, text, known, options.residual_channels)

    network = _copied(module, trial, quick, general, options)
    return Model(name, network, _class_names(module, network), tokenizer=splitter)


def splitter_of(tokenizer: Any, most_tokens: int) -> Tokenizer:
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(
            f"{type(tokenizer).__name__} is written in Python, and SAVED stores a tokenizer as a "
            "tokenizer.json. Give an equal PreTrainedTokenizerFast with --tokenizer."
        )
    splitter = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    splitter.no_padding()
    splitter.enable_truncation(most_tokens, direction=tokenizer.truncation_side)
    return splitter


def _require_same_tokens(
    tokenizer: Any, texts: list[str], pairs: bool, limit: int, ids: Tensor, name: str
) -> None:
    for text, own in zip(texts, ids, strict=True):
        parts = sentences_of(text) if pairs else (text,)
        theirs = tokenizer(*parts, truncation=True, max_length=limit)["input_ids"]
        if theirs != own[own != PADDING].tolist():
            raise InputError(
                f"The tokenizer of {name} does more than its tokenizer.json says, so SAVED would "
                f"read “{text[:60]}” differently. Save one with all its steps in that file."
            )


def _require_one_answer(module: nn.Module, name: str) -> None:
    config: Any = getattr(module, "config", None)
    problem = getattr(config, "problem_type", None)
    if problem in ("multi_label_classification", "regression") and config.num_labels > 1:
        task = "regression" if problem == "regression" else "multi-label"
        raise InputError(
            f"{name} is a {task} model: its outputs do not compete, so the largest is not its "
            "answer. To study one of them, give a module that returns that single logit."
        )


def _most_tokens(module: Any) -> int:
    """RoBERTa and its like count positions from after their padding id."""
    for path, table in module.named_modules():
        if path.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            return table.num_embeddings - table.padding_idx - 1
    stated = getattr(text_config(module), "max_position_embeddings", None)
    return stated if stated and stated > 0 else USUAL_TOKENS


def convert(
    module: nn.Module,
    name: str,
    data: Dataset,
    options: ModelOptions,
    spec: ImageSpec | None = None,
) -> Model:
    """A model that reads no text. `spec` is the preprocessing it states, if it states any."""
    if data.kind.has_tokens:
        raise InputError(
            f"{data.name} is text, and {name} comes with no tokenizer. Give its --tokenizer, or "
            "other data."
        )
    if wordy := [column.name for column in data.schema if column.type != NUMBER]:
        raise InputError(
            f"{name} takes numbers, and {data.name} has words or dates under {listed(wordy)}. "
            "Write them as the model's own codes, or leave them out with --ignore-columns."
        )
    _require_one_answer(module, name)
    module, few = private_copy(module), data.subset(np.arange(TRIED) % len(data))
    image = _image_spec(module, data, options, spec) if data.kind.has_pixels else None
    raw = torch.tensor(few.pixels(image) if image else np.nan_to_num(np.asarray(few.items)))
    shape, original = tuple(raw.shape[1:]), Logits(module)
    config = options.normalisation(shape[0])

    def ask(given: Tensor) -> Tensor:
        mean, std = (
            torch.tensor(config.get(part, [neutral])).view(-1, *[1] * (len(shape) - 1))
            for part, neutral in (("mean", 0), ("std", 1))
        )
        return original(((given / 255 if given.dtype == torch.uint8 else given) - mean) / std)

    def quick() -> Network:
        if getattr(getattr(module, "config", None), "model_type", None) in imports.VISION_TYPES:
            return imports.from_vision_model(module, config)
        if any(base.__module__ == imports.TIMM_VIT for base in type(module).__mro__):
            return imports.from_timm(module, config)
        return trace(original, shape, config)

    def general() -> Network:
        return building.of_numbers(original, shape, config, options.residual_channels)

    network = _copied(module, Trial.of(name, (raw, raw[:1]), ask), quick, general, options)
    model = Model(name, network, _class_names(module, network), image)
    if image:
        return model
    columns = with_discrete(data.schema, np.asarray(data.items)) if data.schema else ()
    features, signal = data.features or ("",) * shape[0], shape if shape[1:] else ()
    return replace(model, features=features, columns=columns, signal=signal)


def with_residual_channels(model: Model) -> Model:
    """A stored convolutional network or MLP, in the general family."""
    if not isinstance(network := model.network, GraphNetwork):
        return model
    config = {key: to for key, to in network.config.items() if key != "nodes"}
    bare = GraphNetwork({"nodes": network.config["nodes"]}, network.tensors)
    layers = [node["layer"] for node in bare.config["nodes"] if node["op"] in ("conv", "linear")]
    general = building.of_numbers(Logits(Scorer([bare])), model.input_shape, config, True, layers)
    return replace(model, network=general)


def _copied(
    module: nn.Module,
    trial: Trial,
    quick: Callable[[], Network | None],
    general: Callable[[], Network],
    options: ModelOptions,
) -> Network:
    """A quick family serves if it is exact, and has enough in units or no less than the general."""
    network, inexact = None, None
    with suppress(InputError):  # a variant that it knows it does not cover
        network = None if options.residual_channels else quick()
    try:
        if network is not None:
            trial.check_copy(network)
    except InputError as error:  # an unusual variant, or a fault of the importer's
        network, inexact = None, error
    if isinstance(network, Transformer):
        network = imports.with_module_names(network, module)
    if network is None or not network.layout.groups:
        try:
            network = _checked(trial, general())
        except InputError:
            _refuse_if_recurrent(module, trial.name)
            raise
    elif network.share_in_units() < ENOUGH_IN_UNITS:
        with suppress(InputError):  # size is then judged on all weights
            network = max(network, _checked(trial, general()), key=lambda one: one.share_in_units())
    if network.share_in_units() < ENOUGH_IN_UNITS:
        _refuse_if_recurrent(module, trial.name)
    if inexact:
        warnings.warn(f"{inexact} It runs in a slower way instead.", InputWarning, stacklevel=2)
    return _with_two_outputs(network)


def _refuse_if_recurrent(module: nn.Module, name: str) -> None:
    for path, part in module.named_modules():
        if isinstance(part, nn.RNNBase | nn.RNNCellBase):
            raise InputError(
                f"{name} rests on a recurrent layer, {path} ({type(part).__name__}), whose units "
                "SAVED cannot cut. Give a convolutional network or a transformer for this task."
            )


def _checked(trial: Trial, network: Network) -> Network:
    trial.check_copy(network)
    if not network.layout.groups:
        raise InputError(
            f"{trial.name} has no units that can be cut exactly. It needs a linear or convolution "
            "layer whose outputs reach another such layer with no norm mixing them."
        )
    trial.check_cut(network)
    return network


def _with_two_outputs(network: Network) -> Network:
    """A single logit z becomes the logits 0 and z, whose softmax is its sigmoid."""
    weight, bias = network.tensors[HEAD_WEIGHT], network.tensors[HEAD_BIAS]
    if len(bias) > 1:
        return network
    return network.with_head(*(torch.cat([torch.zeros_like(one), one]) for one in (weight, bias)))


def _image_spec(
    module: nn.Module, data: Dataset, options: ModelOptions, stated: ImageSpec | None
) -> ImageSpec:
    if stated is None:
        own = data.images.own_spec(np.inf, MIXED_SIZE)
        stems = (layer.in_channels for layer in module.modules() if isinstance(layer, nn.Conv2d))
        stated = replace(own, channels=next(stems, own.channels))
    return stated.of_side(options.size)


def _class_names(module: nn.Module, network: Network) -> tuple[str, ...]:
    """Numbers, unless the model names each output."""
    outputs = range(len(network.weights[HEAD_BIAS]))
    named = getattr(getattr(module, "config", None), "id2label", None) or {}
    names = [str(named[at] if len(named) == len(outputs) else at) for at in outputs]
    return tuple(str(at) if name == f"LABEL_{at}" else name for at, name in enumerate(names))
