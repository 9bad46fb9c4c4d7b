"""Reading transformers and timm checkpoints, from the hub or from a folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download

from saved_engine.data.images import ImageSpec
from saved_engine.errors import InputError
from saved_engine.models import preprocessing
from saved_engine.models.convert import require_text_family
from saved_engine.models.model import TRAINED_ON, Model, read_trained_on


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """The libraries fail in many ways on a wrong name, a damaged file or a lost connection."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = next(iter(str(error).strip().splitlines()), repr(error))[:300]
        raise InputError(
            f"The model '{name}' could not be loaded: {cause} Check the name or the folder and, "
            "for a hub model, the connection."
        ) from error


def read_config(location: str, file: str = "config.json") -> dict[str, Any]:
    with fetching(location):
        local = Path(location).is_dir()
        path = Path(location, file) if local else Path(hf_hub_download(location, file))
        config = json.loads(path.read_bytes())
    if file == "config.json" and not {"model_type", "architecture"} & set(config):
        raise InputError(
            f'The config.json of {location} has no "model_type". Add one in a local copy, such '
            'as "model_type": "bert".'
        )
    return config


def text_classifier(location: str, classes: tuple[str, ...] | None = None) -> tuple[Any, Any]:
    """The model and its tokenizer. With `classes`, the head is new and still to be trained."""
    from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

    read_config(location)
    with fetching(location):
        require_text_family(AutoConfig.from_pretrained(location), location)
        module = _pretrained(AutoModelForSequenceClassification, location, classes)
        tokenizer = AutoTokenizer.from_pretrained(location)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(
            f"{location} has no tokenizer. Save it beside the model with save_pretrained."
        )
    return module, tokenizer


def image_classifier(
    location: str, classes: tuple[str, ...] | None = None
) -> tuple[Any, ImageSpec, list[float], list[float]]:
    """The model, and the size, mean and standard deviation of its preprocessing."""
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    with fetching(location):
        module = _pretrained(AutoModelForImageClassification, location, classes)
        steps = AutoImageProcessor.from_pretrained(location)
    return module, *preprocessing.of_processor(steps, module.config.num_channels)


def timm_module(name: str, *, pretrained: bool = True, **changes: Any) -> Any:
    import timm

    prefix = "local-dir:" if Path(name).is_dir() else "hf-hub:" if "/" in name else ""
    with fetching(name):
        module = timm.create_model(prefix + name, pretrained=pretrained, **changes)
    if not module.num_classes:
        raise _untrained(name)
    return module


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


def _pretrained(auto: Any, location: str, classes: tuple[str, ...] | None) -> Any:
    from transformers.utils import logging

    logging.set_verbosity_error()  # its report on missing weights becomes our own message
    logging.disable_progress_bar()
    new_head = {}
    if classes:
        new_head = {
            "id2label": dict(enumerate(classes)),
            "label2id": {name: output for output, name in enumerate(classes)},
            "ignore_mismatched_sizes": True,
        }
    module, report = auto.from_pretrained(
        location, dtype=torch.float32, output_loading_info=True, **new_head
    )
    if report["missing_keys"] and not classes:
        raise _untrained(location)
    return module


def _untrained(name: str) -> InputError:
    return InputError(
        f"{name} has no trained classification head, so its decision boundary would be random. "
        f"Train it first: saved train --arch {name} --data YOUR_DATA --out FOLDER"
    )
