"""Reading transformers and timm checkpoints, from the hub or from a folder."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError

from saved_engine.data.hub_errors import fetching
from saved_engine.errors import InputError
from saved_engine.models.model import TRAINED_ON, Model, read_trained_on

ADAPTER_CONFIG = "adapter_config.json"


def pinned(location: str) -> tuple[str, dict[str, Any]]:
    """NAME@REVISION as the name, and the argument that the libraries take."""
    if "@" not in location or Path(location).is_dir():
        return location, {}
    name, _, revision = location.partition("@")
    return name, {"revision": revision}


def read_config(location: str) -> dict[str, Any]:
    """A folder or repository that holds only an adapter gives the adapter's config."""
    config = read_json(location, "config.json") or read_json(location, ADAPTER_CONFIG)
    if config is None or not {"model_type", "architecture", "peft_type"} & set(config):
        raise InputError(
            f'{location} has no config.json with a "model_type". Give a folder that transformers\' '
            'save_pretrained wrote, or add one to a local copy, such as "model_type": "bert".'
        )
    return config


def read_json(location: str, file: str) -> dict[str, Any] | None:
    name, revision = pinned(location)
    with fetching(location), suppress(RemoteEntryNotFoundError):
        path = Path(name, file) if Path(name).is_dir() else hf_hub_download(name, file, **revision)
        return json.loads(Path(path).read_bytes()) if Path(path).exists() else None
    return None


def timm_module(name: str, *, pretrained: bool = True, **changes: Any) -> Any:
    import timm

    prefix = "local-dir:" if Path(name).is_dir() else "hf-hub:" if "/" in name else ""
    with fetching(name):
        module = timm.create_model(prefix + name, pretrained=pretrained, **changes)
        if not (module.num_classes or pretrained):
            module.reset_classifier(2)  # for the weights that follow
    if not module.num_classes:
        raise untrained(name)
    return module


def with_timm_names(model: Model, stated: dict[str, Any]) -> Model:
    names = stated.get("label_names") or ()
    if isinstance(names, dict):  # from an output's number, which JSON has made a string
        names = {int(output): name for output, name in names.items()}
        names = [names.get(at, str(at)) for at in range(max(len(model.classes), max(names) + 1))]
    if len(names) == len(model.classes):
        return replace(model, classes=tuple(map(str, names)))
    return with_imagenet_names(model) if stated["num_classes"] == 1000 else model


def with_imagenet_names(model: Model) -> Model:
    from timm.data import ImageNetInfo

    info = ImageNetInfo()
    if len(model.classes) != info.num_classes():
        return model
    outputs = range(info.num_classes())
    return replace(
        model,
        classes=tuple(info.index_to_description(output) for output in outputs),
        aliases={info.index_to_label_name(output): output for output in outputs},
    )


def trained_on(location: str) -> np.ndarray | None:
    """The training rows that `saved train` recorded in this folder."""
    path = Path(location, TRAINED_ON)
    with fetching(location):
        return read_trained_on(path) if path.exists() else None


def untrained(name: str) -> InputError:
    return InputError(
        f"{name} has no trained classification head, so its decision boundary would be random. "
        f"Train it first: saved train --arch {name} --data YOUR_DATA --out FOLDER"
    )
