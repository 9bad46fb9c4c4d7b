"""What each word, pixel or feature adds to a number, by Captum's integrated gradients."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from saved_engine.data.dataset import Dataset
from saved_engine.models.inputs import Inputs, encode
from saved_engine.models.model import Model
from saved_engine.models.network import Batch
from saved_engine.models.text import with_places

POINTS = 48  # along the path from the baseline
POINTS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Attributor:
    """The baseline is a black image, a sentence of zero embeddings, or the data's mean row."""

    batch: Batch  # of one input
    baseline: Tensor
    parts: list[str] | None = None  # the words, or the features' names
    word_of_token: np.ndarray | None = None  # -1 for special tokens, which stay as they are

    @classmethod
    def of(cls, model: Model, one: Dataset, data: Dataset) -> "Attributor":
        """`data` is the run's, and `one` the input."""
        batch = Inputs(model, one).batch(np.zeros(1, int))
        baseline = torch.zeros_like(batch.points)
        if model.kind == "vector":
            names = [name or f"feature {at}" for at, name in enumerate(model.features)]
            return cls(batch, baseline + baseline.new_tensor(encode(model, data).mean(0)), names)
        if model.tokenizer is None:
            return cls(batch, baseline)
        text = one.rows["text"].iloc[0]
        _, places = with_places(model.tokenizer, text, model.reads_pairs)
        spans = list(dict.fromkeys(filter(None, places)))
        word_of_token = np.array([spans.index(place) if place else -1 for place in places])
        special = np.flatnonzero(word_of_token < 0).tolist()
        baseline[0, special] = batch.points[0, special]
        words = [text[start:end] for start, end in spans]
        return cls(batch, baseline, words, word_of_token)

    def attribute(self, value: Callable[[Batch], Tensor], points: int = POINTS) -> np.ndarray:
        """[word], [height, width] or [feature]. They add up to the value less the baseline's."""

        def forward(moved: Tensor) -> Tensor:
            return value(self.batch.moved(moved))

        with torch.enable_grad():
            found = IntegratedGradients(forward).attribute(
                self.batch.points, self.baseline, n_steps=points, internal_batch_size=POINTS_AT_ONCE
            )
        values = found[0].detach().cpu().numpy().astype(np.float32)
        if self.word_of_token is not None:
            return np.bincount(self.word_of_token + 1, values.sum(1))[1:]
        return values.sum(0) if self.batch.kind == "image" else values

    def at_baseline(self, value: Callable[[Batch], Tensor]) -> float:
        return float(value(self.batch.moved(self.baseline)))
