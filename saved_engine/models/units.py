"""Units: the slices of a network that can be cut out exactly. This file needs no torch."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from saved_engine.errors import InputError
from saved_engine.storage.arrays import read_only

QUERY_KEY = "query/key pairs"
VALUE = "value channels"
RESIDUAL = "residual channels"
EMBEDDING_TABLES = ("words", "positions")  # tensors that are looked up, and never cut


def spans_of(counts: list[int]) -> list[slice]:
    return [slice(*pair) for pair in itertools.pairwise(itertools.accumulate(counts, initial=0))]


@dataclass(frozen=True)
class UnitGroup:
    """The units of one kind in one layer."""

    layer: str
    kind: str
    count: int
    own: int  # parameters of one unit, not counting weights shared with another group
    heads: int = 0  # attention heads that the units are spread over

    @property
    def name(self) -> str:
        return f"{self.layer} {self.kind}"


@dataclass(frozen=True)
class Link:
    """Adjacent layers share a weight matrix: each pair of kept units keeps `weights` entries."""

    first: int
    second: int
    weights: int


@dataclass(frozen=True)
class Layout:
    """All units, group after group. A mask is a bool array whose last axis runs over them."""

    groups: tuple[UnitGroup, ...]
    links: tuple[Link, ...] = ()

    @cached_property
    def counts(self) -> list[int]:
        return [group.count for group in self.groups]

    @property
    def units(self) -> int:
        return sum(self.counts)

    @cached_property
    def spans(self) -> list[slice]:
        return spans_of(self.counts)

    @cached_property
    def layers(self) -> list[str]:
        return list(dict.fromkeys(group.layer for group in self.groups))

    @cached_property
    def group_of(self) -> np.ndarray:
        """[unit] the index of each unit's group."""
        return read_only(np.repeat(np.arange(len(self.groups)), self.counts))

    @cached_property
    def costs(self) -> np.ndarray:
        """[unit] the parameters that go when this unit alone is cut."""
        costs = np.array([group.own for group in self.groups], dtype=np.float64)
        for link in self.links:
            costs[link.first] += link.weights * self.counts[link.second]
            costs[link.second] += link.weights * self.counts[link.first]
        return read_only(costs[self.group_of])

    @cached_property
    def total(self) -> int:
        """The parameters in units."""
        return int(self.parameters(np.ones(self.units, dtype=bool)))

    def locate(self, unit: int) -> tuple[UnitGroup, int]:
        """A unit's group, and its index from 0 along that layer's channels."""
        if not 0 <= unit < self.units:
            raise InputError(f"There is no unit {unit}. Use 0 to {self.units - 1:,}.")
        at = int(self.group_of[unit])
        return self.groups[at], unit - self.spans[at].start

    def unit_name(self, unit: int) -> str:
        group, index = self.locate(unit)
        name = f"{group.name}, no. {index}"
        return f"{name} (head {index // (group.count // group.heads)})" if group.heads else name

    def parameters(self, masks: np.ndarray) -> np.ndarray:
        """[...] the parameters in units that the network cut by each mask has."""
        kept = [masks[..., span].sum(-1, dtype=np.int64) for span in self.spans]
        own = sum(group.own * count for group, count in zip(self.groups, kept, strict=True))
        shared = sum(link.weights * kept[link.first] * kept[link.second] for link in self.links)
        return np.asarray(own + shared)

    def effective(self, masks: np.ndarray) -> np.ndarray:
        """The masks without the query/key pairs of heads that have no value channel left."""
        masks = masks.copy()
        for index, group in enumerate(self.groups):
            if group.kind == QUERY_KEY and group.heads:  # its value channels are the next group
                values = masks[..., self.spans[index + 1]]
                alive = values.reshape(*masks.shape[:-1], group.heads, -1).any(-1)
                masks[..., self.spans[index]] &= alive.repeat(group.count // group.heads, -1)
        return masks
