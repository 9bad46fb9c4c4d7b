"""Signals: a few channels over many steps, as [channel, step] or as [step, channel]."""

from typing import TYPE_CHECKING, Any

import numpy as np

from saved_engine.data.kinds.kind import InputParts, numbers_in
from saved_engine.data.kinds.vectors import Vectors
from saved_engine.data.pictures import plot_url
from saved_engine.errors import InputError

if TYPE_CHECKING:
    from saved_engine.data.dataset import Dataset
    from saved_engine.models.model import Model

MOST_DRAWN = 12  # channels


class Signals(Vectors):
    prompt = "The signal's numbers, in the order of its array, separated by commas"
    input_name = "signals"
    is_drawn = True

    def parsed(self, given: Any, like: "Dataset") -> np.ndarray:
        values, first = numbers_in(given, 2), np.asarray(like.items)[:1]
        if values.shape != first.shape and values.shape != (1, first.size):
            raise InputError(f"Give one signal of shape {first.shape[1:]}: {first.size:,} numbers.")
        return values.reshape(first.shape)

    def parts(self, model: "Model", one: "Dataset", data: "Dataset") -> InputParts:
        """The baseline is flat: each channel at its mean."""
        steps = 1 + int(np.argmax(model.input_shape))
        return InputParts(baseline=np.asarray(data.items).mean((0, steps), keepdims=True)[0])

    def by_part(self, values: np.ndarray, parts: InputParts) -> np.ndarray:
        return values

    def shown(self, data: "Dataset", row: int, side: int = 112) -> str:
        return plot_url(_by_channel(np.asarray(data.items)[row])[:MOST_DRAWN], 2 * side, side)

    def shown_encoded(self, model: "Model", encoded: np.ndarray) -> str:
        return plot_url(_by_channel(encoded)[:MOST_DRAWN], 192, 96)

    def painted(
        self, one: "Dataset", names: list[str] | None, strengths: np.ndarray, tints: np.ndarray
    ) -> str:
        signal = _by_channel(np.asarray(one.items)[0])
        colours = _by_channel(np.dstack([tints, 200 * strengths]))
        drawn = np.sort(np.argsort(-colours[..., 3].sum(1))[:MOST_DRAWN])
        url = plot_url(signal[drawn], 720, 120 + 60 * len(drawn), colours[drawn])
        return (
            f'<img alt="Attribution to each step" style="width: 100%" src="{url}"><br><small>Steps '
            f"0 to {signal.shape[1] - 1:,} →, channels {', '.join(map(str, drawn))} ↓</small>"
        )


def _by_channel(values: np.ndarray) -> np.ndarray:
    """The longer axis is time."""
    return values.swapaxes(0, 1) if values.shape[0] > values.shape[1] else values
