"""Changes to a captured graph that keep its outputs: fewer steps, and a head at the end."""

import math

import torch

from saved_engine.errors import InputError
from saved_engine.models.general.capture import Graph
from saved_engine.models.general.nodes import (
    ATTENTION,
    LAYERS,
    PRODUCTS,
    Node,
    channel_axis,
    in_running_order,
    is_elementwise,
    kind,
    readers_of,
    reading,
    source_of,
    sources,
    with_args,
)
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT

# A log-sigmoid is traced as the steps of its formula, of which `minimum` is the first.
SQUASHING = {"softmax", "log_softmax", "sigmoid", "exp", "minimum"}
PRESENTING = {"reshape", "squeeze", "unsqueeze", "select", "tanh"}  # these go only as a last step


def simplified(graph: Graph) -> Graph:
    if not graph.nodes:
        raise InputError("The model has no layers. Give a trained classifier.")
    for rewrite in (_unflatten_linears, _fold_norms, _drop_tail, _pick_tokens_early, _end_in_head):
        graph.nodes = in_running_order(rewrite(graph))
    read = {"words", *readers_of(graph.nodes)}
    graph.tensors = {name: one.contiguous() for name, one in graph.tensors.items() if name in read}
    return graph


def has_own_weights(node: Node, readers: dict[str, list[Node]]) -> bool:
    """Whether it is a layer whose tensors nothing else reads."""
    parts = [node["args"].get(part) for part in ("weight", "bias")]
    return kind(node) in LAYERS and all(
        "tensor" in part and len(readers[part["tensor"]]) == 1 for part in parts if part
    )


def _unflatten_linears(graph: Graph) -> list[Node]:
    """A linear layer needs no reshaping to rows and back."""
    nodes, shapes = {node["name"]: node for node in graph.nodes}, graph.shapes

    def before(node: Node | None, arg: str, op: str) -> Node | None:
        found = node and nodes.get(source_of(node["args"].get(arg)) or "")
        return found if found and kind(found) == op else None

    for node in graph.nodes:
        layer = before(node, "self", "linear") if kind(node) == "reshape" else None
        if layer and (flat := before(layer, "input", "reshape")):
            source = flat["args"]["self"]
            given, made = shapes[sources(flat)[0]], shapes[node["name"]]
            if given[:-1] == made[:-1] and given[-1:] == shapes[flat["name"]][-1:]:
                nodes[node["name"]] = with_args(layer, input=source) | {"name": node["name"]}
    return list(nodes.values())


def _fold_norms(graph: Graph) -> list[Node]:
    """Merge each batch norm into the layer before it, where nothing else reads that layer."""
    nodes, readers = {node["name"]: node for node in graph.nodes}, readers_of(graph.nodes)
    tensors = graph.tensors
    for layer in graph.nodes:
        norm, *others = readers[layer["name"]] or [layer]
        scale = tensors.get(f"{norm['name']}/scale")
        if scale is None or others or not has_own_weights(layer, readers):
            continue
        if scale.dim() == -channel_axis(layer):
            weight, bias = layer["args"]["weight"]["tensor"], f"{layer['name']}/bias"
            scale, shift = scale.flatten(), tensors[f"{norm['name']}/shift"].flatten()
            tensors[weight] = (tensors[weight].movedim(0, -1) * scale).movedim(-1, 0)
            tensors[bias] = tensors.get(bias, 0) * scale + shift
            nodes[norm["name"]] = with_args(layer, bias={"tensor": bias}) | {"name": norm["name"]}
    return list(nodes.values())


def _drop_tail(graph: Graph) -> list[Node]:
    """Margins are measured on logits, so all that makes probabilities of them goes."""
    nodes, logits = {node["name"]: node for node in graph.nodes}, graph.nodes[-1]
    outputs, node = _width(graph, logits["name"]) or 0, logits
    while kind(node) not in {*LAYERS, *PRODUCTS, ATTENTION, "layer_norm", "group_norm"}:
        read = [nodes[name] for name in sources(node) if name in nodes and graph.shapes[name]]
        if not read or (kind(node) == "mul" and len(read) > 1):  # a gate, or attention
            break
        is_narrow = (_width(graph, read[0]["name"]) or math.inf) <= outputs
        if kind(node) in ("softmax", "sigmoid") and not is_narrow:
            raise InputError(
                f"The model pools the outputs of a {kind(node)}, so it has no logits to take "
                "margins on. Make it return the scores that come before that, one a class."
            )
        if is_narrow and kind(node) in SQUASHING | (PRESENTING if node is logits else set()):
            logits = read[0]
        node = read[0]
    return [*(one for one in graph.nodes if one is not logits), logits]


def _width(graph: Graph, name: str) -> int | None:
    """The numbers in one input's share of an output, if that is fixed."""
    sizes = graph.shapes[name][1:]
    fixed = [size for size in sizes if isinstance(size, int)]
    return math.prod(fixed) if len(fixed) == len(sizes) else None


def _pick_tokens_early(graph: Graph) -> list[Node]:
    """Where only one token is read in the end, the last steps are computed for that one alone."""
    readers, shapes = readers_of(graph.nodes), graph.shapes
    picks = {node["name"] for node in graph.nodes if _picks_a_token(node, graph)}
    pick_of: dict[str, Node] = {}  # a step that is narrowed → the pick that it is narrowed by
    for node in reversed(graph.nodes):
        wanted = [
            reader if reader["name"] in picks else pick_of.get(reader["name"])
            for reader in readers[node["name"]]
        ]
        agreed = wanted and all(pick is wanted[0] for pick in wanted)
        if agreed and wanted[0] and _is_per_token(node, graph):
            pick_of[node["name"]] = wanted[0]
    nodes, instead = [], {}
    for node in graph.nodes:
        if node["name"] in picks and sources(node)[0] in pick_of:
            instead[node["name"]] = sources(node)[0]
        elif pick := pick_of.get(node["name"]):
            all_tokens = [s for s in sources(node) if len(shapes[s]) == 3 and s not in pick_of]
            picked = {source: f"{source} at {pick['name']}" for source in all_tokens}
            nodes += [with_args(pick, self={"node": s}) | {"name": picked[s]} for s in picked]
            nodes.append(reading(reading(node, picked), instead))
            shapes |= {name: shapes[source][::2] for source, name in picked.items()}
            shapes[node["name"]] = shapes[node["name"]][::2]
        else:
            nodes.append(reading(node, instead))
    last = instead.get(graph.nodes[-1]["name"], graph.nodes[-1]["name"])
    return sorted(nodes, key=lambda node: node["name"] == last)


def _picks_a_token(node: Node, graph: Graph) -> bool:
    """Whether it takes [input, token, channel] to [input, channel]."""
    if kind(node) not in ("select", "index"):
        return False
    given, args = graph.shapes[sources(node)[0]], node["args"]
    by_token = args["dim"] in (1, -2) if kind(node) == "select" else len(args["indices"]) == 2
    return by_token and len(given) == 3 and graph.shapes[node["name"]] == given[::2]


def _is_per_token(node: Node, graph: Graph) -> bool:
    op, args, leading = kind(node), node["args"], graph.shapes[node["name"]][:2]
    if op == "layer_norm":
        return len(args["normalized_shape"]) == 1
    if op == "mean":
        return args.get("dim") == [-1] and args["keepdim"]
    if op == "linear":
        return "tensor" in args["weight"]
    operands = [graph.shapes[source] for source in sources(node)]
    alike = all(len(shape) < 2 or (len(shape) == 3 and shape[:2] == leading) for shape in operands)
    return is_elementwise(node) and alike


def _end_in_head(graph: Graph) -> list[Node]:
    """The last linear layer is the head. A model that ends otherwise gets the identity."""
    *nodes, last = graph.nodes
    tensors, outputs = graph.tensors, _width(graph, last["name"]) or 0
    own = has_own_weights(last, readers_of(graph.nodes))
    weight = tensors[last["args"]["weight"]["tensor"]].flatten(1) if own else torch.eye(outputs)
    source = last["args"].get("input")
    if own and len(weight) == outputs and _width(graph, sources(last)[0]) == weight.shape[1]:
        bias = tensors.get(source_of(last["args"]["bias"]) or "", torch.zeros(outputs))
    else:
        nodes, source = graph.nodes, {"node": last["name"]}
        weight, bias = torch.eye(outputs), torch.zeros(outputs)
    tensors |= {HEAD_WEIGHT: weight, HEAD_BIAS: bias}
    flat = {"self": source, "shape": [-1, weight.shape[1]]}
    head = {"input": {"node": "features"}, "weight": {"tensor": HEAD_WEIGHT}}
    return [
        *nodes,
        {"name": "features", "op": "reshape.default", "args": flat, "layer": ""},
        {"name": "head", "op": "linear.default", "args": head | {"bias": {"tensor": HEAD_BIAS}}}
        | {"layer": "", "identity": nodes is graph.nodes},
    ]
