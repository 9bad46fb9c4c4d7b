"""Masks by layer: for each module of the user's own model, a bool array [class, output]."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import safetensors.torch
import torch

from saved_engine.errors import InputError
from saved_engine.models.network import NO_UNIT, Network

MaskSource = str | Path | Mapping[str, Any]


def by_layer(network: Network, masks: np.ndarray) -> dict[str, np.ndarray]:
    """From [class, unit]. Layers that have no units are left out."""
    return {
        layer: masks.take(units, 1) | (units == NO_UNIT)
        for layer, units in network.units_by_layer().items()
        if (units != NO_UNIT).any()
    }


def by_unit(network: Network, given: Mapping[str, Any], classes: int) -> np.ndarray:
    """[class, unit]. Layers that are left out are kept whole."""
    layers = network.units_by_layer()
    if not given:
        raise InputError("The masks name no layer. `saved inspect` lists the names and widths.")
    for name in (name for name in given if name not in layers):
        near = difflib.get_close_matches(str(name), layers, cutoff=0)
        raise InputError(
            f"The masks name '{name}', and the model has no such linear or convolution layer "
            f"before its head. The nearest names are {', '.join(near)}; `saved inspect` lists all."
        )
    masks = np.ones((classes, network.layout.units), bool)
    own = {name: _checked(name, mask, classes, layers[name]) for name, mask in given.items()}
    for name, mask in own.items():
        rows, outputs = np.nonzero(~mask)
        masks[rows, layers[name][outputs]] = False
    for name, implied in by_layer(network, masks).items():
        if len(split := np.argwhere(own.get(name, True) & ~implied)):
            row, output = split[0]
            unit = layers[name][output]
            other = next(one for one in own if not own[one][row, layers[one] == unit].all())
            raise InputError(
                f"Output {output} of '{name}' is coupled to an output of '{other}', and class "
                f"{row} keeps only the first. Give masks that keep or cut them together. A layer "
                "that is left out is kept whole."
            )
    return masks


def read_masks(source: MaskSource) -> Mapping[str, Any]:
    if isinstance(source, Mapping):
        return source
    advice = "Give a dict, or an .npz or .safetensors file, with a bool array for each layer."
    if not isinstance(source, str | Path):
        raise InputError(f"The masks are a {type(source).__name__}. {advice}")
    try:
        if (path := Path(source).expanduser()).suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        with path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file))
    except (OSError, ValueError, BadZipFile, safetensors.SafetensorError) as error:
        raise InputError(f"{source} cannot be read as masks ({error}). {advice}") from error


def _checked(name: str, given: Any, classes: int, units: np.ndarray) -> np.ndarray:
    mask = np.asarray(given.detach().cpu().float() if torch.is_tensor(given) else given)
    if mask.shape != (classes, len(units)):
        raise InputError(
            f"The mask of '{name}' has the shape {list(mask.shape)}. Give [{classes}, "
            f"{len(units)}]: a row for each class, and a column for each output of the layer."
        )
    if not np.isin(mask, (0, 1)).all():
        raise InputError(f"The mask of '{name}' has other values than 0 and 1. Give booleans.")
    if not mask[:, units == NO_UNIT].all():
        raise InputError(
            f"The masks cut outputs of '{name}' that SAVED cannot cut exactly. If they are added "
            "to another layer's, give --residual-channels. Otherwise keep them."
        )
    return mask.astype(bool)
