"""Units from tied channels, and the notes in a graph that say how to gate and cut them.

A *vector* gives the unit at each position along an axis, from 1; 0 is no unit. Notes name a vector
by its place in config["vectors"], which holds each as runs [first, step, length].

    config["groups"]       [layer, kind, count] in mask order
    config["tensor_axes"]  [tensor, axis, vector] for each axis that is cut
    node["gates"]          argument → {"shape", "vector"}: the units that end there, broadcast
    node["batch"]          argument → [axis, last]: the axis that runs over inputs; if it runs over
                           more than that, whether the inputs change fastest
    node["narrow"]         source, or the node's own name → [axis, vector]: a node with this note
                           can run on kept channels alone
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from saved_engine.errors import InputError
from saved_engine.models.general import nodes as graph
from saved_engine.models.general.capture import CONSTANT, Graph
from saved_engine.models.general.channels import Channels, compressed
from saved_engine.models.general.nodes import Node, kind, source_of, sources
from saved_engine.models.general.vectors import as_runs
from saved_engine.models.units import QUERY_KEY, RESIDUAL, VALUE

Values = dict[str, Any]
Shapes = dict[str, tuple[int, ...]]
# What has happened to a unit's channels → its kind. The first that applies counts.
KINDS = {
    "residual": RESIDUAL,
    "head": "heads",
    "compared": QUERY_KEY,
    "attended": VALUE,
    "grouped": "channel groups",
}


@dataclass(frozen=True)
class Analysis:
    graph: Graph
    channels: Channels
    shapes: Shapes  # of every value, for two inputs
    varying: dict[str, set[int]]  # the axes whose size depends on the inputs' number or length
    batch: dict[str, tuple[int, bool]]

    @classmethod
    def of(cls, captured: Graph, twice: Values, thrice: Values, longer: Values) -> "Analysis":
        """The graph's inputs: one input twice, the same three times, and twice a longer one."""
        more, other = (
            {name: _shape(value) for name, value in _run(captured, given)}
            for given in (thrice, longer)
        )
        found = cls(captured, Channels(), {}, {}, {})
        for name, value in _run(captured, twice, found.channels):
            shape = found.shapes[name] = _shape(value)
            per_input = [at for at, size in enumerate(shape) if size != more[name][at]]
            per_token = [at for at, size in enumerate(shape) if size != other[name][at]]
            found.varying[name] = {*per_input, *per_token}
            if len(per_input) == 1 and value.is_floating_point() and not shape[per_input[0]] % 2:
                found.batch[name] = (per_input[0], _inputs_alternate(value, per_input[0]))
        return found


def _run(captured: Graph, given: Values, channels: Channels | None = None) -> Iterator[Any]:
    values = captured.tensors | given
    last_reader = {source: node for node in captured.nodes for source in sources(node)}
    yield from values.copy().items()
    for node in captured.nodes:
        args = graph.arguments(node, values)
        try:
            values[node["name"]] = output = graph.apply(node, args)
            if channels:
                channels.follow(node, args, output)
        except (RuntimeError, IndexError) as error:
            raise InputError(
                f"SAVED cannot follow the operation '{kind(node)}' in "
                f"{node['layer'] or 'the model'}: {error}. Please report the model."
            ) from error
        yield node["name"], output
        for source in set(sources(node)) - set(captured.tensors):
            if last_reader[source] is node:
                del values[source]


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(getattr(value, "shape", ()))


def _inputs_alternate(value: Tensor, axis: int) -> bool:
    """Given the same input twice: are neighbours along the axis alike, or its two halves?"""
    halves = value.unflatten(axis, (2, -1)).diff(dim=axis).nan_to_num()
    neighbours = value.unflatten(axis, (-1, 2)).diff(dim=axis + 1).nan_to_num()
    return bool(neighbours.abs().sum() < halves.abs().sum() / 2)


def annotate(analysis: Analysis, residual: bool) -> dict[str, Any]:
    """The config of a `GeneralNetwork`."""
    return _Notes(analysis, residual).config()


class _Notes:
    def __init__(self, analysis: Analysis, residual: bool) -> None:
        self.found, self.channels = analysis, analysis.channels
        self.vectors: dict[tuple[int, ...], int] = {}  # each one's place; equal ones share it
        self.nodes = {node["name"]: dict(node) for node in analysis.graph.nodes}
        self.readers = graph.readers_of(analysis.graph.nodes)
        ties, labels = torch.cat(self.channels.ties).numpy(), len(self.channels.maker)
        links = coo_array((np.ones(len(ties)), ties.T), shape=(labels, labels))
        self.tied = connected_components(links, directed=False)[1]  # [label] in order of labels
        self.gates = {place: self._per_input(*place) for place in self.channels.gates}
        self.unit = torch.as_tensor(np.where(self._cuttable(residual), self.tied, 0))  # [label]
        self.tensor_axes = dict(self.channels.tensor_axes)
        self.narrow = {name: self._narrowing(node) for name, node in self.nodes.items()}
        self.groups = self._number_by_group()

    def config(self) -> dict[str, Any]:
        for (name, argument), labels in self.gates.items():
            if labels is not None and self.unit[labels].any():
                gate = {"shape": list(labels.shape), "vector": self._vector(labels)}
                self.nodes[name].setdefault("gates", {})[argument] = gate
        for name, node in self.nodes.items():
            for argument in {*node.get("gates", ()), *(["input"] * (kind(node) in graph.LAYERS))}:
                if place := self.found.batch.get(source_of(node["args"][argument]) or ""):
                    node.setdefault("batch", {})[argument] = list(place)
            if narrow := self.narrow[name]:
                node["narrow"] = {s: [axis, self._vector(v)] for s, (axis, v) in narrow.items()}
        axes = [[*at, self._vector(v)] for at, v in self.tensor_axes.items() if self.unit[v].any()]
        return {
            "steps": list(self.nodes.values()),
            "groups": self.groups,
            "tensor_axes": axes,
            "vectors": list(map(as_runs, self.vectors)),
        }

    def _vector(self, labels: Tensor) -> int:
        return self.vectors.setdefault((*self.unit[labels].flatten().tolist(),), len(self.vectors))

    def _marked(self, what: str) -> np.ndarray:
        """[label] whether it is tied to one with this mark."""
        return np.isin(self.tied, self.tied[sorted(self.channels.marks[what])])

    def _per_input(self, name: str, argument: str) -> Tensor | None:
        """A gate's labels for one input; None if they change with the input or its length."""
        source = source_of(self.nodes[name]["args"][argument]) or ""
        labels, shape = self.channels.gates[name, argument], self.found.shapes[source]
        if source not in self.found.batch or labels.dim() > len(shape):
            return None
        labels = labels[(None,) * (len(shape) - labels.dim())]
        axis, last = self.found.batch[source]
        if any(n > 1 and (n != shape[at] or at in self.found.varying[source] - {axis})
               for at, n in enumerate(labels.shape)):  # fmt: skip
            return None
        if labels.shape[axis] == 1:
            return labels
        first, second = labels.unflatten(axis, (-1, 2) if last else (2, -1)).unbind(axis + last)
        return first if torch.equal(first, second) else None

    def _cuttable(self, residual: bool) -> np.ndarray:
        """[label]"""
        gated, stuck = [0], [0]
        for (name, argument), labels in self.channels.gates.items():
            ends = stuck if self.gates[name, argument] is None else gated
            ends += labels.flatten().tolist()
        for (name, axis), labels in self.channels.tensor_axes.items():
            if axis == 0 and name.endswith("/weight") and len(set(self.tied[labels.numpy()])) == 1:
                stuck += labels.tolist()  # a whole layer is no unit
        joined = self._marked("residual")
        return (
            np.isin(self.tied, self.tied[gated])
            & ~np.isin(self.tied, self.tied[stuck])
            & ~self._marked("frozen")
            & ~(joined & self._marked("summed") if residual else joined)
        )

    def _line(self, name: str) -> tuple[int, Tensor] | None:
        """The one axis, from the end, along which a value's units vary, and its labels."""
        if (labels := self.channels.labels.get(name)) is None:
            return None
        shape = compressed(self.unit[labels], exactly=True).shape
        axes = [at for at, size in enumerate(shape) if size > 1]
        if len(axes) != 1 or axes[0] in self.found.varying[name]:
            return None
        return axes[0] - labels.dim(), labels.movedim(axes[0], -1).flatten()[: shape[axes[0]]]

    def _narrowing(self, node: Node) -> dict[str, tuple[int, Tensor]]:
        """How the node's sources and output are narrowed. Empty if it needs them whole."""
        name, op = node["name"], kind(node)
        if op in graph.LAYERS and "tensor" in node["args"]["weight"]:
            return self._narrowing_of_layer(node)
        line, first = self._line(name), next(iter(sources(node)), "")
        if line is None or op in graph.PRODUCTS or op == graph.ATTENTION:
            return {}
        axis, labels = line
        if op == "cat" or op == "group_norm" or graph.is_elementwise(node):
            return {name: line} | self._narrowed_operands(node, axis, labels)
        if (given := self._line(first)) is None:
            return {}
        same = torch.equal(self.unit[given[1]], self.unit[labels])
        return {name: line, first: given} if same or op == "reshape" else {}

    def _narrowing_of_layer(self, node: Node) -> dict[str, tuple[int, Tensor]]:
        weight, source = node["args"]["weight"]["tensor"], sources(node)[0]
        axis, rows = graph.channel_axis(node), self.tensor_axes[weight, 0]
        if (groups := node["args"].get("groups", 1)) > 1:
            each = self.found.shapes[source][axis] // groups
            columns = rows.view(groups, -1)[:, 0].repeat_interleave(each)
        else:
            columns = self.tensor_axes[weight, 1]
        lines = {node["name"]: (axis, rows), source: (axis, columns)}
        return {name: line for name, line in lines.items() if self.unit[line[1]].any()}

    def _narrowed_operands(self, node: Node, axis: int, labels: Tensor) -> dict[str, Any]:
        """A stored tensor that only this node reads is cut itself, and is not among them."""
        lines, start, dims = {}, 0, len(self.found.shapes[node["name"]])
        end_to_end = kind(node) == "cat" and node["args"]["dim"] % dims == axis % dims
        for source in sources(node):
            shape = self.found.shapes[source]
            at = -1 if kind(node) == "group_norm" and len(shape) == 1 else axis
            if len(shape) < -at or not (end_to_end or shape[at] == len(labels)):
                continue
            part = labels[start : start + shape[at]]
            start += shape[at] * end_to_end
            is_own = source in self.found.graph.tensors and len(self.readers[source]) == 1
            if is_own and not end_to_end and not source.startswith(CONSTANT):
                self.tensor_axes[source, at % len(shape)] = part
            else:
                lines[source] = (at, part)
        return lines

    def _number_by_group(self) -> list[list[Any]]:
        """Units that take the same room in the same tensors are a group. Renumbers `unit`."""
        units, first_label = np.unique(self.unit.numpy(), return_index=True)
        group = np.zeros(len(units), int)
        for labels in (*self.tensor_axes.values(), *self.gates.values()):
            if labels is not None and (used := self.unit[labels].flatten().numpy()).any():
                room = np.bincount(np.searchsorted(units, used), minlength=len(units))
                group = np.unique(group * (room.max() + 1) + room, return_inverse=True)[1]
        members: dict[int, list[int]] = {}
        for at in np.argsort(first_label)[1:].tolist():
            members.setdefault(group[at], []).append(at)
        numbers = np.zeros(len(units), int)
        numbers[[at for own in members.values() for at in own]] = np.arange(1, len(units))
        self.unit = torch.as_tensor(numbers[np.searchsorted(units, self.unit.numpy())])
        marked, seen, groups = {what: self._marked(what) for what in KINDS}, Counter[Any](), []
        for own in members.values():
            maker = self.channels.maker[label := first_label[own[0]]]
            plain = "neurons" if kind(maker) == "linear" else "channels"
            what = next((title for mark, title in KINDS.items() if marked[mark][label]), plain)
            seen[name := (maker["layer"] or maker["name"], what)] += 1
            part = f", part {seen[name]}" if seen[name] > 1 else ""
            groups.append([name[0], what + part, len(own)])
        return groups
