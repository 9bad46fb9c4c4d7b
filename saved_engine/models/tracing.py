"""Turning any `nn.Module` of linear, convolution and norm layers into a `GraphNetwork`."""

import math
import operator as builtin
from typing import Any

import torch
from torch import Tensor, fx, nn

from saved_engine.errors import NotCovered
from saved_engine.models.exporter_logs import quiet_exporter
from saved_engine.models.graph import INPUT, GraphNetwork, Node, operator, users_of
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT
from saved_engine.models.original import inner_path

TRACE_BATCH = 7  # unlike any usual width, so that a reshape's batch axis is unmistakable
UNCHANGED = {"dropout", "feature_dropout", "alpha_dropout", "clone", "contiguous", "detach", "to"}
RESHAPES = {"view", "reshape", "flatten", "squeeze", "unflatten"}


def trace(module: nn.Module, shape: tuple[int, ...], config: dict[str, Any]) -> GraphNetwork:
    """`shape` is that of one input. `config` carries its normalisation."""
    try:
        with quiet_exporter():
            program = torch.export.export(module, (torch.rand(TRACE_BATCH, *shape),))
    except Exception as error:
        raise NotCovered(
            f"The model's graph cannot be traced on inputs of shape {shape}: "
            f"{str(error).splitlines()[0]} Its forward pass must not branch on the input's values."
        ) from error
    graph = _Translation(program)
    graph.fold_norms()
    graph.split_off_head()
    return GraphNetwork(config | {"nodes": graph.nodes}, graph.tensors)


def _only_presents(logits: Node, last: Node) -> bool:
    """Whether `last` only reshapes the logits or makes probabilities of them."""
    op = last["op"].split(".")[0]
    of_one = logits["shape"] == [1] and op in ("sigmoid", "reshape", "select")
    return last["args"][0] == {"node": logits["name"]} and (of_one or op.endswith("softmax"))


class _Translation:
    def __init__(self, program: torch.export.ExportedProgram) -> None:
        self.nodes: list[Node] = []
        self.tensors: dict[str, Tensor] = {}
        stored = program.state_dict | program.constants
        sources = {s.arg.name: s.target for s in program.graph_signature.input_specs if s.target}
        self.constants: dict[str, Any] = {name: stored[at] for name, at in sources.items()}
        self.paths = {name: inner_path(at).removesuffix(".weight") for name, at in sources.items()}
        self.aliases = {str(program.graph_signature.user_inputs[0]): INPUT}
        program.graph.eliminate_dead_code()
        self.used: set[int] = set()  # the addresses of layers' weights
        self.stored_as: dict[tuple[object, ...], str] = {}
        for node in program.graph.nodes:
            if node.op == "call_function":
                self._translate(node)

    def _translate(self, node: fx.Node) -> None:
        first = getattr(node.args[0], "name", "") if node.args else ""
        op = "to" if node.target is builtin.getitem else str(node.target).split(".")[1].rstrip("_")
        if op.startswith("_assert"):
            return
        if all(source.name in self.constants for source in node.all_input_nodes):
            args, kwargs = fx.map_arg((node.args, node.kwargs), lambda n: self.constants[n.name])
            self.constants[node.name] = node.target(*args, **kwargs)  # type: ignore[operator]
            return
        if op in UNCHANGED:
            self.aliases[node.name] = self.aliases.get(first, first)
            return
        output = node.meta["val"]
        shape = list((output[0] if isinstance(output, tuple | list) else output).shape[1:])
        entry: Node = {"name": node.name, "shape": shape, "kwargs": {}}
        entry["args"] = [self._encode(node.args[0])]
        if op in ("batch_norm", "conv1d", "conv2d", "linear"):
            entry |= self._layer(node, op)
        elif op in RESHAPES and len(shape) == 1:
            entry |= {"op": "flatten.using_ints", "args": [*entry["args"], 1]}
        elif op in RESHAPES:
            entry |= {"op": "reshape.default", "args": [*entry["args"], [-1, *shape]]}
        else:
            entry["op"] = f"{op}.{str(node.target).split('.')[2]}"
            operator(entry["op"])
            entry["args"] = self._encode(node.args)
            entry["kwargs"] = {
                k: v for k, v in node.kwargs.items() if isinstance(v, str | float | int)
            }
        self.nodes.append(entry)

    def _layer(self, node: fx.Node, op: str) -> Node:
        named = node.normalized_arguments(nn.Module(), normalize_to_only_use_kwargs=True)
        assert named is not None
        given: dict[str, Any] = {
            name: self.constants.get(value.name) if isinstance(value, fx.Node) else value
            for name, value in named.kwargs.items()
        }
        weight, bias = given["weight"], given["bias"]
        if op == "batch_norm":
            if given["training"]:
                raise NotCovered(
                    "A batch norm has no running statistics, so a prediction depends on the rest "
                    "of its batch. Build it with track_running_stats=True."
                )
            weight = (given["running_var"] + given["eps"]).rsqrt() * (
                1 if weight is None else weight
            )
            bias = (0 if bias is None else bias) - given["running_mean"] * weight
        elif weight is None or weight.data_ptr() in self.used:
            raise NotCovered(f"The weights of '{node.name}' depend on the input, or are tied.")
        else:
            self.used.add(weight.data_ptr())
        self.tensors[f"{node.name}/weight"] = weight.detach()
        self.tensors[f"{node.name}/bias"] = (
            torch.zeros(len(weight)) if bias is None else bias.detach()
        )
        geometry = ("stride", "padding", "dilation", "groups")
        return {
            "op": {"batch_norm": "affine", "linear": "linear"}.get(op, "conv"),
            "kwargs": {name: given[name] for name in geometry if name in given},
            "layer": self.paths.get(getattr(named.kwargs["weight"], "name", ""), node.name),
        }

    def _encode(self, arg: Any) -> Any:
        if isinstance(arg, list | tuple):
            return [self._encode(item) for item in arg]
        if not isinstance(arg, fx.Node):
            return arg
        if arg.name not in self.constants:
            return {"node": self.aliases.get(arg.name, arg.name)}
        tensor = self.constants[arg.name].detach()
        place = (tensor.data_ptr(), tensor.shape, tensor.stride())
        name = self.stored_as.setdefault(place, f"{arg.name}/value")
        self.tensors[name] = tensor
        return {"tensor": name}

    def fold_norms(self) -> None:
        """Merge each batch norm into the layer before it, where nothing else reads that layer."""
        users = users_of(self.nodes)
        for layer in list(self.nodes):
            following = users[layer["name"]]
            dense = layer["op"] == "conv" or (layer["op"] == "linear" and len(layer["shape"]) == 1)
            if dense and len(following) == 1 and following[0]["op"] == "affine":
                norm = following[0]
                weight, bias = self._pop(layer)
                scale, shift = self._pop(norm)
                self.tensors[f"{norm['name']}/weight"] = (weight.movedim(0, -1) * scale).movedim(
                    -1, 0
                )
                self.tensors[f"{norm['name']}/bias"] = bias * scale + shift
                self.nodes.remove(norm)
                layer["name"] = norm["name"]

    def split_off_head(self) -> None:
        """The last linear layer is the head. A model that ends otherwise gets the identity."""
        while len(self.nodes) > 1 and _only_presents(*self.nodes[-2:]):
            self.nodes.pop()
        if not self.nodes:
            raise NotCovered("The model has no layers. Give a trained classifier.")
        last = self.nodes[-1]
        follows_previous = len(self.nodes) > 1 and last["args"] == [
            {"node": self.nodes[-2]["name"]}
        ]
        if last["op"] == "linear" and follows_previous:
            weight, bias = self._pop(self.nodes.pop())
        else:
            outputs = math.prod(last["shape"])
            weight, bias = torch.eye(outputs), torch.zeros(outputs)
        self.tensors |= {HEAD_WEIGHT: weight, HEAD_BIAS: bias}

    def _pop(self, node: Node) -> tuple[Tensor, Tensor]:
        return self.tensors.pop(f"{node['name']}/weight"), self.tensors.pop(f"{node['name']}/bias")
