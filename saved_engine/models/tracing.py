"""Turning a module of linear, convolution and norm layers into a `GraphNetwork`."""

from typing import Any

import torch
from torch import Tensor, nn

from saved_engine.errors import InputError
from saved_engine.models.general.capture import Graph, capture_plainly
from saved_engine.models.general.nodes import LAYERS, Node, kind, readers_of, source_of, sources
from saved_engine.models.general.rewrites import has_own_weights, simplified
from saved_engine.models.graph import GraphNetwork, operator
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT

TRACE_BATCH = 7  # unlike any usual width, so that a reshape's batch axis is unmistakable
GEOMETRY = ("stride", "padding", "dilation", "groups")


def trace(module: nn.Module, shape: tuple[int, ...], config: dict[str, Any]) -> GraphNetwork:
    """`shape` is that of one input. `config` carries its normalisation."""
    graph = simplified(capture_plainly(module, torch.rand(TRACE_BATCH, *shape)))
    *steps, features, _ = graph.nodes
    readers = readers_of(graph.nodes)
    if not steps or not all(has_own_weights(one, readers) for one in steps if kind(one) in LAYERS):
        raise InputError("Its layers' weights depend on the input, or are tied.")
    graph.shapes["features"] = (TRACE_BATCH, graph.tensors[HEAD_WEIGHT].shape[1])
    if graph.shapes[sources(features)[0]] != graph.shapes["features"]:
        steps.append(features)
    for at, step in enumerate(steps):
        if step["op"] == "getitem":  # of a pool's values and indices, and the pool gives its values
            steps[at - 1], steps[at] = {}, steps[at - 1] | {"name": step["name"]}
    tensors = {name: graph.tensors[name] for name in (HEAD_WEIGHT, HEAD_BIAS)}
    nodes = [_node(step, graph, tensors) for step in steps if step]
    layers = [node["layer"] for node in nodes if node["op"] in ("linear", "conv")]
    for node in nodes:
        if "layer" in node and (not node["layer"] or layers.count(node["layer"]) > 1):
            node["layer"] = node["name"]
    return GraphNetwork(config | {"nodes": nodes}, tensors)


def _node(step: Node, graph: Graph, tensors: dict[str, Tensor]) -> Node:
    """A step of the general family in the form of graph.py. Its weights are added to `tensors`."""
    name, op, args = step["name"], kind(step), step["args"]
    shape = list(graph.shapes[name][1:])
    node: Node = {"name": name, "shape": shape, "kwargs": {}}
    stored = {source: graph.tensors[source] for source in sources(step) if source in graph.tensors}

    def owning(own_op: str, source: Any, weight: Tensor, bias: Tensor | None = None) -> Node:
        tensors[f"{name}/weight"] = weight
        tensors[f"{name}/bias"] = torch.zeros(len(weight)) if bias is None else bias
        geometry = {key: args[key] for key in GEOMETRY if key in args}
        return node | {"op": own_op, "args": [source], "kwargs": geometry, "layer": step["layer"]}

    if op in ("linear", "conv1d", "conv2d"):
        return owning("linear" if op == "linear" else "conv", args["input"], *stored.values())
    if f"{name}/scale" in graph.tensors:  # a batch norm
        shift, scale = stored.values()
        return owning("affine", args["tensor1"], scale.flatten(), shift.flatten())
    if op == "reshape" and len(shape) == 1:
        return node | {"op": "flatten.using_ints", "args": [args["self"], 1]}
    if op == "reshape":
        return node | {"op": step["op"], "args": [args["self"], [-1, *shape]]}
    schema = operator(step["op"])._schema.arguments  # type: ignore[attr-defined]
    plain = [one for one in schema if not one.kwarg_only]
    while args.get(plain[-1].name, plain[-1].default_value) == plain[-1].default_value:
        plain.pop()
    given = [args[one.name] for one in plain]
    if any(isinstance(arg, dict) and not source_of(arg) for arg in given):
        raise InputError(f"An argument of '{op}' is a type, or is infinite.")
    named = {one.name: args.get(one.name) for one in schema if one.kwarg_only}
    kwargs = {key: to for key, to in named.items() if isinstance(to, str | float | int)}
    tensors |= stored
    return node | {"op": step["op"], "args": given, "kwargs": kwargs}
