"""The graph without some of its units.

Layers lose rows and columns, and so does every step that can run on kept channels alone. A step
that needs its original shape, as attention over heads of unequal width does, gets its channels
spread out to that shape first. The gaps hold copies, which are zeroed where they would be read.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from saved_engine.models.general.capture import CONSTANT
from saved_engine.models.general.nodes import GATE, LAYERS, Node, kind, reading, sources, with_args

Held = tuple[int, np.ndarray]  # an axis, and which of its original positions are there


def cut_graph(
    config: dict[str, Any], tensors: Mapping[str, Tensor], kept: list[np.ndarray]
) -> tuple[list[Node], dict[str, Tensor]]:
    """`kept` has a bool array for each of the config's vectors."""
    cut = _Cut(dict(tensors), kept)
    for name, axis, vector in config["tensor_axes"]:
        index = torch.as_tensor(np.flatnonzero(kept[vector]), device=cut.device)
        cut.tensors[name] = cut.tensors[name].index_select(axis, index)
    for node in config["steps"]:
        cut.add(node)
    return list(cut.nodes.values()), cut.tensors


class _Cut:
    def __init__(self, tensors: dict[str, Tensor], kept: list[np.ndarray]) -> None:
        self.tensors, self.kept, self.device = tensors, kept, tensors["head/bias"].device
        self.nodes: dict[str, Node] = {}
        self.held: dict[str, Held] = {}  # of each value that is narrowed

    def add(self, node: Node) -> None:
        name = node["name"]
        narrow = {key: (axis, self.kept[at]) for key, (axis, at) in node.get("narrow", {}).items()}
        lengths = {len(keep) for _, keep in narrow.values()}
        resizes = kind(node) in ("cat", "reshape") and len(lengths) > 1
        if resizes and not all(keep.any() for _, keep in narrow.values()):
            narrow = {}  # the one channel that stands in for none would not fit
        step = {key: node[key] for key in ("name", "op", "args", "layer")}
        if kind(node) != "sym_size":
            step = reading(
                step, {s: to for s in sources(node) if (to := self._as(s, narrow.get(s)))}
            )
        if name in narrow and not narrow[name][1].all():
            self.held[name] = narrow[name]
            step = _resized(step, *narrow[name])
        if kind(node) not in LAYERS:
            for argument, gate in node.get("gates", {}).items():
                step = self._zeroing(step, argument, gate, node["batch"][argument])
        self.nodes[name] = step

    def _as(self, source: str, wanted: Held | None) -> str | None:
        """A node with the wanted positions of `source`, by default all; None if it has those."""
        held, name = self.held.get(source), source
        wanted = None if wanted is None or wanted[1].all() else wanted
        if held and wanted and held[0] == wanted[0] and np.array_equal(held[1], wanted[1]):
            return None
        if held:
            name = self._taking(name, held[0], (np.cumsum(held[1]) - 1).clip(0))
        if wanted:
            name = self._taking(name, wanted[0], np.flatnonzero(wanted[1]))
        return None if name == source else name

    def _taking(self, source: str, axis: int, positions: np.ndarray) -> str:
        name = f"take_{len(self.nodes)}"
        index = torch.as_tensor(positions if len(positions) else [0], device=self.device)
        self.tensors[CONSTANT + name] = index
        given = {"tensor" if source in self.tensors else "node": source}
        args = {"self": given, "dim": axis, "index": {"tensor": CONSTANT + name}}
        self.nodes[name] = {"name": name, "op": "index_select.default", "args": args, "layer": ""}
        return name

    def _zeroing(self, step: Node, argument: str, gate: dict[str, Any], batch: list[Any]) -> Node:
        if (keep := self.kept[gate["vector"]]).all():
            return step
        name = f"zero_{len(self.nodes)}"
        factors = torch.as_tensor(keep, device=self.device).view(1, *gate["shape"]).float()
        self.tensors[CONSTANT + name] = factors
        args = {"values": step["args"][argument], "factors": {"tensor": CONSTANT + name}}
        args |= {"axis": batch[0], "last": batch[1]}
        self.nodes[name] = {"name": name, "op": GATE, "args": args, "layer": ""}
        return with_args(step, **{argument: {"node": name}})


def _resized(step: Node, axis: int, keep: np.ndarray) -> Node:
    """With the sizes and numbers of groups in its arguments set for the kept channels."""
    args, count = dict(step["args"]), int(keep.sum())
    for key in args.keys() & {"groups", "num_groups"}:
        args[key] = max(1, args[key] * count // len(keep))
    if key := {"reshape": "shape", "expand": "size"}.get(kind(step), ""):
        args[key] = [*args[key]]
        args[key][axis] = max(1, count)
    return step | {"args": args}
