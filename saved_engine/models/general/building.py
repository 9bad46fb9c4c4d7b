"""From a module to a `GeneralNetwork`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from saved_engine.models.general.capture import Graph, capture
from saved_engine.models.general.grouping import Analysis, annotate
from saved_engine.models.general.network import GeneralNetwork
from saved_engine.models.general.nodes import IDS, INPUT, LAYERS, PRESENT, kind
from saved_engine.models.general.rewrites import simplified
from saved_engine.models.network import ENOUGH_IN_UNITS

TRACED_BATCH, TRACED_TOKENS = 5, 11  # unlike any usual width


def of_numbers(
    module: nn.Module,
    shape: tuple[int, ...],
    config: dict[str, Any],
    residual: bool,
    layers: Sequence[str] = (),
) -> GeneralNetwork:
    """`shape` is that of one image or vector. `config` carries its normalisation.

    `layers` names the layers in running order, if the module's own paths do not.
    """
    one = torch.randn(1, *shape, generator=torch.Generator().manual_seed(0))
    graph = simplified(capture(module, (torch.cat([one] * TRACED_BATCH),)))
    for node, name in zip((n for n in graph.nodes if kind(n) in LAYERS), layers, strict=False):
        node["layer"] = name
    samples = [{INPUT: torch.cat([one] * count)} for count in (2, 3, 2)]
    return _with_units(graph, samples, config, residual)


def of_text(
    module: nn.Module, words: Tensor, ids: Tensor, config: dict[str, Any], residual: bool
) -> GeneralNetwork:
    """`ids` [token] is one real text; the samples repeat its middle, and keep its two ends."""

    def sample(count: int, tokens: int) -> dict[str, Tensor]:
        middle = ids[1:-1] if len(ids) > 2 else ids
        filling = middle.repeat(tokens)[: min(tokens, config["most_tokens"]) - 2]
        drawn = torch.cat([ids[:1], filling, ids[-1:]]).repeat(count, 1)
        return {IDS: drawn, PRESENT: torch.ones_like(drawn), INPUT: F.embedding(drawn, words)}

    traced = sample(TRACED_BATCH, TRACED_TOKENS)
    graph = simplified(capture(module, (traced[IDS], traced[PRESENT]), words))
    samples = [sample(2, TRACED_TOKENS), sample(3, TRACED_TOKENS), sample(2, TRACED_TOKENS - 4)]
    return _with_units(graph, samples, config, residual)


def _with_units(
    graph: Graph, samples: list[dict[str, Tensor]], config: dict[str, Any], residual: bool
) -> GeneralNetwork:
    """Residual channels are units if asked for, or if there are too few others."""
    analysis = Analysis.of(graph, *samples)
    network = GeneralNetwork(config | annotate(analysis, residual), graph.tensors)
    if residual or network.share_in_units() >= ENOUGH_IN_UNITS:
        return network
    return GeneralNetwork(config | annotate(analysis, residual=True), graph.tensors)
