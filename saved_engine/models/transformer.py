"""BERT-like encoders and vision transformers, with heads that may differ in width.

config
    stem        "words" or "patches"
    pre_norm    norms before each sub-layer (ViT), or after it (BERT)
    read        how many leading tokens the head reads: 1, or 2 for a distilled DeiT
    blocks      per block, the widths of its heads: {"keys": [...], "values": [...]}
    scale       of attention scores; a cut head keeps that of its original width
    modules     if they are known, the `layer_weights` of the model that it is a copy of
    activation, pooler (an activation, or None), eps

Hidden states are [input, row, token, width]. They have one row until they meet a gate.
"""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from saved_engine.models.network import HEAD_WEIGHT, Axis, Batch, Network, Probe, Site
from saved_engine.models.units import QUERY_KEY, VALUE, spans_of

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_new": partial(F.gelu, approximate="tanh"),
    "gelu_pytorch_tanh": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
    "silu": F.silu,
    "tanh": torch.tanh,
}
MODULES = "modules"
Gate = Callable[[Tensor], Tensor]
Bundle = tuple[slice, slice, int]  # heads that run as one product: their keys, values and number


class Transformer(Network):
    def sites(self) -> list[Site]:
        def rows(*names: str) -> list[Axis]:
            return [Axis(f"{name}/{part}", 0) for name in names for part in ("weight", "bias")]

        sites = []
        for at, block in enumerate(self.config["blocks"]):
            layer, heads = f"Layer {at + 1}", len(block["keys"])
            out, down = Axis(f"{at}/out/weight", 1), Axis(f"{at}/down/weight", 1)
            keys = (f"{at}/key/weight", f"{at}/key/bias")
            sites += [
                Site(layer, QUERY_KEY, (*rows(f"{at}/query", f"{at}/key"),), heads, keys),
                Site(layer, VALUE, (*rows(f"{at}/value"), out), heads),
                Site(layer, "feed-forward neurons", (*rows(f"{at}/up"), down)),
            ]
        if self.config["pooler"]:
            sites.append(Site("Pooler", "neurons", (*rows("pooler"), Axis(HEAD_WEIGHT, 1))))
        return sites

    def layer_weights(self) -> dict[str, list[str]]:
        rows = (axis.tensor for site in self.sites() for axis in site.axes if axis.axis == 0)
        weights = (name for name in rows if name.endswith("/weight"))
        ours = {name.removesuffix("/weight").replace("/", "."): [name] for name in weights}
        return self.config.get(MODULES, ours)

    def cut(self, mask: np.ndarray) -> Self:
        (kept, tensors), blocks = self._sliced(mask), []
        for at, block in enumerate(self.config["blocks"]):
            keys, values = (
                kept[3 * at + n].reshape(len(block["keys"]), -1).sum(1) for n in range(2)
            )
            blocks.append(
                {"keys": keys[values > 0].tolist(), "values": values[values > 0].tolist()}
            )
        return type(self)(self.config | {"blocks": blocks}, tensors)

    def features(
        self, batch: Batch, gates: Tensor | None = None, probe: Probe | None = None
    ) -> Tensor:
        gate = self._gate(gates, probe)
        hidden = self._stem(batch.points)[:, None]
        blocked = None
        if batch.present is not None:
            blocked = (~batch.present)[:, None, None, :] * -1e9
        for at in range(len(self.config["blocks"])):
            hidden = self._block(at, hidden, blocked, gate, probe)
            if probe:
                probe.record(("depth", f"Layer {at + 1}"), hidden)
        hidden = self._norm(hidden, "final_norm")
        if self.config["pooler"]:
            hidden = gate(ACTIVATIONS[self.config["pooler"]](self.linear(hidden, "pooler", probe)))
            if probe:
                probe.record(("depth", "Pooler"), hidden)
        return torch.cat([hidden[:, :, token] for token in range(self.config["read"])], -1)

    def _gate(self, gates: Tensor | None, probe: Probe | None) -> Gate:
        """A function that applies each group's gates in turn, in the order of `sites`."""
        parts = () if gates is None else gates[:, :, None].split(self.layout.counts, -1)
        groups = iter(range(len(self.config["blocks"]) * 3 + 1))

        def gate(values: Tensor) -> Tensor:
            group = next(groups)
            if probe:
                probe.record(("units", group), values)
            return values * parts[group].to(values.dtype) if parts else values

        return gate

    def _stem(self, points: Tensor) -> Tensor:
        if self.config["stem"] == "patches":
            weight, bias = self.weights["patches/weight"], self.weights["patches/bias"]
            patches = F.conv2d(self.normalise(points), weight, bias, stride=weight.shape[2:])
            leading = self.weights["tokens"].expand(points.shape[0], -1, -1)
            points = torch.cat([leading, patches.flatten(2).mT], 1)
        return self._norm(points + self.weights["positions"][: points.shape[1]], "stem_norm")

    def _norm(self, hidden: Tensor, name: str) -> Tensor:
        if f"{name}/weight" not in self.weights:
            return hidden
        weight, bias = self.weights[f"{name}/weight"], self.weights[f"{name}/bias"]
        return F.layer_norm(hidden, weight.shape, weight, bias, self.config["eps"])

    def _block(
        self, at: int, hidden: Tensor, blocked: Tensor | None, gate: Gate, probe: Probe | None
    ) -> Tensor:
        """Attention, then the feed-forward network, each added to the residual stream."""
        if self.config["pre_norm"]:
            attended = self._attention(at, self._norm(hidden, f"{at}/norm1"), blocked, gate, probe)
            hidden = self._still_read(at, hidden) + attended
            return hidden + self._feed_forward(at, self._norm(hidden, f"{at}/norm2"), gate, probe)
        attended = self._attention(at, hidden, blocked, gate, probe)
        hidden = self._norm(self._still_read(at, hidden) + attended, f"{at}/norm1")
        return self._norm(hidden + self._feed_forward(at, hidden, gate, probe), f"{at}/norm2")

    def _is_last(self, at: int) -> bool:
        return at == len(self.config["blocks"]) - 1

    def _still_read(self, at: int, hidden: Tensor) -> Tensor:
        """The tokens whose outputs matter: after the last block, only those that the head reads."""
        return hidden[:, :, : self.config["read"]] if self._is_last(at) else hidden

    def _feed_forward(self, at: int, source: Tensor, gate: Gate, probe: Probe | None) -> Tensor:
        neurons = ACTIVATIONS[self.config["activation"]](self.linear(source, f"{at}/up", probe))
        return self.linear(gate(neurons), f"{at}/down", probe)

    def _attention(
        self, at: int, source: Tensor, blocked: Tensor | None, gate: Gate, probe: Probe | None
    ) -> Tensor:
        # A pair is gated on its query alone: gating the key too would leave a removed pair
        # without a gradient.
        queries = gate(self.linear(self._still_read(at, source), f"{at}/query", probe))
        if probe:
            probe.record(("input", f"{at}/key/weight"), source)
            probe.record(("input", f"{at}/value/weight"), source)
        attend = self._attend_from_few if self._is_last(at) else self._attend
        mixed = [
            attend(at, queries, source, blocked, (key_span, value_span, heads))
            if key_span.stop > key_span.start
            else self._average(at, source, blocked, value_span).expand(*queries.shape[:3], -1)
            for key_span, value_span, heads in self._bundles(at)
        ]
        if not mixed:  # every head is cut, so the queries have width 0, as the values would
            mixed = [queries]
        values = mixed[0] if len(mixed) == 1 else torch.cat(mixed, -1)
        return self.linear(gate(values), f"{at}/out", probe)

    def _bundles(self, at: int) -> list[Bundle]:
        keys, values = (self.config["blocks"][at][part] for part in ("keys", "values"))
        if len(set(keys)) == len(set(values)) == 1:
            return [(slice(0, sum(keys)), slice(0, sum(values)), len(keys))]
        return [(*spans, 1) for spans in zip(spans_of(keys), spans_of(values), strict=True)]

    def _attend(
        self, at: int, queries: Tensor, source: Tensor, blocked: Tensor | None, bundle: Bundle
    ) -> Tensor:
        """Rows that share their source share its keys and values too."""
        keys, values, heads = bundle

        def project(name: str, span: slice) -> Tensor:
            weight, bias = self.weights[f"{at}/{name}/weight"], self.weights[f"{at}/{name}/bias"]
            return _by_head(F.linear(source, weight[span], bias[span]), heads).transpose(2, 3)

        asking = _by_head(_regroup(queries[..., keys], source.shape[1]), heads).transpose(2, 3)
        scores = asking @ project("key", keys).mT * self.config["scale"]
        if blocked is not None:
            scores = scores + blocked[:, :, None]
        mixed = (scores.softmax(-1) @ project("value", values)).transpose(2, 3).flatten(3)
        return _regroup(mixed, queries.shape[1])

    def _average(self, at: int, source: Tensor, blocked: Tensor | None, values: slice) -> Tensor:
        """Attention with no query/key pair left. ONNX could not run it on tensors of width 0."""
        scores = torch.zeros_like(source[:, :, None, :, 0])
        shares = (scores if blocked is None else scores + blocked).softmax(-1)
        weight, bias = self.weights[f"{at}/value/weight"], self.weights[f"{at}/value/bias"]
        return F.linear(shares @ source, weight[values], bias[values])

    def _attend_from_few(
        self, at: int, queries: Tensor, source: Tensor, blocked: Tensor | None, bundle: Bundle
    ) -> Tensor:
        """The same result for one or two queries, without projecting any token.

        The query goes back through the key weights, and the value weights are applied after the
        tokens are mixed. The key bias adds the same to every score, which softmax ignores.
        """
        keys, values, heads = bundle
        key_weight = _by_head(self.weights[f"{at}/key/weight"][keys].T, heads)
        value_weight = _by_head(self.weights[f"{at}/value/weight"][values].T, heads)
        asking = _by_head(_regroup(queries[..., keys], source.shape[1]), heads)
        sought = torch.einsum("irqhc,dhc->irqhd", asking * self.config["scale"], key_weight)
        scores = sought.flatten(2, 3) @ source.mT
        if blocked is not None:
            scores = scores + blocked
        gathered = (scores.softmax(-1) @ source).unflatten(2, (-1, heads))
        mixed = torch.einsum("irqhd,dhc->irqhc", gathered, value_weight).flatten(3)
        return _regroup(mixed + self.weights[f"{at}/value/bias"][values], queries.shape[1])


def _by_head(channels: Tensor, heads: int) -> Tensor:
    return channels.unflatten(-1, (heads, channels.shape[-1] // heads))


def _regroup(hidden: Tensor, rows: int) -> Tensor:
    """Move rows into the token axis, or back out of it."""
    if hidden.shape[1] == rows:
        return hidden
    return hidden.flatten(1, 2).unflatten(1, (rows, -1))
