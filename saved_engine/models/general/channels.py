"""Following each layer's output channels through the graph, to where they are read.

Every output channel of a layer gets a label. Each value then has an array of labels that
broadcasts to its shape, and says which channel each entry comes from; 0 is none. Labels that an
operation mixes are tied, and can only be cut together. A channel ends where it is summed with
others, in a layer or a product. That is where its gate sits, so whatever happens to a cut channel
on the way there does not matter. An operation that has no rule here freezes its labels.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from saved_engine.models.general import nodes as graph
from saved_engine.models.general.nodes import Node, kind, source_of, sources

Labels = Tensor | None


def compressed(labels: Tensor, *, exactly: bool = False) -> Tensor:
    """With size 1 on each axis that they do not vary along. Padding takes its channel's label."""
    for axis in range(labels.dim()):
        top = labels.amax(axis, keepdim=True)
        if ((labels == top) if exactly else (labels == top) | (labels == 0)).all():
            labels = top
    return labels


def along(vector: Tensor, axis: int, dims: int) -> Tensor:
    return vector.view(*[1] * (dims - 1), -1).movedim(-1, axis)


class Channels:
    """`follow` each node in running order."""

    def __init__(self) -> None:
        self.labels: dict[str, Tensor] = {}  # of each value that has any
        self.maker: list[Node] = [{}]  # [label] the layer that it starts in
        self.ties: list[Tensor] = [torch.zeros(0, 2, dtype=torch.long)]
        self.marks: dict[str, set[int]] = defaultdict(set)  # what has happened to which labels
        self.tensor_axes: dict[tuple[str, int], Tensor] = {}  # the labels along a stored tensor
        self.gates: dict[tuple[str, str], Tensor] = {}  # (node, argument) → the labels that end

    def follow(self, node: Node, args: dict[str, Any], output: Any) -> None:
        given = {name: self.labels.get(source_of(arg) or "") for name, arg in node["args"].items()}
        op, found = kind(node), None
        if op in graph.LAYERS and "tensor" in node["args"]["weight"]:
            found = self._layer(node, args, given["input"])
        elif op == "sym_size" or not any(source in self.labels for source in sources(node)):
            return
        elif op in graph.PRODUCTS and min(one.dim() for one in args.values()) > 1:
            found = self._product(node, *given.items())
        elif op == graph.ATTENTION:
            found = self._attention(node, args, given)
        elif op == "cat":
            found = self._concatenation(node, args, output)
        elif graph.is_elementwise(node):
            found = self._elementwise(node, given)
        else:
            found = self._of_first_argument(node, args, given)
        if found is not None:
            self.labels[node["name"]] = compressed(found[(None,) * (output.dim() - found.dim())])

    def _layer(self, node: Node, args: dict[str, Any], given: Labels) -> Tensor:
        weight, axis = node["args"]["weight"]["tensor"], graph.channel_axis(node)
        outputs, groups = len(args["weight"]), args.get("groups", 1)
        if (weight, 0) not in self.tensor_axes:
            self.tensor_axes[weight, 0] = len(self.maker) + torch.arange(outputs)
            self.maker += [node] * outputs
        rows = self.tensor_axes[weight, 0]
        if bias := source_of(node["args"]["bias"]):
            self._claim(bias, 0, rows)
        columns = self._by_channel(given, axis, args["input"].shape)
        if groups > 1:  # each group's inputs and outputs go together; depthwise, a group is one
            self._mixed(torch.cat([columns.view(groups, -1), rows.view(groups, -1)], 1), [1])
            self._mark("grouped", rows if outputs > groups else None)
        else:
            self._claim(weight, 1, columns)
            self.gates[node["name"], "input"] = along(columns, axis, args["input"].dim())
        self._mark("frozen", rows if node["name"] == "head" else None)
        self._mark("frozen", columns if node.get("identity") else None)
        return along(rows, axis, args["input"].dim())

    def _product(self, node: Node, left: tuple[str, Labels], right: tuple[str, Labels]) -> Labels:
        """[..., m, k] @ [..., k, n]. Channels along k end here, and those along m or n go on."""
        a, b = left[1], None if right[1] is None else right[1].mT
        summed = [side is not None and side.shape[-1] > 1 for side in (a, b)]
        if a is not None and b is not None and any(summed) and a.shape[-2] == b.shape[-2] == 1:
            # Gating one side is enough, and leaves a cut pair its gradient.
            self.gates[node["name"], left[0]] = pairs = self._joined([a, b])
            self._mark("compared", pairs)
            return None
        passing = []
        for (name, labels), ends in zip((left, right), summed, strict=True):
            if labels is not None and ends:
                self.gates[node["name"], name] = labels
            elif labels is not None:
                passing.append(labels)
                self._mark("attended", labels)
        self._mark("head", passing[0] if len(passing) == 2 else None)
        return self._joined(passing) if passing else None

    def _attention(self, node: Node, args: dict[str, Any], given: dict[str, Labels]) -> Labels:
        def for_each_query_head(labels: Labels) -> Labels:
            if labels is None or labels.dim() < 3 or labels.shape[-3] == 1:
                return labels
            return labels.repeat_interleave(args["query"].shape[-3] // labels.shape[-3], -3)

        queries, keys, values = given["query"], given["key"], given["value"]
        if queries is not None:
            keys = for_each_query_head(keys)
        self._mark("frozen", given["attn_mask"])
        keys = None if keys is None else self._mixed(keys, [-2]).mT
        scores = self._product(node, ("query", queries), ("key", keys))
        scores = None if scores is None else self._mixed(scores, [-1])
        values = None if values is None else for_each_query_head(self._mixed(values, [-2]))
        return self._product(node, ("", scores), ("value", values))

    def _concatenation(self, node: Node, args: dict[str, Any], output: Tensor) -> Tensor:
        none = torch.zeros((), dtype=torch.long)
        parts = zip(sources(node), args["tensors"], strict=True)
        each = [self.labels.get(name, none).expand(part.shape) for name, part in parts]
        return torch.cat(each, args["dim"]).view(output.shape)

    def _elementwise(self, node: Node, given: dict[str, Labels]) -> Tensor:
        labelled = [labels for labels in given.values() if labels is not None]
        joined = self._joined(labelled)
        if kind(node) in ("add", "sub") and len(labelled) == 2:
            first, second = (self.maker[int(labels.max())] for labels in labelled)
            self._mark("residual", joined if first is not second else None)
        return joined

    def _of_first_argument(
        self, node: Node, args: dict[str, Any], given: dict[str, Labels]
    ) -> Labels:
        op, (first, labels) = kind(node), next(iter(given.items()))
        labelled = [self.labels[source] for source in sources(node) if source in self.labels]
        if labels is None or len(labelled) > 1 or op not in graph.UNDERSTOOD - graph.LAYERS:
            for some in labelled:
                self._mark("frozen", some)
            return None
        shape, dims = args[first].shape, args.get("dim")
        axes = [dims] if isinstance(dims, int) else dims or list(range(len(shape)))
        if op == "group_norm":
            return self._group_norm(node, args, labels)
        if op in graph.SPATIAL or op == "layer_norm":
            trailing = graph.SPATIAL.get(op) or len(args["normalized_shape"])
            return self._mixed(labels, range(-trailing, 0))
        if op in graph.ALONG_AN_AXIS:
            return self._mixed(labels, axes)
        if op in graph.SUMS and any(labels.shape[axis] > 1 for axis in axes):
            self.gates[node["name"], first] = labels
            self._mark("summed", labels)
            return None
        if op in graph.SUMS | graph.REDUCTIONS:
            return self._mixed(labels, axes).amax(axes, keepdim=args.get("keepdim", False))
        if op in ("index", "index_select"):  # the positions may depend on the input
            indexed = [at for at, one in enumerate(args.get("indices", ())) if one is not None]
            labels = self._mixed(labels, indexed or axes)
        if op not in graph.REARRANGING | graph.PICKING:
            self._mark("frozen", labels)
            return None
        moved = (
            args | {first: labels.expand(shape).double()} | ({"value": None} if op == "pad" else {})
        )
        return graph.apply(node, moved).long()

    def _group_norm(self, node: Node, args: dict[str, Any], labels: Tensor) -> Tensor:
        channels = self._by_channel(labels, 1, args["input"].shape).view(args["num_groups"], -1)
        channels = self._mixed(channels, [1]).expand_as(channels).flatten()
        self._mark("grouped", channels if args["num_groups"] < len(channels) else None)
        return along(channels, 1, labels.dim())

    def _by_channel(self, labels: Labels, axis: int, shape: torch.Size) -> Tensor:
        """[channel], for an operation that treats all positions alike."""
        if labels is None:
            return torch.zeros(shape[axis], dtype=torch.long)
        others = [at for at in range(len(shape)) if at != axis % len(shape)]
        return self._mixed(labels, others).flatten().expand(shape[axis]).contiguous()

    def _claim(self, tensor: str, axis: int, labels: Tensor) -> None:
        """A tensor that is used more than once ties the channels of its uses."""
        earlier = self.tensor_axes.setdefault((tensor, axis), labels)
        self._mark("frozen", self._joined([earlier, labels])[(earlier == 0) | (labels == 0)])

    def _mixed(self, labels: Tensor, axes: Iterable[int]) -> Tensor:
        """Tie the labels along these axes."""
        if not (axes := list(axes)):
            return labels
        top = labels.amax(axes, keepdim=True)
        self._joined([labels, top])
        return top

    def _joined(self, operands: list[Tensor]) -> Tensor:
        """Tie the labels that meet when these are broadcast."""
        each = torch.stack(torch.broadcast_tensors(*operands))
        top = each.amax(0)
        pairs = torch.stack([each, top.expand_as(each)], -1).view(-1, 2)
        self.ties.append(pairs[(pairs[:, 0] > 0) & (pairs[:, 0] != pairs[:, 1])])
        return top

    def _mark(self, what: str, labels: Labels) -> None:
        if labels is not None:
            self.marks[what].update(labels.unique().tolist())
