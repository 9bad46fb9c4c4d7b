"""A module as nodes and tensors, by `torch.export`."""

import itertools
import math
import operator as python
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.export import Dim, ExportedProgram

from saved_engine.errors import InputError
from saved_engine.models.exporter_logs import quiet_exporter
from saved_engine.models.general import nodes as graph
from saved_engine.models.general.nodes import IDS, INPUT, PRESENT, Node
from saved_engine.models.original import inner_path

CONSTANT, TABLE = "constant/", "table/"  # prefixes of tensors never trained, and of lookup tables
UNCHANGED = {"clone", "alias", "detach", "lift_fresh_copy", "contiguous"}
UNCHANGED |= {"dropout", "feature_dropout", "alpha_dropout"}  # unless they are in training mode
SPLITS = {"split", "split_with_sizes"}
BATCH_NORM = "_native_batch_norm_legit_no_training"
SMALL_CONSTANT = 4096  # entries; a larger one is stored only if it is no larger than its sources
LARGEST_NUMBER = 1e38  # stands for the largest float32, which bfloat16 cannot hold
TO_THE_END = 2**62
NO_WORDS = (
    "The model does not look its tokens up in one embedding table, so they cannot be moved "
    "towards the boundary. Use a model that does."
)


@dataclass
class Graph:
    nodes: list[Node] = field(default_factory=list)  # the last gives the logits
    tensors: dict[str, Tensor] = field(default_factory=dict)
    shapes: dict[str, tuple[int | str, ...]] = field(default_factory=dict)  # a str if it varies


def capture(module: nn.Module, example: tuple[Tensor, ...], words: Tensor | None = None) -> Graph:
    """With `words`, the example is token ids and their mask, and the graph reads embeddings."""
    varying = {0: Dim.DYNAMIC} | ({} if words is None else {1: Dim.AUTO})
    with _tracing(module):
        program = torch.export.export(module, example, dynamic_shapes=((varying,) * len(example),))
        # This also turns writes in place, even through a view, into pure operators.
        program = program.run_decompositions(dict(_decompositions()))
    ids = program.graph.find_nodes(op="placeholder")[-1].meta["val"]
    if words is not None and str(ids.shape[1]).isdecimal():
        raise InputError(
            "torch.export traces this model for one length of text alone, as when it loops over "
            "its tokens. SAVED needs one graph for every length."
        )
    return _Translation(program, words).graph


def capture_plainly(module: nn.Module, example: Tensor) -> Graph:
    """Far quicker, for one size of batch. A write through a view is lost, so check the result."""
    with _tracing(module):
        program = torch.export.export(module, (example,))
        for node in program.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable:
                pure = getattr(torch.ops.aten, _name(node.target).rstrip("_"))
                node.target = getattr(pure, node.target._overloadname)
    return _Translation(program, None).graph


@contextmanager
def _tracing(module: nn.Module) -> Iterator[None]:
    try:
        with quiet_exporter():
            yield
    except Exception as error:
        raise InputError(
            f"torch.export cannot trace {_place_of(error, module)}: "
            f"{next(iter(str(error).strip().splitlines()), repr(error))[:200].rstrip('.')}. "
            "The forward pass must take any number of inputs, and not branch on their values."
        ) from error


@cache
def _decompositions() -> dict[Any, Any]:
    """Into torch's core operators, of all that we do not follow channels through as they are."""
    kept = graph.UNDERSTOOD | SPLITS | {BATCH_NORM}
    table: dict[Any, Any] = torch.export.default_decompositions().materialize()
    return {
        op: function
        for op, function in table.items()
        if not (_name(op) in kept or (torch.Tag.pointwise in op.tags and graph.is_allowed(op)))
    }


def _place_of(error: BaseException, module: nn.Module) -> str:
    """The innermost of the model's modules that was running, and its line of code."""
    paths, place = {id(part): path for path, part in module.named_modules()}, "the model"
    for frame, number in traceback.walk_tb(error.__traceback__):
        part = frame.f_locals.get("self")
        if id(part) in paths and "/torch/nn/modules/module" not in frame.f_code.co_filename:
            line = traceback.FrameSummary(frame.f_code.co_filename, number, "").line
            place = (
                f"{inner_path(paths[id(part)]) or 'the model'} ({type(part).__name__}) at `{line}`"
            )
    return place


def _name(target: Any) -> str:
    return target.__name__.split(".")[0]


def _layer_of(node: fx.Node) -> str:
    stack = list(node.meta.get("nn_module_stack", {}).values())
    return inner_path(stack[-1][0]) if stack else ""


def _named_arguments(node: fx.Node) -> dict[str, Any]:
    schema = node.target._schema.arguments  # type: ignore[union-attr]
    given = dict(zip((one.name for one in schema), node.args, strict=False)) | node.kwargs
    return {
        one.name: given.get(one.name, one.default_value)
        for one in schema
        if one.name in given or not one.kwarg_only
        if one.name not in ("layout", "pin_memory", "memory_format")
    }


class _Translation:
    """Whatever depends on no input is computed here, so a reparametrised weight is a plain one."""

    def __init__(self, program: ExportedProgram, words: Tensor | None) -> None:
        self.graph, self.words = Graph(), words
        self.known: dict[fx.Node, Any] = {}  # the values of constant nodes
        self.origins: dict[fx.Node, set[fx.Node]] = {}  # the stored tensors that each is made from
        self.references: dict[fx.Node, Any] = {}
        self.stored_as: dict[tuple[object, ...], str] = {}
        stored = program.state_dict | program.constants
        inputs = iter([INPUT] if words is None else [IDS, PRESENT])
        specs = {spec.arg.name: spec for spec in program.graph_signature.input_specs}
        self.parameters = set(program.graph_signature.inputs_to_parameters)
        for node in program.graph.nodes:
            if node.op == "placeholder" and (target := specs[node.name].target):
                self.known[node], self.origins[node] = stored[target].detach(), {node}
            elif node.op == "placeholder":
                self.references[node] = {"node": next(inputs)}
                self.batch_size = str(node.meta["val"].shape[0])  # its symbol
            elif self._is_constant(node):
                args, kwargs = fx.map_arg((node.args, node.kwargs), self.known.__getitem__)
                self.known[node] = node.target(*args, **kwargs)
                self.origins[node] = {o for n in node.all_input_nodes for o in self.origins[n]}
        logits = program.graph.output_node().args[0][-1]
        needed = _ancestors(logits)
        for node in program.graph.nodes:
            if node in needed and node.op == "call_function" and node not in self.known:
                self.references[node] = self._translate(node)
        if words is not None and "words" not in self.graph.tensors:
            raise InputError(NO_WORDS)

    def _is_constant(self, node: fx.Node) -> bool:
        """A layer stays one even on constant inputs, since it may be tied to another use."""
        pure = node.target is python.getitem or (
            isinstance(node.target, torch._ops.OpOverload)
            and torch.Tag.nondeterministic_seeded not in node.target.tags
            and _name(node.target) not in graph.LAYERS
        )
        return pure and all(source in self.known for source in node.all_input_nodes)

    def _translate(self, node: fx.Node) -> Any:
        """Add what computes `node`, and return the argument that stands for it."""
        op = _name(node.target)
        if node.target is python.getitem and _name(node.args[0].target) in (*SPLITS, BATCH_NORM):  # type: ignore[union-attr]
            return self._part(node, *node.args)  # type: ignore[arg-type]
        if op in (*SPLITS, BATCH_NORM):
            return None  # its parts are translated where they are read
        if not isinstance(node.target, torch._ops.OpOverload):
            if op not in graph.ON_SIZES:
                raise _refusal(node)
            return self._add(node, op, values=list(node.args))
        args = _named_arguments(node)
        if _changes_nothing(node, args):
            return self._encode(node.args[0])
        if op in ("view", "_unsafe_view"):
            return self._add(node, "reshape.default", self=args["self"], shape=args["size"])
        if op in ("flatten", "unflatten"):
            shape = [-1, *node.meta["val"].shape[1:]]
            return self._add(node, "reshape.default", self=args["self"], shape=shape)
        if op == "batch_norm" and not args["training"]:
            return self._batch_norm(node, args)
        if op == "embedding":
            return self._lookup(node, args)
        if layer := self._as_layer(node, args):
            return layer
        if not graph.is_allowed(node.target) or args.get("dropout_p") or args.get("train"):
            raise _refusal(node)
        return self._add(node, node.target.__name__, **args)

    def _part(self, node: fx.Node, whole: fx.Node, index: int) -> Any:
        args = _named_arguments(whole)
        if _name(whole.target) == BATCH_NORM:
            return self._batch_norm(node, args)
        axis = args["dim"]
        sizes = [part.shape[axis] for part in whole.meta["val"]][: index + 1]
        if not all(isinstance(size, int) for size in sizes):
            raise _refusal(whole)
        start, end = [0, *itertools.accumulate(sizes)][-2:]
        return self._add(node, "slice.Tensor", self=args["self"], dim=axis, start=start, end=end)

    def _batch_norm(self, node: fx.Node, args: dict[str, Any]) -> Any:
        weight, bias, mean, variance = (
            self.known.get(args[name]) for name in ("weight", "bias", "running_mean", "running_var")
        )
        scale = (variance + args["eps"]).rsqrt() * (1 if weight is None else weight)
        shift = (0 if bias is None else bias) - mean * scale
        shape = (-1, *[1] * (node.meta["val"].dim() - 2))
        return self._add(
            node,
            "addcmul.default",
            self=self._store(f"{node.name}/shift", shift.view(shape)),
            tensor1=args["input"],
            tensor2=self._store(f"{node.name}/scale", scale.view(shape)),
        )

    def _lookup(self, node: fx.Node, args: dict[str, Any]) -> Any:
        table = self.known.get(args["weight"])
        if table is None:
            return self._add(node, "embedding.default", **args)
        is_words = self.words is not None and table.data_ptr() == self.words.data_ptr()
        if is_words and "words" not in self.graph.tensors:
            self._store("words", table)
            first, *_ = args["indices"].meta["val"].shape
            if str(first) == self.batch_size:
                return {"node": INPUT}
            return self._add(node, "transpose.int", self={"node": INPUT}, dim0=0, dim1=1)
        weight = self._store(f"{TABLE}{node.name}", table, "table")
        return self._add(node, "embedding.default", weight=weight, indices=args["indices"])

    def _as_layer(self, node: fx.Node, args: dict[str, Any]) -> Any:
        """A linear layer or convolution with fixed weights, however it is written; else None."""
        op, target = _name(node.target), str(node.target).removeprefix("aten.")
        if op in ("addmm", "mm", "matmul") and args.get("alpha", 1) == args.get("beta", 1) == 1:
            given = node.args[1:3] if op == "addmm" else node.args[:2]
            weight = self.known.get(given[1])  # type: ignore[arg-type]
            if weight is None or weight.dim() != 2:
                return None
            args = {"input": given[0], "bias": args["self"] if op == "addmm" else None}
            target, weight = "linear.default", weight.T
        elif op not in graph.LAYERS or (weight := self.known.get(args["weight"])) is None:
            return None
        bias = self.known.get(args["bias"])
        if args["bias"] is not None and (bias is None or bias.shape != weight.shape[:1]):
            return None
        args["weight"] = self._store(f"{node.name}/weight", weight, "weight")
        args["bias"] = None if bias is None else self._store(f"{node.name}/bias", bias, "bias")
        return self._add(node, target, **args)

    def _add(self, node: fx.Node, op: str, /, **args: Any) -> Any:
        encoded = {name: self._encode(arg) for name, arg in args.items()}
        self.graph.nodes.append(
            {"name": node.name, "op": op, "args": encoded, "layer": _layer_of(node)}
        )
        self._note_shape(node.name, node)
        return {"node": node.name}

    def _note_shape(self, name: str, node: fx.Node) -> None:
        sizes = getattr(node.meta.get("val"), "shape", ())
        self.graph.shapes[name] = tuple(n if isinstance(n, int) else str(n) for n in sizes)

    def _encode(self, arg: Any) -> Any:
        if isinstance(arg, list | tuple):
            return [self._encode(item) for item in arg]
        if isinstance(arg, fx.Node):
            if arg not in self.references:
                self.references[arg] = self._constant(arg)
            if name := graph.source_of(self.references[arg]):
                self._note_shape(name, arg)
            return self.references[arg]
        if isinstance(arg, torch.dtype):
            return {"dtype": "float" if arg.is_floating_point else str(arg)}
        if isinstance(arg, torch.device):
            return {"device": ""}
        if isinstance(arg, float):
            clamped = max(-LARGEST_NUMBER, min(LARGEST_NUMBER, arg))
            return clamped if math.isfinite(arg) else {"number": str(arg)}
        return arg

    def _constant(self, node: fx.Node) -> Any:
        value, origins = self.known[node], self.origins[node]
        if not isinstance(value, Tensor | list | tuple):
            return self._encode(value)
        room = max(SMALL_CONSTANT, sum(self.known[origin].numel() for origin in origins))
        if not isinstance(value, Tensor) or value.numel() > room:
            return self._translate(node)
        learned = any(origin.name in self.parameters for origin in origins)
        if learned and value.is_floating_point():
            return self._store(f"{node.name}/value", value, "value")
        return self._store(f"{CONSTANT}{node.name}", value, "constant")

    def _store(self, name: str, tensor: Tensor, role: str | None = None) -> Any:
        """A tensor that is used again in the same `role` is stored once."""
        if role:
            place = (role, tensor.data_ptr(), tensor.shape, tensor.stride())
            name = self.stored_as.setdefault(place, name)
        self.graph.tensors[name] = tensor.float() if tensor.is_floating_point() else tensor
        self.graph.shapes[name] = tuple(tensor.shape)
        return {"tensor": name}


def _changes_nothing(node: fx.Node, args: dict[str, Any]) -> bool:
    op = _name(node.target)
    if op in ("_to_copy", "to"):
        before, after = args["self"].meta["val"].dtype, node.meta["val"].dtype
        return before == after or (before.is_floating_point and after.is_floating_point)
    if op == "slice":
        end = TO_THE_END if args["end"] is None else args["end"]
        whole = isinstance(end, int) and end >= TO_THE_END
        return whole and not args["start"] and args["step"] == 1
    return op in UNCHANGED and not args.get("train")


def _ancestors(last: fx.Node) -> set[fx.Node]:
    found, waiting = set(), [last]
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.all_input_nodes
    return found


def _refusal(node: fx.Node) -> InputError:
    return InputError(
        f"{_layer_of(node) or 'The model'} uses the operation '{_name(node.target)}', which SAVED "
        "cannot store. It takes torch's own operators, if they draw no random numbers."
    )
