"""Rows of numbers, as from a table."""

from typing import TYPE_CHECKING, Any

import numpy as np

from saved_engine.data.kinds.kind import Feed, InputParts, Kind, highlighted, numbers_in
from saved_engine.data.near_copies import Links, vector_links
from saved_engine.errors import InputError

if TYPE_CHECKING:
    from saved_engine.data.copies import ModelView
    from saved_engine.data.dataset import Dataset
    from saved_engine.models.model import Model

MOST_SHOWN = 40


class Vectors(Kind):
    prompt = "The input's numbers, separated by commas"
    model_options = ("mean", "std")
    bears_low_precision = False  # small networks gain nothing, and raw numbers may need it all

    def parsed(self, given: Any) -> np.ndarray:
        return numbers_in(given, 1)

    def copies(self, data: "Dataset", view: "ModelView") -> Links:
        vectors = np.asarray(data.items)
        return vector_links(vectors, vectors.std(0, dtype=np.float64), len(data.classes))

    def encoded(self, model: "Model", data: "Dataset") -> np.ndarray:
        vectors = np.asarray(model.in_own_order(data).items)
        if vectors.shape[1] != len(model.features):
            raise InputError(
                f"{model.name} reads {len(model.features)} numbers a row, and {data.name} has "
                f"{vectors.shape[1]}. Give it the columns that it was trained on."
            )
        return vectors

    def parts(self, model: "Model", one: "Dataset", data: "Dataset") -> InputParts:
        names = [name or f"feature {at}" for at, name in enumerate(model.features)]
        return InputParts(names, np.arange(len(names)), self.encoded(model, data).mean(0))

    def feed(self, encoded: np.ndarray) -> Feed:
        return {"features": np.array(encoded, np.float32)}

    def feeding(self, model: "Model") -> tuple[dict[str, Any], list[str]]:
        about = {
            "inputs": {"features": f"float32 [batch, {len(model.features)}]"},
            "features": list(model.features) if all(model.features) else None,
            "normalisation_inside": model.normalisation,
            "notes": "Give the numbers as they stand in the data; the file normalises them itself.",
        }
        zeros = f"np.zeros({(2, len(model.features))}, np.float32)"
        return about, ["", f'inputs = {{"features": {zeros}}}  # your rows, unscaled']

    def shown(self, data: "Dataset", row: int, side: int = 112) -> str:
        return ", ".join(f"{value:.3g}" for value in np.asarray(data.items)[row, :MOST_SHOWN])

    def shown_encoded(self, model: "Model", encoded: np.ndarray) -> str:
        return ", ".join(f"{value:g}" for value in encoded[:MOST_SHOWN])

    def painted(
        self, one: "Dataset", names: list[str] | None, strengths: np.ndarray, tints: np.ndarray
    ) -> str:
        assert names
        strongest = np.argsort(-strengths, kind="stable")[:MOST_SHOWN]
        return highlighted((names[at], strengths[at], tints[at]) for at in strongest)
