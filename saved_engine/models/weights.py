"""A file of weights, as training scripts and frameworks save it. No code in it is run."""

import re
import zipfile
from collections import OrderedDict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from saved_engine.data.headers import listed
from saved_engine.errors import InputError

State = dict[str, Tensor]
USUAL_KEYS = ("state_dict", "model_state_dict", "model", "net")
AVERAGE = re.compile(r"(?<![a-z])(ema|swa)(?![a-z])", re.IGNORECASE)
SAVE_WEIGHTS = "safetensors.torch.save_file(model.state_dict(), path)"


class _Settings:
    """Stands in for any class or function that a checkpoint names, and gives a plain dict."""

    def __new__(cls, *_: object) -> Any:
        return OrderedDict()


class _Array:
    """The same for NumPy's objects, whose state is no dict."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def read_weights(file: str, *, averaged: bool = False) -> State:
    """`file` may end in :KEY. With `averaged`, a moving average of the weights comes first."""
    path, chosen = Path(file).expanduser(), None
    if not path.is_file() and ":" in path.name:
        start, _, chosen = file.rpartition(":")
        path = Path(start).expanduser()
    if not path.is_file():
        raise InputError(f"There is no weights file {path}. Check the path.")
    try:
        stored = safetensors.torch.load_file(path) if path.suffix == ".safetensors" else _load(path)
    except OSError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(
            f"{path} is damaged or holds more than tensors, as a pickled or TorchScript module "
            f"does, so it is not loaded. Save the weights alone: {SAVE_WEIGHTS}."
        ) from error
    states = dict(_states(stored))
    if not states:
        raise InputError(f"{path} holds no named weights. Save model.state_dict() in it.")
    most = max(map(len, states.values()))
    averages = [key for key in states if AVERAGE.search(key) and 2 * len(states[key]) > most]
    usual = [key for key in USUAL_KEYS if key in states][:1]
    others = usual or [key for key, state in states.items() if len(state) == most]
    keys = averages if averaged and averages else list(dict.fromkeys(others + averages))
    if chosen not in states and (chosen or len(keys) > 1):
        raise _several(str(path), keys, f"Choose one, as in --weights {path}:{keys[-1]}")
    state = states[chosen or keys[0]]
    return {name.replace("_orig_mod.", ""): one for name, one in state.items()}  # torch.compile's


def _load(path: Path) -> object:
    zipped = zipfile.is_zipfile(path)
    named = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipped else []
    # torch knows a stand-in by its name and its class, so each gets a class of its own.
    stand_ins: list[Any] = [
        (type(name, (_Array if name.startswith("numpy") else _Settings,), {}), name)
        for name in named
    ]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, map_location="cpu", weights_only=True)


def _states(stored: object, key: str = "") -> Iterator[tuple[str, State]]:
    """Each dict of named tensors, at the top of a checkpoint or under its keys."""
    if isinstance(stored, dict):
        named = {name: one for name, one in stored.items() if isinstance(name, str)}
        if tensors := {name: one for name, one in named.items() if isinstance(one, Tensor)}:
            yield key, tensors
        for name, inner in named.items() if key.count("/") < 2 else ():
            yield from _states(inner, f"{key}/{name}" if key else name)


def without_prefix(state: State, names: Collection[str], file: str) -> State:
    """The part that lies under a wrapper's prefix, as `net.` or `module.`; `names` tell which."""
    shares: dict[str, int] = {}
    for key in state:
        starts = [0, *(at + 1 for at, letter in enumerate(key) if letter == ".")]
        for start in starts:
            shares[key[:start]] = shares.get(key[:start], 0) + (key[start:] in names)
    best = [prefix for prefix, count in shares.items() if count == max(shares.values())]
    if "" not in best and len(best) > 1:
        raise _several(file, best, f"Save the one to study alone: {SAVE_WEIGHTS}")
    prefix = min(best, key=len)
    return {key.removeprefix(prefix): one for key, one in state.items() if key.startswith(prefix)}


def load_into(module: nn.Module, file: str, *, any_classes: bool = False) -> None:
    """With `any_classes`, the module's heads take the number of outputs that the file has."""
    stored = read_weights(file, averaged=hasattr(module, "pretrained_cfg"))  # as timm does
    state = without_prefix(stored, module.state_dict(), file)
    for name, child in module.named_children() if any_classes else ():
        if name.lower().startswith("aux"):  # a head for training alone, which may not be saved
            state |= child.state_dict(prefix=f"{name}.")
    if any_classes:
        _resize_heads(module, state)
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(
            f"{file} does not fit the model: {' '.join(str(error).split())[:400]} … "
            "Give the weights that were saved from this architecture."
        ) from error


def _resize_heads(module: nn.Module, state: State) -> None:
    layers = {n: one for n, one in module.named_modules() if isinstance(one, nn.Linear | nn.Conv2d)}
    outputs = getattr(module, "num_classes", None) or len([*layers.values()][-1].weight)
    for name, layer in layers.items():
        for part, own in list(layer.named_parameters()):
            given = state.get(f"{name}.{part}", own)
            if len(own) == outputs != len(given) and given.shape[1:] == own.shape[1:]:
                setattr(layer, part, nn.Parameter(given.float()))


def _several(file: str, places: list[str], fix: str) -> InputError:
    return InputError(f"{file} holds several models, under {listed(places)}. {fix}.")
