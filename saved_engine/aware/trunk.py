"""The trunk: a convolutional network's first layers, which every component can afford to keep.

They hold few of the parameters and most of the arithmetic. Frozen and shared, they run once per
input and need no gradient, and they keep what they learned from data that we may not have.
"""

from dataclasses import dataclass

import numpy as np
import torch

from saved_engine.models.general.nodes import INPUT, outputs_read
from saved_engine.models.graph import GraphNetwork
from saved_engine.models.network import Batch, Network


@dataclass(frozen=True, eq=False)
class TrunkSplit:
    trunk: Network | None
    rest: Network  # reads the trunk's output, and has the whole network's tensors
    units: int  # in the trunk: the first so many of a mask

    def past_trunk(self, batch: Batch) -> Batch:
        with torch.no_grad():
            return batch.moved(self.trunk.features(batch)[:, 0]) if self.trunk else batch


def split_off_trunk(network: Network, share: float) -> TrunkSplit:
    """The longest trunk whose units cost at most `share` of all units. There may be none."""
    best = TrunkSplit(None, network, 0)
    if not isinstance(network, GraphNetwork):
        return best
    nodes, costs = network.config["nodes"], network.layout.costs
    in_chains = {node["name"] for chain in network.chains for node in chain.members}
    for at, node in enumerate(nodes[:-1], 1):
        read = {name for later in nodes[at:] for name in outputs_read(later)}
        crossing = read - {later["name"] for later in nodes[at:]}
        if crossing != {node["name"]} or node["name"] in in_chains:
            continue
        trunk = GraphNetwork(network.config | {"nodes": nodes[:at]}, network.tensors)
        stand_in = node | {"op": "mul.Scalar", "args": [{"node": INPUT}, 1], "kwargs": {}}
        rest = GraphNetwork({"nodes": [stand_in, *nodes[at:]]}, network.tensors)
        units = network.layout.units - rest.layout.units
        if units and np.sum(costs[:units]) <= share * costs.sum():
            best = TrunkSplit(trunk, rest, units)
    return best
