"""Training a reference: from scratch, or by fine-tuning a pretrained model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from saved_engine.data import Dataset, ImageSpec, schema
from saved_engine.data.images import as_shares
from saved_engine.errors import InputError
from saved_engine.models import hub, preprocessing, pretrained
from saved_engine.models.convert import convert, convert_text
from saved_engine.models.model import Model, write_trained_on
from saved_engine.models.network import PADDING
from saved_engine.models.options import ModelOptions
from saved_engine.models.original import TextLogits, logits_in
from saved_engine.models.record import ModelRecord
from saved_engine.training import architectures
from saved_engine.training.loop import Schedule, shifted

BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
MAX_TOKENS = 64
SCHEDULES = {
    "small text": Schedule(3, 4e-4, 32),
    "bert-scratch": Schedule(4, 1.5e-3, 32),
    "pretrained": Schedule(3, 5e-5, 32),
    "pretrained convolutional": Schedule(3, 5e-4, 32),
    "resnet": Schedule(10, 6e-3, 64, 0.05),
    "deit": Schedule(20, 3e-3, 64, 0.05),
    "cnn1d": Schedule(20, 3e-3, 64),
    "mlp": Schedule(30, 3e-3, 64),
}
SMALL_WIDTH = 256  # narrower text models bear a higher learning rate
# Trains a module, given its logits for any rows, those rows' lengths and its usual schedule.
Fit = Callable[[nn.Module, Callable[[np.ndarray], Tensor], np.ndarray, Schedule], None]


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


def on_text(arch: str, data: Dataset, width: float, options: ModelOptions, fit: Fit) -> Trained:
    location = BERT_TINY if arch in ("bert-tiny", "bert-scratch") else arch
    module, tokenizer = pretrained.text_classifier(location, data.classes)
    if arch == "bert-scratch":
        module = architectures.bert(len(tokenizer), data.classes, width)
    tokenizer.model_max_length = options.max_tokens or MAX_TOKENS
    options = replace(options, tokenizer=tokenizer)
    untrained = convert_text(module, arch, data, options)  # so that a refusal comes early
    ids, run = untrained.encoded(data), TextLogits.of(module, tokenizer, untrained.reads_pairs)
    lengths = (ids != PADDING).sum(1)

    def logits_of(rows: np.ndarray) -> Tensor:
        batch = torch.as_tensor(ids[rows, : lengths[rows].max()], device=module.device).long()
        return run(batch, (batch != PADDING).long())

    recipe = "small text" if module.config.hidden_size <= SMALL_WIDTH else "pretrained"
    fit(module, logits_of, lengths, SCHEDULES.get(arch, SCHEDULES[recipe]))
    return Trained(convert_text(module, arch, data, options), (module, tokenizer))


def on_numbers(arch: str, data: Dataset, width: float, options: ModelOptions, fit: Fit) -> Trained:
    """Images, signals, or a table, whose columns are encoded first."""
    features, columns = data.features, data.schema
    if columns:
        columns = schema.fitted(columns, np.asarray(data.items))
        data = replace(data, items=schema.encoded(columns, np.asarray(data.items)), schema=())
    module, image, options = _built(arch, data, width, options)
    raw = data.pixels(image) if image else np.asarray(data.items)
    if options.mean is None:
        sample = raw[:: max(1, len(raw) // 2000)].swapaxes(0, 1).reshape(raw.shape[1], -1)
        sample = sample / 255 if raw.dtype == np.uint8 else sample
        spread = np.where(sample.std(1) > 0, sample.std(1), 1)
        options = options.defaulting_to(sample.mean(1).tolist(), spread.tolist())
    scales = options.normalisation(raw.shape[1]).values()
    mean, std = (torch.tensor(values).view(-1, *[1] * (raw.ndim - 2)) for values in scales)

    def logits_of(rows: np.ndarray) -> Tensor:
        points = torch.as_tensor(as_shares(raw[rows]), device=next(module.parameters()).device)
        points = shifted(points) if image and arch != "mlp" and module.training else points
        return logits_in(module((points - mean.to(points)) / std.to(points)))

    convolutional = any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules())
    recipe = "pretrained convolutional" if convolutional else "pretrained"
    fit(module, logits_of, np.ones(len(raw), int), SCHEDULES.get(arch, SCHEDULES[recipe]))
    model = convert(module, arch, data, replace(options, size=None), image)
    return Trained(replace(model, features=features or model.features, columns=columns))


def _built(
    arch: str, data: Dataset, width: float, options: ModelOptions
) -> tuple[nn.Module, ImageSpec | None, ModelOptions]:
    classes, image = len(data.classes), None
    if data.kind.has_pixels:
        image = data.native_spec().of_side(options.size)
    shape = image.shape if image else np.asarray(data.items).shape[1:]
    if arch == "mlp":
        hidden = (architectures.scaled(64, width),) * 2
        return architectures.mlp(math.prod(shape), classes, hidden), image, options
    if arch in ("resnet", "deit", "cnn1d"):
        return getattr(architectures, arch)(image or shape, classes, width), image, options
    if not image:
        raise InputError(f"{arch} does not read {data.kind} data. Use --arch mlp.")
    if arch.startswith("timm:") or "architecture" in hub.read_config(arch):
        module = hub.timm_module(arch.removeprefix("timm:"), num_classes=classes)
        steps = preprocessing.of_timm(module)
    else:
        module, processor = pretrained.image_classifier(arch, data.classes)
        steps = preprocessing.for_model(module, processor)
    image = (steps.spec or image).of_side(options.size)
    return module, image, options.defaulting_to(steps.mean, steps.std)
