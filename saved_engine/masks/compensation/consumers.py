"""Consumers: the layers that read units, and whose weights can make up for cut ones."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from saved_engine.models.network import Network

LAYERS = ("linear", "conv1d", "conv2d", "conv3d")
WIDEST = 8_192  # inputs of a layer; a wider one is not refitted


@dataclass(frozen=True, eq=False)
class Consumer:
    """A linear layer or a convolution; or the keys of an attention layer, which read its queries.

    A cut query channel is predicted from the kept ones of its head, and its key is added to theirs.
    """

    watched: str  # the weight of the layer whose input it reads or, for keys, whose output
    weight: str
    bias: str | None
    units: np.ndarray  # [channel] the unit that each is, or -1
    width: int  # the numbers that it reads at one position
    heads: int = 0  # above 0 for keys


def consumers_of(network: Network) -> list[Consumer]:
    weights, found, read = network.weights, [], dict[str, np.ndarray]()
    for site, span in zip(network.sites(), network.layout.spans, strict=True):
        units = np.arange(span.start, span.stop)
        for axis in site.axes:
            if axis.axis == 1 and axis.tensor.endswith("/weight"):
                channels = read.setdefault(axis.tensor, np.full(weights[axis.tensor].shape[1], -1))
                places = slice(None) if axis.positions is None else axis.positions
                channels[places] = units.repeat(axis.repeat)
        if site.keys:
            found.append(Consumer(site.axes[0].tensor, *site.keys, units, len(units), site.heads))
    for name, channels in read.items():
        bias = network.bias_of(name)
        found.append(Consumer(name, name, bias, channels, weights[name][0].numel()))
    return [one for one in found if one.width <= WIDEST]


@dataclass(frozen=True, eq=False)
class Call:
    """One use of a layer."""

    source: Tensor
    output: Tensor
    kernel: torch.Size  # empty for a linear layer
    options: dict[str, Any]

    def by_position(self, values: Tensor) -> Tensor:
        """[input, position, channel] of what is shaped as its source or its output."""
        return (values.movedim(1, -1) if self.kernel else values).unsqueeze(1).flatten(1, -2)

    def read_at(self, positions: Tensor) -> Tensor:
        """[input, sample, width] what it reads for the output's `positions` [input, sample]."""
        source, axes = self.source.detach(), len(self.kernel)
        each = torch.arange(len(source), device=source.device)[:, None]
        if not axes:
            return self.by_position(source)[each, positions]
        stride, dilation = (
            np.broadcast_to(self.options.get(name, 1), axes) for name in ("stride", "dilation")
        )
        reach, padding = dilation * (np.array(self.kernel) - 1), self.options.get("padding", 0)
        if isinstance(padding, str):
            padding = reach / 2 * (padding == "same")
        sides = [(int(n), int(n + 0.5)) for n in np.broadcast_to(padding, axes)[::-1]]
        patches = F.pad(source, sum(sides, ()))
        for at in range(axes):
            patches = patches.unfold(2 + at, reach[at] + 1, stride[at])[..., :: dilation[at]]
        place = torch.unravel_index(positions, self.output.shape[2:])
        return patches.movedim(1, 1 + axes)[(each, *place)].flatten(2)


class Watch(TorchFunctionMode):
    """Within it, each use of the named weights is noted, in any family of network."""

    def __init__(self, network: Network, names: Collection[str]) -> None:
        super().__init__()
        self.names = {id(network.weights[name]): name for name in names}
        self.calls: dict[str, list[Call]] = defaultdict(list)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__name__", "").split(".")[0] in LAYERS:
            given = dict(zip(("input", "weight", "bias"), args, strict=False)) | (kwargs or {})
            if name := self.names.get(id(given["weight"])):
                # A view of its own, so that its gradient is the one through this layer alone.
                source = given["input"] = given["input"].view_as(given["input"])
                output = function(**given)
                self.calls[name].append(Call(source, output, given["weight"].shape[2:], given))
                return output
        return function(*args, **kwargs or {})
