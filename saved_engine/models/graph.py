"""Convolutional networks and MLPs, as a list of operations that is run, gated and cut.

config["nodes"] is in running order, and the head reads the last. A node has a `name`, an `op`, its
`args` and `kwargs`, the `shape` of one input's output, and the `layer` it is shown under. In
arguments, {"node": name} is an earlier output and {"tensor": name} a weight. Four operations own a
weight and a bias, named after the node:
    conv, linear   with any batch norm that followed them folded in
    affine         a batch norm that could not be folded
    bias           what is left of a layer whose inputs were all cut
Every other operation is one of torch's ATen operators in OPERATORS.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from saved_engine.devices import safe_to_train
from saved_engine.errors import InputError
from saved_engine.models.general import nodes as graph
from saved_engine.models.general.nodes import INPUT, Node
from saved_engine.models.network import Axis, Batch, Network, Probe, Site

ELEMENTWISE = {
    *("relu", "relu6", "leaky_relu", "gelu", "silu", "elu", "selu", "celu", "mish", "softplus"),
    *("tanh", "hardtanh", "sigmoid", "hardsigmoid", "hardswish", "abs", "neg", "clamp", "pow"),
    *("add", "sub", "mul", "div"),
}
POOLS = {f"{a}{kind}_pool{n}d" for a in ("", "adaptive_") for kind in ("max", "avg") for n in "12"}
OPERATORS = {
    *ELEMENTWISE,
    *POOLS,
    *("flatten", "reshape", "permute", "transpose", "squeeze", "unsqueeze", "slice", "select"),
    *("cat", "pad", "mean", "sum", "amax", "expand_as", "zeros_like", "softmax", "log_softmax"),
    *("linear", "conv1d", "conv2d"),
    *("layer_norm", "group_norm", "prelu", "upsample_nearest2d", "upsample_bilinear2d"),
}


@dataclass(frozen=True)
class Chain:
    """A layer whose channels reach exactly one other layer, and stay apart on the way."""

    members: tuple[Node, ...]  # the layer, then each operation on the way
    consumer: Node
    repeat: int  # inputs of the consumer per channel; above 1 after flattening


class GraphNetwork(Network):
    @cached_property
    def chains(self) -> list[Chain]:
        nodes = self.config["nodes"]
        head = {"name": "head", "op": "linear", "args": [{"node": nodes[-1]["name"]}]}
        users = graph.readers_of([*nodes, head])
        return [chain for node in nodes if (chain := _chain_from(node, users))]

    def sites(self) -> list[Site]:
        sites = []
        for chain in self.chains:
            first = chain.members[0]
            owners = [node["name"] for node in chain.members if "." not in node["op"]]
            axes = [Axis(f"{name}/{part}", 0) for name in owners for part in ("weight", "bias")]
            axes.append(Axis(f"{chain.consumer['name']}/weight", 1, chain.repeat))
            kind = "channels" if first["op"] == "conv" else "neurons"
            sites.append(Site(first["layer"], kind, tuple(axes)))
        return sites

    def layer_weights(self) -> dict[str, list[str]]:
        layers = (node for node in self.config["nodes"] if node["op"] in ("conv", "linear"))
        return {node["layer"]: [f"{node['name']}/weight"] for node in layers}

    def cut(self, mask: np.ndarray) -> Self:
        kept, tensors = self._sliced(mask)
        nodes = {node["name"]: dict(node) for node in self.config["nodes"]}
        for chain, keep in zip(self.chains, kept, strict=True):
            for member in chain.members[1:]:
                if member["op"] == "conv":  # depthwise: a group per channel
                    nodes[member["name"]]["kwargs"] = member["kwargs"] | {"groups": int(keep.sum())}
            if not keep.any():
                # torch cannot convolve or pool zero channels, so the chain goes altogether.
                for member in chain.members:
                    del nodes[member["name"]]
                constant = {"op": "bias", "args": [{"node": INPUT}], "kwargs": {}}
                if chain.consumer["name"] in nodes:
                    nodes[chain.consumer["name"]] |= constant
                else:
                    first = chain.members[0]
                    nodes[first["name"]] = first | constant | {"shape": [0]}
        return type(self)(self.config | {"nodes": list(nodes.values())}, tensors)

    def features(
        self, batch: Batch, gates: Tensor | None = None, probe: Probe | None = None
    ) -> Tensor:
        rows = 1 if gates is None else gates.shape[1]
        parts = () if gates is None else gates.flatten(0, 1).split(self.layout.counts, -1)
        gated = self._gated_outputs if parts or probe else {}
        points = self.normalise(batch.points)
        if points.dim() == 4 and not torch.compiler.is_exporting():
            points = points.contiguous(memory_format=torch.channels_last)
        values, weights = {INPUT: points}, dict(self.weights)
        widened: set[str] = set()  # outputs that already have a row per mask

        def fetch(name: str, wide: bool) -> Tensor:
            narrow = wide and rows > 1 and name not in widened
            return _repeat_rows(values[name], rows) if narrow else values[name]

        for node, spent in graph.with_spent(self.config["nodes"]):
            name, wide = node["name"], not widened.isdisjoint(inputs := graph.outputs_read(node))
            args = graph.resolve(node["args"], weights | {s: fetch(s, wide) for s in inputs})
            values[name] = self._run(node, args, probe)
            if wide:
                widened.add(name)
            if name in gated:
                group, repeat = gated[name]
                if probe:
                    channels = values[name].unflatten(1, (-1, repeat))
                    probe.record(("units", group), channels.movedim(1, -1))
                if parts:
                    gate = parts[group].repeat_interleave(repeat, 1) if repeat > 1 else parts[group]
                    values[name] = fetch(name, True) * _along_channels(gate, values[name])
                    widened.add(name)
            for source in spent:
                del values[source]
        return fetch(self.config["nodes"][-1]["name"], True).unflatten(0, (-1, rows))

    @cached_property
    def _gated_outputs(self) -> dict[str, tuple[int, int]]:
        """Gates sit at the end of a chain, after batch norm and activation."""
        return {c.members[-1]["name"]: (at, c.repeat) for at, c in enumerate(self.chains)}

    def _run(self, node: Node, args: list[Any], probe: Probe | None) -> Tensor:
        if "." in node["op"]:
            output = operator(node["op"])(*args, **node["kwargs"])
            return output[0] if isinstance(output, tuple) else output  # a pool's indices go
        name, source = node["name"], args[0]
        weight, bias = self.weights[f"{name}/weight"], self.weights[f"{name}/bias"]
        if node["op"] == "bias":
            spread = bias.view(len(bias), *[1] * (len(node["shape"]) - 1))
            return spread.expand(source.shape[0], len(bias), *node["shape"][1:])
        if node["op"] == "affine":
            return source * _along_channels(weight, source) + _along_channels(bias, source)
        if probe:
            channels = source.movedim(1, -1) if node["op"] == "conv" else source
            probe.record(("input", f"{name}/weight"), channels)
            probe.record(("depth", f"Before {node['layer']}"), channels)
        if node["op"] == "linear":
            return F.linear(source, weight, bias)
        source = safe_to_train(source, weight, node["kwargs"].get("stride", 1))
        return (F.conv2d if weight.dim() == 4 else F.conv1d)(source, weight, bias, **node["kwargs"])


def operator(op: str) -> Callable[..., Any]:
    """A stored graph may name only these operators, so opening one runs nobody's code."""
    name, overload = op.split(".")
    if name not in OPERATORS:
        raise InputError(f"The model names the operation '{name}', which SAVED does not run.")
    return getattr(getattr(torch.ops.aten, name), overload)


def _chain_from(first: Node, users: dict[str, list[Node]]) -> Chain | None:
    if not _mixes_channels(first, first["shape"]):
        return None
    members, channels = [first], first["shape"][0]
    while len(following := users[members[-1]["name"]]) == 1:
        node, shape = following[0], members[-1]["shape"]
        if _mixes_channels(node, shape):
            return Chain(tuple(members), node, shape[0] // channels)
        if not _keeps_channels_apart(node, shape, channels):
            break
        members.append(node)
    return None


def _mixes_channels(node: Node, shape: list[int]) -> bool:
    if node["op"] == "conv":
        return node["kwargs"]["groups"] == 1
    return node["op"] == "linear" and len(shape) == 1


def _keeps_channels_apart(node: Node, shape: list[int], channels: int) -> bool:
    op, others = node["op"].split(".")[0], node["args"][1:]
    if any(isinstance(arg, dict) for arg in others):
        return False
    if op == "flatten":
        return node["shape"] == [math.prod(shape)]
    if op in ("mean", "sum", "amax"):
        return bool(others and others[0]) and all(d % (len(shape) + 1) > 1 for d in others[0])
    if op == "conv":
        return node["kwargs"]["groups"] == node["shape"][0] == channels
    if op == "affine":
        return shape[0] == channels
    return op in ELEMENTWISE or (op in POOLS and len(shape) == int(op[-2]) + 1)


def _along_channels(factors: Tensor, like: Tensor) -> Tensor:
    return factors.to(like.dtype).view(*factors.shape, *[1] * (like.dim() - 2))


def _repeat_rows(values: Tensor, rows: int) -> Tensor:
    """Each input `rows` times over, keeping images channels-last."""
    return (
        values.movedim(1, -1)[:, None]
        .expand(-1, rows, *[-1] * (values.dim() - 1))
        .flatten(0, 1)
        .movedim(-1, 1)
    )
