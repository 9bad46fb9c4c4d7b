"""A stored graph: a list of nodes in running order, and the operators that they may name.

A node has a `name`, an `op`, its `args` by the names of the operator's schema, and the `layer` of
the original that it came from. In arguments, {"node": name} is an earlier output, {"tensor": name}
a stored tensor, {"dtype": name} a type, {"number": "inf"} what JSON cannot hold, and
{"device": ""} the network's device. The first nodes read INPUT and, for text, IDS and PRESENT.
"""

import operator as python
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor

from saved_engine.devices import safe_to_train
from saved_engine.errors import InputError

Node = dict[str, Any]
INPUT, IDS, PRESENT = "input", "ids", "present"
GATE = "gate"  # the one operator of our own: see `gated`
CONVOLUTIONS = {"conv1d", "conv2d", "conv3d"}
LAYERS = {"linear", *CONVOLUTIONS}
# Operator → how many trailing axes it works across.
SPATIAL = {
    f"{name}{axes}d": axes
    for name in (
        *("max_pool", "avg_pool", "adaptive_avg_pool"),
        *("upsample_nearest", "upsample_linear", "upsample_bilinear", "upsample_bicubic"),
    )
    for axes in (1, 2, 3)
}
REARRANGING = {"reshape", "permute", "transpose", "unsqueeze", "squeeze", "expand"}
PICKING = {"slice", "select", "pad", "roll", "flip", "repeat", "index", "index_select"}
SUMS = {"mean", "sum"}
REDUCTIONS = {"amax", "amin", "var", "linalg_vector_norm"}
ALONG_AN_AXIS = {"softmax", "log_softmax", "cumsum"}
ATTENTION = "scaled_dot_product_attention"
PRODUCTS = {"matmul", "bmm"}
ALSO_ELEMENTWISE = {"_to_copy", "masked_fill", "hardswish", "hardsigmoid", "leaky_relu"}
UNDERSTOOD = {
    *(*LAYERS, *SPATIAL, *REARRANGING, *PICKING, *SUMS, *REDUCTIONS, *ALONG_AN_AXIS, *PRODUCTS),
    *(*ALSO_ELEMENTWISE, ATTENTION, "cat", "layer_norm", "group_norm"),
}
# Pure, though neither understood nor among torch's core operators.
OTHERS = {"im2col", "_fft_r2c", "_fft_c2c", "_fft_c2r", "view_as_real", "view_as_complex", "lstm"}
OTHERS |= {"gru", "_upsample_bicubic2d_aa", "_upsample_bilinear2d_aa", "polar", "unfold"}
OTHERS |= {"prelu", "expand_as", "zeros_like", "adaptive_max_pool1d", "adaptive_max_pool2d"}
# Lower precision would crash these, and turn a rotary embedding's angles by whole radians.
IN_FLOAT32 = {"view_as_complex", "polar", "_fft_r2c", "sin", "cos", "pow", "rsqrt"}
ON_SIZES: dict[str, Callable[..., Any]] = {
    **{name: getattr(python, name) for name in ("add", "sub", "mul", "floordiv", "truediv", "mod")},
    **{name: getattr(python, name) for name in ("neg", "eq", "ne", "lt", "le", "gt", "ge")},
    **{name: getattr(torch, name) for name in ("sym_min", "sym_max", "sym_float")},
    "getitem": python.getitem,
}


def is_allowed(op: torch._ops.OpOverload) -> bool:
    """Opening a stored graph runs nobody's code: its operators only compute from their inputs."""
    name, tags = op.overloadpacket.__name__, set(op.tags)
    if op.namespace != "aten" or op._schema.is_mutable:
        return False
    if name in UNDERSTOOD or name in OTHERS:
        return True
    listed = {torch.Tag.core, torch.Tag.pointwise} & tags
    return bool(listed) and torch.Tag.nondeterministic_seeded not in tags


@cache
def operator(op: str) -> Callable[..., Any]:
    """`op` is as "mean.dim" or, for arithmetic on sizes, as "floordiv"."""
    if op == GATE:
        return gated
    if function := ON_SIZES.get(op):
        return lambda values: function(*values)
    name, _, overload = op.partition(".")
    found = getattr(getattr(torch.ops.aten, name, None), overload, None)
    if not (isinstance(found, torch._ops.OpOverload) and is_allowed(found)):
        raise InputError(
            f"The stored model names the operation '{op}', which SAVED does not run. "
            "Make the model again from its original."
        )
    return found


def kind(node: Node) -> str:
    """The operator's name without its overload; "" for arithmetic on sizes."""
    return node["op"].rpartition(".")[0]


def is_elementwise(node: Node) -> bool:
    tags = getattr(operator(node["op"]), "tags", ())
    return torch.Tag.pointwise in tags or kind(node) in ALSO_ELEMENTWISE


def source_of(arg: Any) -> str | None:
    """The name of the node or tensor that an argument is."""
    return arg.get("node", arg.get("tensor")) if isinstance(arg, dict) else None


def references(node: Node) -> Iterator[dict[str, str]]:
    for arg in node["args"].values() if isinstance(node["args"], dict) else node["args"]:
        yield from (item for item in (arg if isinstance(arg, list) else [arg]) if source_of(item))


def sources(node: Node) -> list[str]:
    return [name for reference in references(node) for name in reference.values()]


def outputs_read(node: Node) -> list[str]:
    return [reference["node"] for reference in references(node) if "node" in reference]


def readers_of(nodes: list[Node]) -> dict[str, list[Node]]:
    readers = defaultdict(list)
    for node in nodes:
        for source in sources(node):
            readers[source].append(node)
    return readers


def with_spent(nodes: list[Node]) -> list[tuple[Node, list[str]]]:
    """Each node, and the outputs that nothing reads after it."""
    last = {source: node["name"] for node in nodes for source in outputs_read(node)}
    return [(n, [one for one in {*outputs_read(n)} if last[one] == n["name"]]) for n in nodes]


def with_args(node: Node, **args: Any) -> Node:
    return node | {"args": node["args"] | args}


def reading(node: Node, instead: Mapping[str, str]) -> Node:
    """The node, reading other nodes in place of some of its sources."""

    def changed(arg: Any) -> Any:
        if isinstance(arg, list):
            return [changed(item) for item in arg]
        return {"node": instead[name]} if (name := source_of(arg) or "") in instead else arg

    return node | {"args": {name: changed(arg) for name, arg in node["args"].items()}}


def in_running_order(nodes: list[Node]) -> list[Node]:
    """What the last node needs, each after its sources and otherwise in the given order."""
    by_name, needed, waiting = {node["name"]: node for node in nodes}, set(), [nodes[-1]["name"]]
    while waiting:
        if (name := waiting.pop()) in by_name and name not in needed:
            needed.add(name)
            waiting += sources(by_name[name])
    ordered: dict[str, Node] = {}

    def place(name: str) -> None:
        if name in needed and name not in ordered:
            for source in sources(by_name[name]):
                place(source)
            ordered[name] = by_name[name]

    for name in by_name:
        place(name)
    return list(ordered.values())


def resolve(arg: Any, values: Mapping[str, Any]) -> Any:
    """`values` holds outputs and tensors by name. Floats have the type of the head's bias."""
    if isinstance(arg, list):
        return [resolve(item, values) for item in arg]
    if not isinstance(arg, dict):
        return arg
    ((key, value),) = arg.items()
    if key == "number":
        return float(value)
    if key == "device":
        return values["head/bias"].device
    if key == "dtype":
        return values["head/bias"].dtype if value == "float" else DTYPES[value]
    return values[value]


DTYPES = {str(dtype): dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}


def arguments(node: Node, values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: resolve(arg, values) for name, arg in node["args"].items()}


def apply(node: Node, args: dict[str, Any]) -> Any:
    if kind(node) in LAYERS and not args["weight"].numel():
        args = args | _stand_in(node, args)
    if kind(node) == "conv2d":
        args = args | {"input": safe_to_train(args["input"], args["weight"], args.get("stride", 1))}
    return operator(node["op"])(**args)


def apply_in_float32(node: Node, args: dict[str, Any], device: torch.device) -> Any:
    """As the original does where it casts to float32, which a traced graph no longer shows."""
    low = (torch.bfloat16, torch.float16)
    exact = {key: arg.float() for key, arg in args.items() if getattr(arg, "dtype", None) in low}
    with torch.autocast(device.type, enabled=False):
        return apply(node, args | exact)


def apply_on_any_device(node: Node, args: dict[str, Any], like: Tensor) -> Tensor:
    """For an exported file: the result follows `like`, where a named device would be kept."""
    made = apply(node, args | {"device": None})
    return made.type_as(like.new_zeros((), dtype=made.dtype))


def gated(values: Tensor, factors: Tensor, axis: int, last: bool) -> Tensor:
    """`factors` is [input, ...], or [1, ...] for all. `axis` and `last` are as in `by_input`."""
    inputs, each, factors = len(factors), factors.shape[1 + axis], factors.to(values.dtype)
    if each == 1 and (inputs == 1 or inputs == values.shape[axis]):
        return values * factors.squeeze(1 + axis).movedim(0, axis)
    sizes = [-1, each] if each > 1 else [inputs, -1]
    apart = values.unflatten(axis, sizes[::-1] if last else sizes)
    return (apart * factors.movedim(0, axis + last)).flatten(axis, axis + 1)


def by_input(values: Tensor, inputs: int, axis: int, last: bool) -> Tensor:
    """[input, ...]. `axis` may also run over heads or windows; if `last`, inputs change fastest."""
    return values.unflatten(axis, (-1, inputs) if last else (inputs, -1)).movedim(axis + last, 0)


def channel_axis(layer: Node) -> int:
    """Of a linear layer's or a convolution's input and output, counted from the end."""
    return -1 if kind(layer) == "linear" else -1 - int(kind(layer)[-2])


def _stand_in(layer: Node, args: dict[str, Any]) -> dict[str, Any]:
    """torch cannot convolve or pool zero channels, so one that nothing reads is left instead."""
    weight: Tensor = args["weight"]
    shape = (max(1, len(weight)), args["input"].shape[channel_axis(layer)], *weight.shape[2:])
    changes = {"weight": weight.new_zeros(shape), "bias": args["bias"] if len(weight) else None}
    return changes | ({"groups": 1} if "groups" in args else {})
