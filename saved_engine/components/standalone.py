"""Networks as files that run without SAVED: `torch.export` programs and ONNX graphs."""

import importlib.util
import io
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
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
ONNX_PACKAGES = ("onnx", "onnxscript", "onnxruntime")
LARGEST_ONNX_BYTES = 2_000_000_000  # protobuf holds no more than 2 GiB
LEAST_ROUNDS, MOST_ROUNDS = 5, 200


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


def require_format(name: str) -> None:
    if name == "onnx" and not all(map(importlib.util.find_spec, ONNX_PACKAGES)):
        raise InputError(
            f"ONNX files need more packages: pip install {' '.join(ONNX_PACKAGES)}. "
            "The format pt2 needs none."
        )


@dataclass(frozen=True, eq=False)
class Packed:
    """The bytes of one exported network."""

    content: bytes
    format: str
    beside: dict[str, bytes] = field(default_factory=dict)  # the weights of a large ONNX graph

    @classmethod
    def of(
        cls, module: Scorer, model: Model, like: Feed, format: str, output: str, stem: str = "model"
    ) -> "Packed":
        """`like` gives names, types and shapes. Its values stay out: a file keeps its example."""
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
        shapes, buffer = (tuple(axes for _ in like),), io.BytesIO()
        with quiet_exporter():
            program = torch.export.export(module.eval(), example, dynamic_shapes=shapes)
            for node in program.graph.nodes:
                node.meta.pop("stack_trace", None)  # it spells out this machine's paths
                if node.target is torch.ops.aten._assert_tensor_metadata.default:
                    program.graph.erase_node(node)  # it would insist on the CPU
            if format == "pt2":
                torch.export.save(program, buffer)
                return cls(buffer.getvalue(), format)
            names: dict[str, Any] = {"input_names": list(like), "output_names": [output]}
            graph = torch.onnx.export(program, dynamic_shapes=shapes, verbose=False, **names)
        assert graph is not None
        if 4 * sum(weight.numel() for weight in module.parameters()) < LARGEST_ONNX_BYTES:
            return cls(graph.model_proto.SerializeToString(), format)
        with tempfile.TemporaryDirectory() as folder:
            graph.save(Path(folder, f"{stem}.onnx"), external_data=True)
            files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
        return cls(files.pop(f"{stem}.onnx"), format, files)

    def __len__(self) -> int:
        return len(self.content) + sum(map(len, self.beside.values()))

    def write(self, path: Path) -> None:
        for name, content in ({path.name: self.content} | self.beside).items():
            path.with_name(name).write_bytes(content)

    def load(self) -> Runner:
        """Open it as its user will."""
        if self.format == "onnx":
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = torch.get_num_threads()
            # Idle sessions would spin, and slow the one being timed.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            if self.beside:
                names, contents = list(self.beside), list(self.beside.values())
                options.add_external_initializers_from_files_in_memory(
                    names, contents, [*map(len, contents)]
                )
            session = onnxruntime.InferenceSession(self.content, options, ["CPUExecutionProvider"])
            return lambda given: session.run(None, given)[0]
        with quiet_exporter():
            module = torch.export.load(io.BytesIO(self.content)).module()

        @torch.inference_mode()
        def run(given: Feed) -> np.ndarray:
            return module(*map(torch.from_numpy, given.values())).numpy()

        return run


def latencies(runners: Sequence[Runner], given: Feed, seconds: float) -> list[float]:
    """Median milliseconds a call. Runners take turns, so that a busy machine slows all alike."""
    rounds: list[list[float]] = []
    end = time.perf_counter() + seconds
    while len(rounds) <= LEAST_ROUNDS or (time.perf_counter() < end and len(rounds) < MOST_ROUNDS):
        rounds.append([])
        for runner in runners:
            start = time.perf_counter()
            runner(given)
            rounds[-1].append(1000 * (time.perf_counter() - start))
    return np.median(rounds[1:], axis=0).tolist()
