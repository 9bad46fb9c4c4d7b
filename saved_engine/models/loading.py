"""Finding the model that a user names."""

import pickle
import re
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from saved_engine.data.dataset import Dataset
from saved_engine.errors import InputError
from saved_engine.models import hub, preprocessing
from saved_engine.models.convert import convert, convert_text
from saved_engine.models.model import Model
from saved_engine.models.options import ModelOptions
from saved_engine.storage.folders import MANIFEST, Entry
from saved_engine.storage.store import Store

ModelSource = str | Path | nn.Module | Model
HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


def load_model(
    source: ModelSource, data: Dataset, store: Store, options: ModelOptions | None = None
) -> Model:
    """`data` tells the input's shape to a model that does not state it."""
    options = options or ModelOptions()
    if isinstance(source, Model):
        return source
    if isinstance(source, nn.Module):
        return _from_module(source, type(source).__name__, data, options)
    return _from_name(str(source), data, store, options)


def _from_name(name: str, data: Dataset, store: Store, options: ModelOptions) -> Model:
    scheme, _, rest = name.partition(":")
    path = Path(name).expanduser()
    if scheme == "example":
        return Model.read(store.example("models", rest))
    if scheme == "stored":
        return Model.read(store.get("models", rest))
    if scheme == "torchvision":
        return _from_torchvision(rest, data, options)
    if scheme == "timm":
        module = hub.timm_module(rest, pretrained=not options.weights)
        return _from_module(_with_weights(module, options), name, data, options)
    if match := re.fullmatch(r"(.+\.py):(\w+)", name):
        module = _with_weights(_call(Path(match[1]).expanduser(), match[2]), options)
        return _from_module(module, f"{Path(match[1]).name}:{match[2]}", data, options)
    if (path / MANIFEST).exists() and not (path / "config.json").exists():
        return Model.read(Entry.open(path))
    if path.is_dir():
        return _from_hub(str(path), path.resolve().name, data, options)
    if path.exists():
        raise InputError(
            f"{name} is a file. A model is a folder, a hub name, timm:NAME or FILE.py:FUNCTION. "
            "Name the architecture with --model, and give a file of weights with --weights."
        )
    if not HUB_NAME.fullmatch(name):
        raise InputError(f"There is no model folder at {name}. Check the path.")
    return _from_hub(name, name, data, options)


def _from_hub(location: str, name: str, data: Dataset, options: ModelOptions) -> Model:
    if "architecture" in hub.read_config(location):
        return _from_module(hub.timm_module(location), name, data, options)
    if data.kind == "text":
        module, tokenizer = hub.text_classifier(location)
        model = convert_text(module, tokenizer, name, options.max_tokens)
        return replace(model, trained_on=hub.trained_on(location))
    module, spec, mean, std = hub.image_classifier(location)
    return convert(module, name, data, options.defaulting_to(mean, std), spec)


def _from_module(module: nn.Module, name: str, data: Dataset, options: ModelOptions) -> Model:
    if options.tokenizer is not None:
        return convert_text(module, options.tokenizer, name, options.max_tokens)
    stated: Any = getattr(module, "pretrained_cfg", None)
    if not stated or not stated.get("architecture"):
        return convert(module, name, data, options)
    spec, mean, std = preprocessing.of_timm(module)
    model = convert(module, name, data, options.defaulting_to(mean, std), spec)
    if len(names := stated.get("label_names") or ()) == len(model.classes):
        return replace(model, classes=tuple(names))
    return hub.with_imagenet_names(model) if stated["num_classes"] == 1000 else model


def _from_torchvision(name: str, data: Dataset, options: ModelOptions) -> Model:
    from torchvision import models

    with hub.fetching(f"torchvision:{name}"):
        weights = models.get_model_weights(name)["DEFAULT"]
        if options.weights:
            outputs = len(list(_read_weights(Path(options.weights)).values())[-1])
            module = _with_weights(models.get_model(name, num_classes=outputs), options)
        else:
            module = models.get_model(name, weights=weights)
    spec, mean, std = preprocessing.of_torchvision(weights.transforms())
    options = options.defaulting_to(mean, std)
    return hub.with_imagenet_names(convert(module, f"torchvision:{name}", data, options, spec))


def _call(file: Path, function: str) -> nn.Module:
    """Run the user's file. Only a command or a call that names it gets here."""
    if not file.is_file():
        raise InputError(f"There is no file {file}. Check the path.")
    try:
        with _importable(file.parent), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            build = runpy.run_path(str(file), run_name=file.stem).get(function)
            module = build() if build else None
    except Exception as error:
        raise InputError(f"{file}:{function} raised {error!r}. Mend it and try again.") from error
    if not isinstance(module, nn.Module):
        raise InputError(f"{file} needs a function {function}() that returns an nn.Module.")
    return module


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _with_weights(module: nn.Module, options: ModelOptions) -> nn.Module:
    if options.weights:
        try:
            module.load_state_dict(_read_weights(Path(options.weights)))
        except RuntimeError as error:
            faults = " ".join(str(error).split())[:400]
            raise InputError(
                f"{options.weights} does not fit the model: {faults} … "
                "Give the weights that were saved from this architecture."
            ) from error
    return module


def _read_weights(path: Path) -> dict[str, torch.Tensor]:
    if not path.is_file():
        raise InputError(f"There is no weights file {path}. Check the path.")
    try:
        if path.suffix == ".safetensors":
            state = safetensors.torch.load_file(path)
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, safetensors.SafetensorError, RuntimeError, EOFError) as error:
        raise InputError(
            f"{path} is damaged or holds more than tensors, so it is not loaded. Save the weights "
            "alone: safetensors.torch.save_file(model.state_dict(), path)."
        ) from error
    if not isinstance(state, dict):
        raise InputError(f"{path} holds no named weights. Save model.state_dict() in it.")
    for key in ("state_dict", "model_state_dict", "model", "net"):  # a training checkpoint
        state = state[key] if isinstance(state.get(key), dict) else state  # type: ignore[assignment]
    nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
    return state
