"""`compact` at half the FLOPs, beside Torch-Pruning with distillation.

    python -m benchmarks.compact [RUN:CLASS,CLASS,CLASS ...]

By default: the first three classes of each example. Torch-Pruning cuts by group magnitude to the
same FLOPs, residual channels too where it can. It then learns from the same inputs, with the same
loss and optimiser, for as long as all of our learning took.
"""

import argparse
import copy
import json
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch_pruning
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

import saved_engine
from benchmarks.measures import timed
from benchmarks.rivals import Original
from saved_engine.components.compact import making
from saved_engine.components.compact.learning import RATE
from saved_engine.components.compact.request import CompactOptions
from saved_engine.components.compact.teaching import Teacher, as_answer_scores
from saved_engine.data.class_names import class_indices
from saved_engine.models.graph import GraphNetwork, Node
from saved_engine.models.model import Model
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Batch
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import silent
from saved_engine.replay import descend
from saved_engine.runs.run import Workspace
from saved_engine.storage.checkpoints import NO_CHECKPOINT
from saved_engine.training.loop import scaled_adam, warm_up_then_decay

EXAMPLES = ("example:wordnet-bert", "example:fashion-resnet", "example:fashion-deit")
TRIAL_STEPS = 30


class Layered(GraphNetwork):
    """A graph whose layers are torch's own modules, which Torch-Pruning looks for."""

    def __init__(self, network: GraphNetwork) -> None:
        super().__init__(network.config, network.tensors)
        self.layers = nn.ModuleDict()
        for node in network.config["nodes"]:
            if node["op"] == "conv":
                state = {
                    part: network.tensors[f"{node['name']}/{part}"] for part in ("weight", "bias")
                }
                outputs, inputs, *kernel = state["weight"].shape
                self.layers[node["name"]] = nn.Conv2d(inputs, outputs, kernel[0], **node["kwargs"])
                self.layers[node["name"]].load_state_dict(state)

    def _run(self, node: Node, args: list[Any], probe: Any) -> Tensor:
        is_layer = node["name"] in self.layers
        return self.layers[node["name"]](args[0]) if is_layer else super()._run(node, args, probe)


class Rival(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        network = model.network
        self.body = Layered(network) if isinstance(network, GraphNetwork) else Original(model)
        weight, bias = network.tensors[HEAD_WEIGHT], network.tensors[HEAD_BIAS]
        self.head = nn.Linear(weight.shape[1], len(weight))
        self.head.load_state_dict({"weight": weight, "bias": bias})
        if isinstance(self.body, Original):
            self.body.body.set_attn_implementation("eager")  # whose FLOPs are counted

    def forward(self, points: Tensor, present: Tensor | None = None) -> Tensor:
        batch = Batch(points, present)
        body = self.body
        return self.head(body.features(batch)[:, 0] if isinstance(body, Layered) else body(batch))

    def flops(self, example: Batch) -> int:
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            self(example.points, example.present)
        return counter.get_total_flops()

    def pruned(self, ratio: float, example: Batch, residual: bool) -> "Rival":
        made = copy.deepcopy(self).requires_grad_()
        parts = dict(made.named_modules())
        kept = [made.head, *(one for one in parts.values() if isinstance(one, nn.LayerNorm))]
        if isinstance(made.body, Layered) and not residual:
            inner = {chain.members[0]["name"] for chain in made.body.chains}
            kept += [layer for name, layer in made.body.layers.items() if name not in inner]
        attention = [
            one for one in parts.values() if hasattr(one, "query") or hasattr(one, "q_proj")
        ]
        heads = {
            layer: one.config.num_attention_heads
            for one in attention
            for name, layer in one.named_children()
            if name[0] in "qkv"
        }
        torch_pruning.pruner.MetaPruner(
            made,
            (example.points, example.present),
            torch_pruning.importance.GroupMagnitudeImportance(),
            pruning_ratio=ratio,
            ignored_layers=kept,
            num_heads=heads,
        ).step()
        for one in attention:
            queries: Any = getattr(one, "query", None) or one.q_proj
            for name in ("attention_head_size", "head_dim"):
                setattr(one, name, queries.out_features // heads[queries])
        return made


def smallest_cut(whole: Rival, example: Batch, share: float) -> Rival:
    """The least pruning that reaches `share` of the FLOPs."""

    def search(residual: bool) -> Rival:
        cuts = (whole.pruned(ratio / 64, example, residual) for ratio in range(12, 60))
        return next(cut for cut in cuts if cut.flops(example) <= share * whole.flops(example))

    try:
        return search(residual=True)
    except (RuntimeError, IndexError):  # it cannot follow a shortcut that pads its channels
        return search(residual=False)


def distilled(rival: Rival, teacher: Teacher, steps: int) -> Rival:
    rival = copy.deepcopy(rival)
    optimiser, pace = scaled_adam(rival.parameters(), RATE), warm_up_then_decay(steps)
    for step, (batch, wanted) in enumerate(teacher.batches(steps, 0)):
        teacher.loss(rival(batch.points, batch.present), wanted).backward()
        descend(optimiser, pace(step))
    return rival


def measure(
    name: str, classes: list[str] | None, options: CompactOptions, rival: bool
) -> dict[str, Any]:
    run = saved_engine.open_run(name).complete().stored
    chosen = class_indices(run.classes, classes or run.classes[:3])
    loaded, clock = LoadedSubject.open(run.store, run.plan.subject, "cpu"), Clock()
    teacher = Teacher.of(loaded, run.root.plan, chosen, silent)
    with tempfile.TemporaryDirectory() as folder:
        space = Workspace(run, Path(folder), "cpu", clock, NO_CHECKPOINT)
        (made,) = making.write(
            space, run.contract, chosen, replace(options, format="onnx")
        ).exported
    shown = ("answers", "flops_share", "chosen_disagreement", "boundary_disagreement", "speed_up")
    row = {"run": name, "seconds": clock.learning} | {key: made[key] for key in shown}
    if not rival:
        return row
    example, whole = loaded.inputs.typical(loaded.split.train), Rival(loaded.model).eval()
    cut = smallest_cut(whole, example, options.flops)
    each = timed(lambda: distilled(cut, teacher, TRIAL_STEPS))[1] / TRIAL_STEPS
    taught = distilled(cut, teacher, steps := int(clock.learning / each))
    logits = loaded.inputs.map(
        lambda batch, _: taught(batch.points, batch.present), run.evidence.rows
    )
    found = making.judged(run, chosen, as_answer_scores(logits, chosen))
    theirs = {"flops_share": cut.flops(example) / whole.flops(example), "steps": steps} | found
    keys = ("flops_share", "steps", "chosen_disagreement", "boundary_disagreement")
    return row | {
        "samples": found["boundary_samples"],
        "Torch-Pruning": {key: theirs[key] for key in keys},
    }


class Clock:
    """A `Progress` that notes the processor time of the learning steps."""

    def __init__(self) -> None:
        self.start = self.learning = 0.0

    def __call__(self, stage: str, done: int, total: int, **metrics: float) -> None:
        if "loss" in metrics:
            self.start = self.start or time.process_time()
            self.learning = time.process_time() - self.start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=EXAMPLES)
    parser.add_argument("--steps", type=int, default=CompactOptions.steps)
    parser.add_argument("--alone", action="store_true", help="without Torch-Pruning")
    args = parser.parse_args()
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Unwrapped parameters")
    for given in args.runs:
        name, _, classes = given.rpartition(":") if "," in given else (given, "", "")
        options = CompactOptions(steps=args.steps)
        row = measure(name, classes.split(",") if classes else None, options, not args.alone)
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
