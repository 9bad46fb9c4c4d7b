"""What a user should know about their labels before a run."""

import numpy as np

from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import listed
from saved_engine.data.schema import Schema

FEW_ROWS = 5


def on_unknown_categories(data: Dataset, columns: Schema) -> list[str]:
    """`columns` are the model's, in the order of the data's."""
    pairs = zip(data.schema, columns, strict=False)
    unknown = {own.name: sorted({*own.categories} - {*known.categories}) for own, known in pairs}
    return [
        f"The model has no input for {listed(words)} under {name!r}, and reads them as no category."
        for name, words in unknown.items()
        if words
    ]


def on_scarce_classes(data: Dataset, held_out: np.ndarray) -> list[str]:
    held, notes = set(data.rows["label"].iloc[held_out]), []
    if absent := [name for name in data.classes if name not in held]:
        notes.append(f"No held-out row has the label {listed(absent)}.")
    if few := [name for name, rows in data.counts().items() if rows < FEW_ROWS and name in held]:
        notes.append(f"There are fewer than {FEW_ROWS} rows of {listed(few)}.")
    return [f"{note} The verdict says little about such a class." for note in notes]
