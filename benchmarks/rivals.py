"""What the engine is timed against: a plain PyTorch version of LBMask, and NeuroSurgeon.

Both run on ordinary library modules, and learn from the same boundary inputs as the engine.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from saved_engine.masks.heads import Heads
from saved_engine.masks.lbmask import Learner, LearnerState
from saved_engine.masks.pool import TrainingBatch, TrainingPool
from saved_engine.masks.recipe import Recipe
from saved_engine.models import transformer_import as imports
from saved_engine.models.graph import GraphNetwork
from saved_engine.models.model import Model
from saved_engine.models.network import Batch, Network
from saved_engine.pipeline.scoring import scores_of
from saved_engine.replay import Number
from saved_engine.training.architectures import resnet

BATCH = 32
Scorer = Callable[[Batch], Tensor]  # → [input, class]


class Original(nn.Module):
    """The reference as its library builds it, up to the features that the head reads."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.normalise = [model.network.normalise]  # in a list, so as not to be a sub-module
        graph = isinstance(model.network, GraphNetwork)
        self.body = _resnet(model) if graph else library_transformer(model)
        self.body.to(model.network.device).eval().requires_grad_(False)
        # Per unit group, the layer whose outputs are those units.
        owner = {
            layer.weight.data_ptr(): name
            for name, layer in self.named_modules()
            if isinstance(layer, nn.Linear)
        }
        if graph:
            self.layers = [f"body.{group.layer}" for group in model.network.layout.groups]
        else:
            view = _imported(self.body, model)
            self.layers = [
                owner[view.weights[site.axes[0].tensor].data_ptr()] for site in view.sites()
            ]

    def forward(self, batch: Batch, return_dict: bool = True) -> Tensor:
        if isinstance(self.body, nn.Sequential):
            return self.body(self.normalise[0](batch.points))
        if batch.present is None:
            return self.body.vit(self.normalise[0](batch.points)).last_hidden_state[:, 0]
        return self.body.bert(
            inputs_embeds=batch.points, attention_mask=batch.present
        ).pooler_output


def _resnet(model: Model) -> Any:
    """The small ResNet with its batch norms folded, which spares the rivals their cost."""
    assert model.image is not None
    module, tensors = resnet(model.image, len(model.classes)), model.network.tensors
    for name, layer in list(module.named_modules()):
        if isinstance(layer, nn.BatchNorm2d | nn.Linear):
            module.set_submodule(name, nn.Identity())
    for node in model.network.config["nodes"]:
        if node["op"] == "conv":
            parts = {part: tensors[f"{node['name']}/{part}"] for part in ("weight", "bias")}
            module.get_submodule(node["layer"]).load_state_dict(parts)
    return module


def library_transformer(model: Model) -> Any:
    import transformers

    tensors, config = model.network.tensors, model.network.config
    shape = {
        "hidden_size": tensors["positions"].shape[1],
        "num_hidden_layers": len(config["blocks"]),
        "num_attention_heads": len(config["blocks"][0]["keys"]),
        "intermediate_size": len(tensors["0/up/bias"]),
        "layer_norm_eps": config["eps"],
        "num_labels": len(model.classes),
    }
    if model.image:
        patches = {
            "image_size": model.image.height,
            "patch_size": tensors["patches/weight"].shape[2],
        }
        settings = transformers.ViTConfig(**shape, **patches, num_channels=model.image.channels)
        module = transformers.ViTForImageClassification(settings)
        module.vit.embeddings.cls_token.data[0] = tensors["tokens"]
    else:
        settings = transformers.BertConfig(**shape, vocab_size=len(tensors["words"]))
        module = transformers.BertForSequenceClassification(settings)
        module.bert.embeddings.position_embeddings.weight.data[:] = tensors["positions"]
        module.bert.embeddings.token_type_embeddings.weight.data[:] = 0
    for name, shared in _imported(module, model).tensors.items():  # views of the module's own
        shared.copy_(tensors[name])
    return module


def _imported(module: Any, model: Model) -> Network:
    return imports.from_vision_model(module, {}) if model.image else imports.from_text_model(module)


class PlainLearner(Learner):
    """LBMask with a masked pass of the whole unmodified model for every class."""

    def __init__(self, original: Original, pool: TrainingPool, *args: Any) -> None:
        super().__init__(pool.inputs, *args)
        self.original = copy.deepcopy(original)
        self.logits = torch.as_tensor(pool.logits).to(self.bias)
        self.current: tuple[Tensor, ...] = ()
        for group, name in enumerate(original.layers):
            self.original.get_submodule(name).register_forward_hook(self._hook(group))

    def _hook(self, group: int) -> Callable[..., Tensor]:
        def gate(layer: nn.Module, _: Any, output: Tensor) -> Tensor:
            along = self.current[group]
            return output * (along[:, None, None] if isinstance(layer, nn.Conv2d) else along)

        return gate

    def step(self, draw: TrainingBatch, pace: Number) -> Tensor:
        return super().step(replace(draw, targets=self.logits[draw.entries]), pace)

    def outputs(self, draw: TrainingBatch, gates: Tensor) -> Tensor:
        scores = []
        for mask, weight, bias in zip(gates, self.weight, self.bias, strict=True):
            self.current = mask.split(self.network.layout.counts)
            scores.append(self.original(draw.batch) @ weight + bias)
        return torch.stack(scores, 1)


@dataclass(frozen=True, eq=False)
class Rivals:
    original: Original
    pool: TrainingPool
    start: LearnerState  # the engine's first ranking, given to the plain version for free
    size: float
    gamma: float

    def __post_init__(self) -> None:
        batch, network = self.pool.inputs.batch(self.pool.sources[:8]), self.pool.network
        torch.testing.assert_close(
            self.original(batch), network.features(batch)[:, 0], atol=1e-3, rtol=0
        )

    def plain(self, steps: int, rate: float, seed: int) -> Scorer:
        network = self.pool.network
        recipe = replace(Recipe.suiting(self.pool, steps, self.gamma, None), score_rate=rate)
        learner = PlainLearner(self.original, self.pool, self.start, self.size, self.gamma, recipe)
        for done, draw in enumerate(self.pool.draws(steps, BATCH, np.random.default_rng(seed))):
            learner.step(draw, recipe.pace(done, steps))
        heads = learner.state().heads
        cut = [heads.on(network, index).cut(mask) for index, mask in enumerate(learner.masks())]
        return lambda batch: scores_of(cut, batch)

    def peer(self, steps: int, rate: float, seed: int) -> Scorer:
        """Continuous sparsification of neurons, a circuit a class, with no limit on overlap."""
        circuits = [self._circuit(index, steps, rate, seed) for index in range(self.pool.classes)]
        return lambda batch: torch.stack([circuit(batch) for circuit in circuits], 1)

    def _circuit(self, index: int, steps: int, rate: float, seed: int) -> Scorer:
        from NeuroSurgeon.Models.circuit_model import CircuitModel
        from NeuroSurgeon.Models.model_configs import CircuitConfig

        pool, layout, device = self.pool, self.pool.network.layout, self.pool.network.device
        masking = {
            "ablation": "none",
            "mask_unit": "neuron",
            "mask_bias": False,
            "mask_init_value": 0.5,
        }
        config = CircuitConfig(
            "continuous_sparsification", masking, self.original.layers, add_l0=False
        )
        circuit = CircuitModel(config, copy.deepcopy(self.original)).to(device)
        scores: list[Any] = [
            circuit.wrapped_model.get_submodule(n).weight_mask_params for n in self.original.layers
        ]
        heads = Heads.of(pool.network)
        targets = torch.as_tensor(pool.logits[:, index], device=device)
        weight, bias = (
            torch.tensor(p[index], device=device, requires_grad=True) for p in vars(heads).values()
        )
        groups = [
            {"params": scores, "lr": rate},
            {"params": [weight, bias], "lr": Recipe.head_rate},
        ]
        optimiser = torch.optim.Adam(groups)
        # In a convolution it masks each filter's kernel positions apart: finer than a unit.
        parts = np.array([score[0].numel() for score in scores])[layout.group_of]
        shares = np.repeat(layout.costs / parts / layout.costs.sum(), parts)
        costs = torch.as_tensor(shares, dtype=torch.float32, device=device)
        for step, draw in enumerate(pool.draws(steps, BATCH, np.random.default_rng([index, seed]))):
            circuit.temperature = 200 ** (step / steps)  # the schedule of the method's authors
            kept = (
                torch.sigmoid(circuit.temperature * torch.cat([s.flatten() for s in scores]))
                @ costs
            )
            error = (
                (circuit(batch=draw.batch) @ weight + bias - targets[draw.entries]).square().mean()
            )
            optimiser.zero_grad()
            (error / targets.var() + 20 * (kept - self.size).clamp(min=0).square()).backward()
            optimiser.step()
        ranked, order = torch.cat([s.detach().flatten() for s in scores]).sort(descending=True)
        cut_off = ranked[costs[order].cumsum(0) > self.size][0]  # for exactly the others' size
        for score in scores:
            score.data -= cut_off
        circuit.eval()
        return lambda batch: circuit(batch=batch) @ weight + bias
