"""The arrays that a study keeps about one model, trained or scrambled."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

SEARCH, HELD_OUT = 0, 1  # along a `half` axis


@dataclass(frozen=True, eq=False)
class Findings:
    """Each corpus has a reference partition: the search's best on it, or the user's.

    Positions run through the study's documents in order. A `source` is the corpus whose reference
    is meant. Scores are a partition's lowest mean gap.
    """

    errors: NDArray[Any]  # [2] exactness of the residual stream and of the logits
    masses: NDArray[Any]  # [corpus, component] on the search half
    atomic: NDArray[Any]  # [component, document] gaps summed over the document's positions
    reference: NDArray[Any]  # [source, component] labels
    history: NDArray[Any]  # [source, generation, 2] best and median score; empty without a search
    reference_gaps: NDArray[Any]  # [source, group, position]
    uniform_scores: NDArray[Any]  # [corpus, half, draw] the same partitions everywhere
    matched_scores: NDArray[Any]  # [source, 2, draw] size- and residual-matched, held out
    mismatch: NDArray[Any]  # [source, 3, draw] of each null's masses to the reference's
    top_ids: NDArray[Any]  # [position, group + 1, rank]; empty for a scrambled model
    top_probabilities: NDArray[Any]

    def save(self, path: Path) -> None:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        save_file({name: _narrow(array) for name, array in arrays.items()}, path)

    @classmethod
    def load(cls, path: Path) -> "Findings":
        return cls(**load_file(path))


def _narrow(array: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else np.int32)
