"""A captured graph as a `Network`. grouping.py describes the notes in its config."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from saved_engine.models.general import nodes as graph
from saved_engine.models.general.capture import CONSTANT, TABLE
from saved_engine.models.general.cutting import cut_graph
from saved_engine.models.general.nodes import IDS, INPUT, PRESENT, Node, kind
from saved_engine.models.general.vectors import from_runs
from saved_engine.models.network import Axis, Batch, Network, Probe, Site

UNPADDED = "unpadded"  # a config's key: padding would change the answers, so lengths run apart


class GeneralNetwork(Network):
    """One that has been cut has no units of its own."""

    can_be_recorded = False  # a graph may have steps that wait for the device

    def __init__(self, config: dict[str, Any], tensors: Mapping[str, Tensor]) -> None:
        self._constants = [name for name in tensors if name.startswith(CONSTANT)]
        weights = {name: one for name, one in tensors.items() if not name.startswith(CONSTANT)}
        super().__init__(config, weights)
        for name in self._constants:
            self.register_buffer(name, tensors[name])

    @property
    def tensors(self) -> dict[str, Tensor]:
        return super().tensors | {name: self.get_buffer(name) for name in self._constants}

    @property
    def most_tokens(self) -> int:
        return self.config["most_tokens"]

    @property
    def has_attention(self) -> bool:
        attending = {graph.ATTENTION, *graph.PRODUCTS}
        return any(kind(node) in attending for node in self.config["steps"])

    def bias_of(self, weight: str) -> str | None:
        layers = (node["args"] for node in self.config["steps"] if kind(node) in graph.LAYERS)
        own = {
            graph.source_of(one["bias"]) for one in layers if one["weight"] == {"tensor": weight}
        }
        return own.pop() if len(own) == 1 else None

    def embedding_parameters(self) -> int:
        tables = (one.numel() for name, one in self.weights.items() if name.startswith(TABLE))
        return super().embedding_parameters() + sum(tables)

    @cached_property
    def _vectors(self) -> list[np.ndarray]:
        return [from_runs(runs) for runs in self.config["vectors"]]

    @cached_property
    def _group_of(self) -> np.ndarray:
        """[unit, from 1] each unit's group; -1 for no unit."""
        counts = [count for *_, count in self.config["groups"]]
        return np.repeat(np.arange(-1, len(counts)), [1, *counts])

    def _positions(self, vector: int) -> dict[int, np.ndarray]:
        """Group → [unit, repeat] where its units are along the vector."""
        units = self._vectors[vector]
        order = np.argsort(units, kind="stable")
        groups = self._group_of[units[order]]
        return {
            group: order[groups == group].reshape(self.config["groups"][group][2], -1)
            for group in np.unique(groups[groups >= 0]).tolist()
        }

    def sites(self) -> list[Site]:
        return self._sites

    @cached_property
    def _sites(self) -> list[Site]:
        axes = defaultdict(list)
        for name, axis, vector in self.config["tensor_axes"]:
            for group, positions in self._positions(vector).items():
                axes[group].append(Axis(name, axis, positions.shape[1], positions.ravel()))
        groups = enumerate(self.config["groups"])
        return [Site(layer, what, tuple(axes[at])) for at, (layer, what, _) in groups]

    def layer_weights(self) -> dict[str, list[str]]:
        """A module that holds several layers, as torch's attention does, has them end to end."""
        found = defaultdict[str, list[str]](list)
        for node in self.config["steps"]:
            if kind(node) in graph.LAYERS and node["name"] != "head":
                own, weight = found[node["layer"] or node["name"]], node["args"]["weight"]
                if weight.get("tensor") in self.weights and weight["tensor"] not in own:
                    own.append(weight["tensor"])
        return {layer: own for layer, own in found.items() if own}

    def cut(self, mask: np.ndarray) -> Self:
        kept = np.append(True, mask)
        steps, tensors = cut_graph(self.config, self.tensors, [kept[v] for v in self._vectors])
        notes = {"steps": steps, "groups": [], "tensor_axes": [], "vectors": []}
        return type(self)(self.config | notes, tensors)

    def features(
        self, batch: Batch, gates: Tensor | None = None, probe: Probe | None = None
    ) -> Tensor:
        if UNPADDED not in self.config or batch.present is None:
            return self._features(batch, gates, probe)
        lengths, places, parts, probes = batch.present.sum(1), [], [], []
        for length in lengths.unique().tolist():
            at = (lengths == length).nonzero()[:, 0]
            own = batch[at].first_tokens(length)
            probes.append(probe and type(probe)(own.present, probe.only))
            parts.append(self._features(own, None if gates is None else gates[at], probes[-1]))
            places.append(at)
        order = torch.cat(places).argsort()
        if probe:
            probe.gather(list(filter(None, probes)), order)
        return torch.cat(parts)[order]

    def _features(self, batch: Batch, gates: Tensor | None, probe: Probe | None) -> Tensor:
        rows = 1 if gates is None else gates.shape[1]
        values, inputs = self._start(batch, rows), batch.points.shape[0] * rows
        factors = {} if gates is None else self._factors(gates.flatten(0, 1))
        exact = self._in_float32 if torch.is_autocast_enabled(self.device.type) else ()
        for node, spent in graph.with_spent(self.config["steps"]):
            args = graph.arguments(node, values)
            if probe:
                self._record(node, args, inputs, probe)
            for argument, gate in node.get("gates", {}).items() if factors else ():
                each = factors[gate["vector"]].view(inputs, *gate["shape"])
                args[argument] = graph.gated(args[argument], each, *node["batch"][argument])
            if node["name"] == "head":
                break
            if "device" in args and torch.compiler.is_exporting():
                values[node["name"]] = graph.apply_on_any_device(node, args, batch.points)
            elif node["name"] in exact:
                values[node["name"]] = graph.apply_in_float32(node, args, self.device)
            else:
                values[node["name"]] = graph.apply(node, args)
            for source in spent:
                del values[source]
        return args["input"][:, : args["weight"].shape[1]].unflatten(0, (-1, rows))

    def _start(self, batch: Batch, rows: int) -> dict[str, Any]:
        given = {INPUT: self.normalise(batch.points)}
        if batch.present is not None and batch.ids is not None:
            given |= {IDS: batch.ids.long(), PRESENT: batch.present.long()}
        if rows > 1:
            given = {name: one.repeat_interleave(rows, 0) for name, one in given.items()}
        if given[INPUT].dim() == 4 and not torch.compiler.is_exporting():
            given[INPUT] = given[INPUT].contiguous(memory_format=torch.channels_last)
        # A layer stands in for its own empty weights. Other empty tensors get one entry here.
        tensors = {
            name: one
            if one.numel() or name.endswith(("/weight", "/bias"))
            else one.new_ones([max(1, size) for size in one.shape])
            for name, one in self.weights.items()
        }
        return tensors | {name: self.get_buffer(name) for name in self._constants} | given

    @cached_property
    def _in_float32(self) -> set[str]:
        """Steps that need it, and those that follow from positions and not from the input."""
        steps, moving = self.config["steps"], {INPUT}
        for node in steps:
            if kind(node) != "sym_size" and not moving.isdisjoint(graph.sources(node)):
                moving.add(node["name"])
        return {n["name"] for n in steps if n["name"] not in moving or kind(n) in graph.IN_FLOAT32}

    def _factors(self, gates: Tensor) -> dict[int, Tensor]:
        """Vector → [input, position], gathered at once so that the backward pass is one step."""
        vectors, index = self._gated_vectors
        picked = F.pad(gates, (1, 0), value=1).index_select(1, index.to(gates.device))
        parts = picked.split([len(self._vectors[vector]) for vector in vectors], 1)
        return dict(zip(vectors, parts, strict=True))

    @cached_property
    def _gated_vectors(self) -> tuple[list[int], Tensor]:
        gates = [gate for node in self.config["steps"] for gate in node.get("gates", {}).values()]
        vectors = sorted({gate["vector"] for gate in gates})
        index = np.concatenate([self._vectors[vector] for vector in vectors])
        return vectors, torch.as_tensor(index, device=self.device)

    @cached_property
    def _probed_at(self) -> dict[tuple[str, str], dict[int, np.ndarray]]:
        """Each group is watched at its last gate."""
        last = {
            group: ((node["name"], argument), positions)
            for node in self.config["steps"]
            for argument, gate in node.get("gates", {}).items()
            for group, positions in self._positions(gate["vector"]).items()
        }
        places: dict[tuple[str, str], dict[int, np.ndarray]] = defaultdict(dict)
        for group, (place, positions) in last.items():
            places[place][group] = positions
        return dict(places)

    def _record(self, node: Node, args: dict[str, Any], inputs: int, probe: Probe) -> None:
        places = node.get("batch", {})
        for argument in places or (["input"] if kind(node) in graph.LAYERS else []):
            values = args[argument].expand(inputs, *args[argument].shape)  # the same for each
            if places:
                values = graph.by_input(args[argument], inputs, *places[argument])
            if kind(node) in graph.LAYERS and node["name"] != "head":
                read = values.movedim(graph.channel_axis(node), -1)
                probe.record(("input", graph.source_of(node["args"]["weight"])), read)
                probe.record(("depth", f"Before {node['layer'] or node['name']}"), read)
            for group, positions in self._probed_at.get((node["name"], argument), {}).items():
                axes = [1 + at for at, n in enumerate(node["gates"][argument]["shape"]) if n > 1]
                flat = values.movedim(axes, list(range(-len(axes), 0))).flatten(-len(axes))
                own = flat[..., torch.as_tensor(positions.T)]  # [input, ..., repeat, unit]
                probe.record(("units", group), own if probe.present is None else own.mean(-2))
