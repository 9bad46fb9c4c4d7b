"""Training a reference: from scratch, or by fine-tuning a pretrained model."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from saved_engine.data.copies import known_keys
from saved_engine.data.dataset import Dataset
from saved_engine.data.images import ImageSpec
from saved_engine.errors import InputError
from saved_engine.models import hub, preprocessing, pretrained
from saved_engine.models.convert import convert, convert_text
from saved_engine.models.model import Model, write_trained_on
from saved_engine.models.network import PADDING
from saved_engine.models.options import ModelOptions
from saved_engine.models.original import TextLogits, logits_in
from saved_engine.models.record import ModelRecord
from saved_engine.progress import Progress
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint
from saved_engine.training import architectures
from saved_engine.training.loop import Schedule, fit, seeded, shifted

BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
MAX_TOKENS = 64
SCHEDULES = {
    "small text": Schedule(3, 4e-4, 32),
    "bert-scratch": Schedule(4, 1.5e-3, 32),
    "pretrained": Schedule(3, 5e-5, 32),
    "pretrained convolutional": Schedule(3, 5e-4, 32),
    "resnet": Schedule(10, 6e-3, 64, 0.05),
    "deit": Schedule(20, 3e-3, 64, 0.05),
    "mlp": Schedule(30, 3e-3, 64),
}
SMALL_WIDTH = 256  # narrower text models bear a higher learning rate


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    pretrained: tuple[Any, ...] = ()  # the transformers model and tokenizer behind a text model

    def write(self, folder: Path) -> ModelRecord | dict[str, str]:
        """A text model is written in transformers' layout, so that other tools load it too."""
        if not self.pretrained or self.model.trained_on is None:
            return self.model.write(folder)
        for part in self.pretrained:
            part.save_pretrained(folder)
        write_trained_on(folder, self.model.trained_on)
        return {"kind": "model", "name": self.model.name}


def train_reference(
    arch: str,
    data: Dataset,
    *,
    epochs: int | None,
    width: float = 1.0,
    options: ModelOptions,
    seed: int,
    device: torch.device,
    progress: Progress,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Trained:
    """Train on every row of `data`, and record them."""
    trainer = _Trainer(
        data,
        data.label_indices(data.classes),
        epochs,
        width,
        options,
        seed,
        device,
        progress,
        checkpoint,
    )
    with seeded(seed, device):
        trained = trainer.text(arch) if data.kind.has_tokens else trainer.numeric(arch)
    name = trained.model.name if width == 1 else f"{trained.model.name} ×{width:g}"
    keys = known_keys(data)
    return replace(
        trained, model=replace(trained.model, name=name, classes=data.classes, trained_on=keys)
    )


@dataclass(frozen=True, eq=False)
class _Trainer:
    data: Dataset
    labels: np.ndarray
    epochs: int | None
    width: float
    options: ModelOptions
    seed: int
    device: torch.device
    progress: Progress
    checkpoint: Checkpoint

    def text(self, arch: str) -> Trained:
        location = BERT_TINY if arch in ("bert-tiny", "bert-scratch") else arch
        module, tokenizer = pretrained.text_classifier(location, self.data.classes)
        if arch == "bert-scratch":
            module = architectures.bert(len(tokenizer), self.data.classes, self.width)
        tokenizer.model_max_length = self.options.max_tokens or MAX_TOKENS
        options = replace(self.options, tokenizer=tokenizer)
        untrained = convert_text(module, arch, self.data, options)  # so that a refusal comes early
        ids = untrained.encoded(self.data)
        run = TextLogits.of(module, tokenizer, untrained.reads_pairs)
        lengths = (ids != PADDING).sum(1)

        def logits_of(rows: np.ndarray) -> Tensor:
            batch = torch.as_tensor(ids[rows, : lengths[rows].max()], device=self.device).long()
            return run(batch, (batch != PADDING).long())

        recipe = "small text" if module.config.hidden_size <= SMALL_WIDTH else "pretrained"
        self._fit(module, logits_of, lengths, arch if arch in SCHEDULES else recipe)
        return Trained(convert_text(module, arch, self.data, options), (module, tokenizer))

    def numeric(self, arch: str) -> Trained:
        module, image, options, recipe = self._build(arch)
        raw = self.data.pixels(image) if image else np.asarray(self.data.items)
        scale = 255 if image else 1
        if options.mean is None:
            sample = (
                raw[:: max(1, len(raw) // 2000)].swapaxes(0, 1).reshape(raw.shape[1], -1) / scale
            )
            spread = np.where(sample.std(1) > 0, sample.std(1), 1)
            options = options.defaulting_to(sample.mean(1).tolist(), spread.tolist())
        shape = (-1, *[1] * (raw.ndim - 2))
        mean, std = (
            torch.tensor(values, device=self.device).view(shape)
            for values in options.normalisation(raw.shape[1]).values()
        )

        def logits_of(rows: np.ndarray) -> Tensor:
            points = torch.as_tensor(raw[rows], device=self.device) / scale
            output = module(((shifted(points) if image and arch != "mlp" else points) - mean) / std)
            return logits_in(output)

        self._fit(module, logits_of, np.ones(len(raw), int), recipe)
        model = convert(module, arch, self.data, replace(options, size=None), image)
        return Trained(replace(model, features=self.data.features or model.features))

    def _build(self, arch: str) -> tuple[nn.Module, ImageSpec | None, ModelOptions, str]:
        classes, options = len(self.data.classes), self.options
        hidden = (architectures.scaled(64, self.width),) * 2
        if not self.data.kind.has_pixels:
            if arch != "mlp":
                raise InputError(f"{self.data.name} is a table of numbers. Use --arch mlp.")
            features = np.asarray(self.data.items).shape[1]
            return architectures.mlp(features, classes, hidden), None, options, arch
        image = self._sized(self.data.native_spec())
        if arch == "mlp":
            return architectures.mlp(math.prod(image.shape), classes, hidden), image, options, arch
        if arch in ("resnet", "deit"):
            return getattr(architectures, arch)(image, classes, self.width), image, options, arch
        if arch.startswith("timm:") or "architecture" in hub.read_config(arch):
            module = hub.timm_module(arch.removeprefix("timm:"), num_classes=classes)
            steps = preprocessing.of_timm(module)
        else:
            module, processor = pretrained.image_classifier(arch, self.data.classes)
            steps = preprocessing.for_model(module, processor)
        convolutional = any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules())
        recipe = "pretrained convolutional" if convolutional else "pretrained"
        return (
            module,
            self._sized(steps.spec or image),
            options.defaulting_to(steps.mean, steps.std),
            recipe,
        )

    def _sized(self, image: ImageSpec) -> ImageSpec:
        side = self.options.size
        return replace(image, height=side, width=side) if side else image

    def _fit(self, module: nn.Module, logits_of: Any, lengths: np.ndarray, recipe: str) -> None:
        schedule = SCHEDULES[recipe]
        schedule = replace(schedule, epochs=self.epochs or schedule.epochs)
        # The pretrained weights behind a name may have changed since the checkpoint.
        start = [float(weight.detach().sum()) for weight in module.parameters()]
        module.to(self.device)
        own = self.checkpoint.part(start)
        fit(module, logits_of, self.labels, lengths, schedule, self.progress, self.seed, own)
        module.cpu()
