"""One input, in whichever form a user has it."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from saved_engine.data.dataset import Dataset, Kind
from saved_engine.data.images import open_image
from saved_engine.errors import InputError


def one_input(given: Any, kind: Kind) -> Dataset:
    """A sentence; an image, its file or its array; or numbers, also as text with commas."""
    if isinstance(given, Dataset):
        if len(given) != 1:
            raise InputError(f"{given.name} has {len(given):,} rows. Give one.")
        return given
    if kind == "text":
        if not (isinstance(given, str) and given.strip()):
            raise InputError("This model reads text. Give a sentence.")
        return Dataset.from_texts([given])
    if kind == "image" and isinstance(given, str | Path):
        if not Path(given).is_file():
            raise InputError(f"This model reads images, and there is no file '{given}'.")
        given = open_image(Path(given).read_bytes())
    if isinstance(given, Image.Image):
        return Dataset.from_images([given])
    try:
        values = np.array(given.split(","), float) if isinstance(given, str) else np.asarray(given)
    except ValueError as error:
        raise InputError(f"That is not a list of numbers ({error}).") from error
    batched = values.ndim == (4 if kind == "image" else 2) and len(values) == 1
    return Dataset.from_arrays(values if batched else values[None])
