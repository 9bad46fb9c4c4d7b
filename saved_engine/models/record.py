"""What a stored model's manifest says. This file needs no torch."""

from typing import Any, Literal

from saved_engine.data.images import ImageSpec
from saved_engine.storage.records import Record


class ModelRecord(Record, frozen=True):
    name: str
    family: str
    config: dict[str, Any]
    classes: tuple[str, ...]
    image: ImageSpec | None
    features: tuple[str, ...]
    kind: Literal["model"] = "model"
