"""What a kind of input has to say about itself. This package needs no torch."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from saved_engine.data.near_copies import Links
from saved_engine.errors import InputError

if TYPE_CHECKING:
    from saved_engine.data.copies import ModelView
    from saved_engine.data.dataset import Dataset
    from saved_engine.models.model import Model

Feed = dict[str, np.ndarray]  # an exported file's inputs by name, in the order it takes them


@dataclass(frozen=True, eq=False)
class InputParts:
    """What a score on one input is attributed to."""

    names: list[str] | None = None  # None for the cells of a picture
    owners: np.ndarray | None = None  # the part that each position is in; -1 stays as it is
    baseline: np.ndarray | float = 0.0  # the input that stands for none


class Kind(str, ABC):
    """As a string it is its name, which is what gets stored."""

    prompt: str  # asks for one input
    model_options: tuple[str, ...]  # those of `ModelOptions` that apply to it alone
    has_tokens = False  # then lengths vary, and a tokenizer comes before the network
    has_pixels = False  # then values lie in [0, 1], and `Dataset.items` is an `ImageSet`
    is_drawn = False  # `shown` gives the address of a picture, and not text
    bears_low_precision = True

    @abstractmethod
    def parsed(self, given: Any, like: "Dataset") -> Any:
        """One input in any form, as a sentence, a PIL image, or an array or table of one row."""

    def plain_keys(self, data: "Dataset") -> np.ndarray:
        """[row] keys that ignore differences of mere spelling."""
        return data.rows["key"].to_numpy()

    @abstractmethod
    def copies(self, data: "Dataset", view: "ModelView") -> Links:
        """Pairs of rows that are near copies."""

    @abstractmethod
    def encoded(self, model: "Model", data: "Dataset") -> np.ndarray:
        """[row, ...] as `Network.embed` takes it."""

    def search_radius(self, spread: float) -> float:
        """Of the boundary search, given the mean standard deviation of the inputs' numbers."""
        return spread

    def parts(self, model: "Model", one: "Dataset", data: "Dataset") -> InputParts:
        """Of the input `one`. `data` is the run's."""
        return InputParts()

    def by_part(self, values: np.ndarray, parts: InputParts) -> np.ndarray:
        """Attributions to an input's numbers, summed for each of its parts."""
        assert parts.owners is not None
        return np.bincount(parts.owners + 1, values.reshape(len(values), -1).sum(1))[1:]

    @abstractmethod
    def feed(self, encoded: np.ndarray) -> Feed:
        """What an exported file takes."""

    @abstractmethod
    def feeding(self, model: "Model") -> tuple[dict[str, Any], list[str]]:
        """For an export's card: its preprocessing, and lines of Python that make `inputs`."""

    @abstractmethod
    def shown(self, data: "Dataset", row: int, side: int = 112) -> str:
        """As text or, if `is_drawn`, as a picture of about that side."""

    @abstractmethod
    def shown_encoded(self, model: "Model", encoded: np.ndarray) -> str:
        """The same for one row of `encoded`: what the model sees."""

    @abstractmethod
    def painted(
        self, one: "Dataset", names: list[str] | None, strengths: np.ndarray, tints: np.ndarray
    ) -> str:
        """HTML of the input, with each part in its RGB tint, at its strength from 0 to 1."""


def numbers_in(given: Any, axes: int) -> np.ndarray:
    """An array of one row, from an input with that many axes, or from text with commas."""
    try:
        values = np.array(given.split(","), float) if isinstance(given, str) else np.asarray(given)
    except ValueError as error:
        raise InputError(f"That is not a list of numbers ({error}).") from error
    return values if values.ndim == axes + 1 and len(values) == 1 else values[None]


def highlighted(marks: Iterable[tuple[str, float, np.ndarray]]) -> str:
    """HTML of words, each with its strength and its tint."""
    spans = (
        f'<span style="border-radius: 3px; padding: 0 2px; background: '
        f'rgba({", ".join(map(str, tint))}, {0.75 * strength:.2f})">{html.escape(word)}</span>'
        for word, strength, tint in marks
    )
    return f'<div style="line-height: 1.8; overflow-wrap: anywhere">{" ".join(spans)}</div>'
