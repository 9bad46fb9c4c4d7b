"""What a user should know about their labels before a run."""

from collections import defaultdict

import numpy as np

from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import listed

FEW_ROWS = 5


def on_spelling(data: Dataset) -> list[str]:
    spellings = defaultdict(list)
    for name in data.classes:
        spellings[name.casefold()].append(name)
    alike = [name for names in spellings.values() if len(names) > 1 for name in names]
    if not alike:
        return []
    return [
        f"The labels {listed(alike)} differ only in case. If they are one class, spell them alike."
    ]


def on_scarce_classes(data: Dataset, held_out: np.ndarray) -> list[str]:
    held, notes = set(data.rows["label"].iloc[held_out]), []
    if absent := [name for name in data.classes if name not in held]:
        notes.append(f"No held-out row has the label {listed(absent)}.")
    if few := [name for name, rows in data.counts().items() if rows < FEW_ROWS and name in held]:
        notes.append(f"There are fewer than {FEW_ROWS} rows of {listed(few)}.")
    return [f"{note} The verdict says little about such a class." for note in notes]
