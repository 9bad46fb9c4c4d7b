"""Networks as files that run without SAVED: `torch.export` programs and ONNX graphs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim

from saved_engine.data.kinds.kind import Feed
from saved_engine.errors import InputError
from saved_engine.models.exporter_logs import quiet_exporter
from saved_engine.models.general.network import UNPADDED
from saved_engine.models.model import Model
from saved_engine.models.network import Network
from saved_engine.models.scorer import Scorer

Runner = Callable[[Feed], np.ndarray]
LARGEST_ONNX_BYTES = 2_000_000_000  # protobuf holds no more than 2 GiB


class Chooser(Scorer):
    """Inputs → [input] answers, by the rule of `reuse.decide`."""

    def __init__(self, networks: Sequence[Network], thresholds: np.ndarray) -> None:
        super().__init__(networks)
        self.thresholds = nn.Buffer(torch.tensor(thresholds))

    def forward(self, *given: Tensor) -> Tensor:
        scores = self.scores(*given)
        fires = scores > self.thresholds
        best = scores.masked_fill(~fires, -torch.inf).argmax(1)
        return best.masked_fill(fires.sum(1) == 0, len(self.networks))


class Columns(Scorer):
    """Inputs → [input, component] scores, also if there is only one."""

    def forward(self, *given: Tensor) -> Tensor:
        return self.scores(*given)


def write_file(path: Path, module: Scorer, model: Model, like: Feed, output: str) -> int:
    """Returns its size. `like` gives names, types and shapes; its values stay out of the file."""
    if UNPADDED in model.network.config:
        raise InputError(
            f"Padding changes the answers of {model.name}, so one file cannot take batches of "
            "texts. Use `run.component` in Python."
        )
    axes = {0: Dim("batch", min=1)}
    shape = [3, *next(iter(like.values())).shape[1:]]
    if model.kind.has_tokens:
        axes[1], shape[1] = Dim("tokens", min=1, max=model.network.most_tokens), 2
    example = tuple(torch.tensor(np.ones(shape, values.dtype)) for values in like.values())
    shapes = (tuple(axes for _ in like),)
    with quiet_exporter():
        program = torch.export.export(module.eval(), example, dynamic_shapes=shapes)
        for node in program.graph.nodes:
            node.meta.pop("stack_trace", None)  # it spells out this machine's paths
            if node.target is torch.ops.aten._assert_tensor_metadata.default:
                program.graph.erase_node(node)  # it would insist on the CPU
        if path.suffix == ".pt2":
            with path.open("wb") as file:  # by name, torch cannot open every path
                torch.export.save(program, file)
        else:
            is_large = 4 * sum(one.numel() for one in module.parameters()) >= LARGEST_ONNX_BYTES
            options: dict[str, Any] = {"input_names": list(like), "output_names": [output]}
            options |= {"dynamic_shapes": shapes, "external_data": is_large, "verbose": False}
            torch.onnx.export(program, f=path, **options)
    return sum(one.stat().st_size for one in path.parent.glob(f"{path.name}*"))


def load_file(path: Path) -> Runner:
    """Open it as its user will."""
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Idle sessions would spin, and slow the one being timed.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return lambda given: session.run(None, given)[0]
    with quiet_exporter(), path.open("rb") as file:
        module = torch.inference_mode()(torch.export.load(file).module())
    return lambda given: module(*map(torch.from_numpy, given.values())).numpy()
