"""Finding the model that a user names."""

import re
import runpy
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from saved_engine.data.dataset import Dataset
from saved_engine.data.hub_errors import fetching
from saved_engine.errors import InputError
from saved_engine.models import hub, preprocessing, pretrained
from saved_engine.models.convert import convert, convert_text, with_residual_channels
from saved_engine.models.foreign import refusal, refuse_foreign
from saved_engine.models.model import Model
from saved_engine.models.options import ModelOptions
from saved_engine.models.original import private_copy
from saved_engine.models.preprocessing import Preprocessing
from saved_engine.models.record import stored_entry
from saved_engine.models.weights import load_into
from saved_engine.options import refuse_unused
from saved_engine.storage.store import Store

ModelSource = str | Path | nn.Module | Model
HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?(@[\w./-]+)?")


def load_model(
    source: ModelSource, data: Dataset, store: Store, options: ModelOptions | None = None
) -> Model:
    """`data` tells the input's shape to a model that does not state it."""
    options = options or ModelOptions()
    if options.weights and not isinstance(source, str | Path):
        raise InputError("Load the weights into your module yourself, and leave out `weights`.")
    options.require_suited_to(data.kind)
    if isinstance(options.tokenizer, str | Path):
        options = replace(options, tokenizer=pretrained.tokenizer_at(str(options.tokenizer)))
    if isinstance(source, Model):
        return _ready(source, options)
    if isinstance(source, str | Path):
        return _from_name(str(source), data, store, options)
    return _from_module(source, type(source).__name__, data, options)


def _from_name(name: str, data: Dataset, store: Store, options: ModelOptions) -> Model:
    scheme, _, rest = name.partition(":")
    path = Path(name).expanduser()
    if entry := stored_entry(name, store):
        return _ready(Model.read(entry), options)
    if scheme == "torchvision":
        return _from_torchvision(rest, data, options)
    if scheme == "timm":
        return _from_timm(rest, name, data, options)
    if match := re.fullmatch(r"(.+\.py):(\w+)", name):
        module = _call(Path(match[1]).expanduser(), match[2])
        if options.weights:
            load_into(module, options.weights)
        return _from_module(module, f"{Path(match[1]).name}:{match[2]}", data, options)
    if path.is_file():
        raise refusal(name, path.suffix.lower())
    if path.exists():
        return _from_hub(str(path), path.resolve().name, data, options)
    if not HUB_NAME.fullmatch(name):
        raise InputError(f"There is no model folder at {name}. Check the path.")
    return _from_hub(name, name, data, options)


def _ready(model: Model, options: ModelOptions) -> Model:
    own = vars(options) | {"residual_channels": None}
    refuse_unused("on a model that SAVED made, which has its own weights and preprocessing", **own)
    wider = with_residual_channels(model) if options.residual_channels else model
    if wider is model:
        why = "on this model: give it where the original is first loaded or trained"
        refuse_unused(why, residual_channels=options.residual_channels)
    return wider


def _from_hub(location: str, name: str, data: Dataset, options: ModelOptions) -> Model:
    if "architecture" in hub.read_config(location):
        return _from_timm(location, name, data, options)
    if data.kind.has_tokens:
        module, tokenizer = pretrained.text_classifier(location, weights=options.weights)
        options = replace(options, tokenizer=options.tokenizer or tokenizer)
        model = convert_text(module, name, data, options)
        return model if options.weights else replace(model, trained_on=hub.trained_on(location))
    module, processor = pretrained.image_classifier(location, weights=options.weights)
    steps = preprocessing.for_model(module, processor)
    model = _prepared_by(steps, module, name, data, options)
    return hub.with_imagenet_names(model) if model.classes[0].startswith("tench") else model


def _from_timm(location: str, name: str, data: Dataset, options: ModelOptions) -> Model:
    module = hub.timm_module(location, pretrained=not options.weights)
    if options.weights:
        load_into(module, options.weights, any_classes=True)
    return _from_module(module, name, data, options)


def _from_module(module: Any, name: str, data: Dataset, options: ModelOptions) -> Model:
    refuse_foreign(module, name)
    while hasattr(module, "_orig_mod") or isinstance(module, nn.DataParallel):
        module = next(module.children())  # what torch.compile or DataParallel wraps
    if hasattr(module, "merge_and_unload"):  # a PeftModel
        module = private_copy(module).merge_and_unload()
    if options.tokenizer is not None:
        return convert_text(module, name, data, options)
    stated: Any = getattr(module, "pretrained_cfg", None)
    if not stated or not stated.get("architecture"):
        return convert(module, name, data, options)
    model = _prepared_by(preprocessing.of_timm(module), module, name, data, options)
    return hub.with_timm_names(model, stated)


def _from_torchvision(name: str, data: Dataset, options: ModelOptions) -> Model:
    from torchvision import models

    with fetching(f"torchvision:{name}"), warnings.catch_warnings(action="ignore"):
        weights = models.get_model_weights(name)["DEFAULT"]
        module: Any = models.get_model(name, weights=None if options.weights else weights)
    if options.weights:
        load_into(module, options.weights, any_classes=True)
        if hasattr(module, "transform_input"):  # torchvision sets it along with its own weights
            module.transform_input = True
    steps = preprocessing.of_torchvision(weights.transforms())
    return hub.with_imagenet_names(
        _prepared_by(steps, module, f"torchvision:{name}", data, options)
    )


def _prepared_by(
    steps: Preprocessing, module: nn.Module, name: str, data: Dataset, options: ModelOptions
) -> Model:
    model = convert(module, name, data, options.defaulting_to(steps.mean, steps.std), steps.spec)
    return replace(model, notes=steps.notes(data)) if model.image and not options.size else model


def _call(file: Path, function: str) -> nn.Module:
    """Run the user's file. Only a command or a call that names it gets here."""
    if not file.is_file():
        raise InputError(f"There is no file {file}. Check the path.")
    sys.path.insert(0, str(file.parent))
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # and no card's
            build = runpy.run_path(str(file), run_name=file.stem).get(function)
            module = build() if build else None
    except Exception as error:
        raise InputError(f"{file}:{function} raised {error!r}. Mend it and try again.") from error
    finally:
        sys.path.remove(str(file.parent))
    if not isinstance(module, nn.Module):
        raise InputError(f"{file} needs a function {function}() that returns an nn.Module.")
    return module
