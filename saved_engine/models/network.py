"""The one model interface. A family says where its units are and how to run with gates."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from saved_engine.data.kinds.text import PADDING
from saved_engine.models.units import EMBEDDING_TABLES, VALUE, Layout, Link, UnitGroup

HEAD_WEIGHT, HEAD_BIAS = "head/weight", "head/bias"
NO_UNIT = -1  # of an output that cannot be cut
ENOUGH_IN_UNITS = 0.7  # of the weights; with less, more units are looked for


@dataclass(frozen=True, eq=False)
class Batch:
    """Inputs in the space where they can be moved."""

    points: Tensor  # [input, ...] pixels in [0, 1], word embeddings or features
    present: Tensor | None = None  # [input, token] False on padding; None unless text
    ids: Tensor | None = None  # [input, token] the tokens that the embeddings started from

    def moved(self, points: Tensor) -> "Batch":
        """From a batch of one, `points` may be many moves of that one."""
        if self.present is None or len(points) == len(self):
            return replace(self, points=points)
        return replace(self[torch.zeros(len(points), dtype=torch.long)], points=points)

    def to(self, device: torch.device | str) -> "Batch":
        return self._each(lambda part: part.to(device))

    def first_tokens(self, count: int) -> "Batch":
        return self._each(lambda part: part[:, :count])

    def _each(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        tokens = (None if part is None else change(part) for part in (self.present, self.ids))
        return Batch(change(self.points), *tokens)

    def __getitem__(self, rows: Tensor | slice) -> "Batch":
        return self._each(lambda part: part[rows])

    def __len__(self) -> int:
        return len(self.points)


@dataclass(frozen=True, eq=False)
class Axis:
    """An axis of a tensor that runs over a group's units, `repeat` entries to a unit."""

    tensor: str
    axis: int
    repeat: int = 1
    positions: np.ndarray | None = None  # unit after unit, if they are not the whole axis in order

    def entries(self, values: Tensor) -> np.ndarray:
        return np.arange(values.shape[self.axis]) if self.positions is None else self.positions

    def by_unit(self, values: Tensor) -> Tensor:
        """[unit, entry] from values shaped as the tensor."""
        values = values.movedim(self.axis, 0)
        if self.positions is not None:
            values = values[self.positions]
        return values.reshape(len(values) // self.repeat, -1)


@dataclass(frozen=True)
class Site:
    """A group of units, and every axis that must be cut with it."""

    layer: str
    kind: str
    axes: tuple[Axis, ...]
    heads: int = 0
    keys: tuple[str, str] | None = None  # of query/key pairs: the keys' weight and bias


@dataclass
class Probe:
    """Watches one ungated pass. Each record is [input, channel], averaged over positions.

    Keys are ("units", group index), ("input", weight name) and ("depth", layer name).
    """

    present: Tensor | None = None
    only: tuple[str, Any] | None = None  # the one key to record, with its gradient
    mean: dict[tuple[str, Any], Tensor] = field(default_factory=dict)
    square: dict[tuple[str, Any], Tensor] = field(default_factory=dict)

    def record(self, key: tuple[str, Any], values: Tensor) -> None:
        """`values` is [input, ..., channel]."""
        if self.only not in (None, key):
            return
        values = (values if self.only else values.detach()).unsqueeze(1).flatten(1, -2)
        weights = torch.ones_like(values[..., :1])
        if self.present is not None and values.shape[1] == self.present.shape[1]:
            weights = weights * self.present[..., None]
        weights = weights / weights.sum(1, keepdim=True)
        self.mean[key] = (values * weights).sum(1)
        self.square[key] = (values.square() * weights).sum(1)

    def gather(self, parts: list[Self], order: Tensor) -> None:
        """Take the records of probes that each watched some of the inputs."""
        for key in parts[0].mean:
            self.mean[key] = torch.cat([part.mean[key] for part in parts])[order]
            self.square[key] = torch.cat([part.square[key] for part in parts])[order]


class Network(nn.Module, ABC):
    """A classifier as a JSON `config` and named tensors, so that storing it needs no pickle.

    Nothing here changes a network: `cut` and `with_tensors` return new ones, which share the
    tensors that they leave alone.
    """

    can_be_recorded = True  # as a CUDA graph

    def __init__(self, config: dict[str, Any], tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.config = config
        self.weights = nn.ParameterDict(
            {name: nn.Parameter(tensor, requires_grad=False) for name, tensor in tensors.items()}
        )
        for name in ("mean", "std"):
            values = torch.tensor(config.get(name, []), device=self.device)
            self.register_buffer(f"_{name}", values, persistent=False)

    @abstractmethod
    def sites(self) -> list[Site]:
        """Where the units are, in mask order."""

    @abstractmethod
    def features(
        self, batch: Batch, gates: Tensor | None = None, probe: Probe | None = None
    ) -> Tensor:
        """[input, row, feature], what the head reads.

        `gates` is [input, row, unit]: each input runs under several masks at once, and whatever
        precedes the first gate is computed once. Without gates there is one row.
        """

    @abstractmethod
    def cut(self, mask: np.ndarray) -> Self:
        """The dense network that computes what this one does under `mask` [unit]."""

    @abstractmethod
    def layer_weights(self) -> dict[str, list[str]]:
        """A layer's name in the user's model → the weights whose rows are its outputs."""

    def units_by_layer(self) -> dict[str, np.ndarray]:
        """A layer's name in the user's model → [output] its unit, or NO_UNIT."""
        layers = self.layer_weights()
        names = (name for own in layers.values() for name in own)
        rows = {name: np.full(len(self.weights[name]), NO_UNIT) for name in names}
        for site, span in zip(self.sites(), self.layout.spans, strict=True):
            for axis in (axis for axis in site.axes if axis.axis == 0 and axis.tensor in rows):
                units = np.arange(span.start, span.stop).repeat(axis.repeat)
                rows[axis.tensor][axis.entries(self.weights[axis.tensor])] = units
        return {layer: np.concatenate([rows[one] for one in own]) for layer, own in layers.items()}

    @property
    def most_tokens(self) -> int:
        return len(self.weights["positions"])

    @property
    def has_attention(self) -> bool:
        return any(group.kind == VALUE for group in self.layout.groups)

    def forward(self, batch: Batch) -> Tensor:
        """[input, output] logits."""
        return self.linear(self.features(batch)[:, 0], "head")

    def embed(self, raw: Tensor) -> Batch:
        """Stored inputs (token ids, bytes of pixels, or features) as a batch."""
        if "words" in self.weights:
            ids = raw.clamp(min=0)
            return Batch(F.embedding(ids, self.weights["words"]), raw != PADDING, ids)
        return Batch(raw / 255 if raw.dtype == torch.uint8 else raw)

    def normalise(self, points: Tensor) -> Tensor:
        if "mean" not in self.config:
            return points
        shape = (-1, *[1] * (points.dim() - 2))
        return (points - self.get_buffer("_mean").view(shape)) / self.get_buffer("_std").view(shape)

    def linear(self, values: Tensor, name: str, probe: Probe | None = None) -> Tensor:
        if probe:
            probe.record(("input", f"{name}/weight"), values)
        return F.linear(values, self.weights[f"{name}/weight"], self.weights[f"{name}/bias"])

    @property
    def device(self) -> torch.device:
        return self.weights[HEAD_BIAS].device

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: weight.detach() for name, weight in self.weights.items()}

    def bias_of(self, weight: str) -> str | None:
        """The bias of the layer with that weight."""
        return weight.removesuffix("weight") + "bias"

    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.weights.values())

    def embedding_parameters(self) -> int:
        return sum(self.weights[name].numel() for name in EMBEDDING_TABLES if name in self.weights)

    def share_in_units(self) -> float:
        """Of the weights outside embedding tables and the head."""
        head = sum(self.weights[name].numel() for name in (HEAD_WEIGHT, HEAD_BIAS))
        rest = self.parameter_count() - self.embedding_parameters() - head
        return self.layout.total / max(1, rest)

    def unit_parameters_in(self, cut: "Network") -> int:
        """Counted in the tensors of a network that was cut from this one."""
        gone = (self.weights[n].numel() - cut.weights[n].numel() for n in self.unit_tensors())
        return self.layout.total - sum(gone)

    def unit_tensors(self) -> list[str]:
        """Names of the tensors that belong to units. The head is not among them."""
        names = (axis.tensor for site in self.sites() for axis in site.axes)
        return [name for name in dict.fromkeys(names) if name != HEAD_WEIGHT]

    @cached_property
    def layout(self) -> Layout:
        """A matrix's rows and columns may each belong to several groups, or to none."""
        sites, counts = self.sites(), {}
        repeats: dict[str, dict[int, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
        for group, site in enumerate(sites):
            for axis in site.axes:
                repeats[axis.tensor][axis.axis][group] = axis.repeat
                counts[group] = len(axis.entries(self.weights[axis.tensor])) // axis.repeat
        own, links = [0] * len(sites), []
        for name in self.unit_tensors():
            shape = self.weights[name].shape
            each = shape.numel() // int(np.prod([shape[axis] for axis in repeats[name]]))
            sides = [
                (taken, shape[axis] - sum(counts[group] * n for group, n in taken.items()))
                for axis, taken in repeats[name].items()
            ]
            (rows, free_rows), (columns, free_columns) = [*sides, ({}, 1)][:2]
            for taken, free in ((rows, free_columns), (columns, free_rows)):
                for group, repeat in taken.items():
                    own[group] += each * repeat * free
            links += [Link(a, b, each * rows[a] * columns[b]) for a in rows for b in columns]
        groups = zip(sites, counts.values(), own, strict=True)
        made = (UnitGroup(s.layer, s.kind, count, cost, s.heads) for s, count, cost in groups)
        return Layout(tuple(made), tuple(links))

    def with_tensors(self, changes: Mapping[str, Tensor]) -> Self:
        return type(self)(self.config, self.tensors | dict(changes))

    def with_head(self, weight: Tensor, bias: Tensor) -> Self:
        return self.with_tensors({HEAD_WEIGHT: weight, HEAD_BIAS: bias})

    def features_kept(self, mask: np.ndarray) -> np.ndarray:
        """[feature] which of the head's inputs are left after cutting by `mask`."""
        head = self.weights[HEAD_WEIGHT]
        kept = np.ones(head.shape[1], dtype=bool)
        for site, span in zip(self.sites(), self.layout.spans, strict=True):
            for axis in (axis for axis in site.axes if axis.tensor == HEAD_WEIGHT):
                kept[axis.entries(head)] = mask[span].repeat(axis.repeat)
        return kept

    def _sliced(self, mask: np.ndarray) -> tuple[list[np.ndarray], dict[str, Tensor]]:
        """The mask of each site, and the tensors without what `mask` cuts."""
        mask = self.layout.effective(mask)
        kept = [mask[span] for span in self.layout.spans]
        tensors = self.tensors
        for site, keep in zip(self.sites(), kept, strict=True):
            for axis in site.axes:
                index = torch.as_tensor(np.flatnonzero(keep.repeat(axis.repeat)))
                tensor = tensors[axis.tensor]
                tensors[axis.tensor] = tensor.index_select(axis.axis, index.to(self.device))
        return kept, tensors
