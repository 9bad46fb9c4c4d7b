"""What a stored model's manifest says. This file needs no torch."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec

from saved_engine.data.headers import listed
from saved_engine.data.images import ImageSpec
from saved_engine.data.schema import Column
from saved_engine.storage.folders import MANIFEST, Entry
from saved_engine.storage.names import told_apart
from saved_engine.storage.records import Record
from saved_engine.storage.store import Store


class ModelRecord(Record, frozen=True):
    name: str
    family: str
    config: dict[str, Any]
    classes: tuple[str, ...]
    image: ImageSpec | None
    features: tuple[str, ...]
    columns: tuple[Column, ...] = ()
    signal: tuple[int, ...] = ()
    aliases: dict[str, int] = msgspec.field(default_factory=dict)
    kind: Literal["model"] = "model"


def stored_entry(name: str, store: Store) -> Entry | None:
    """That of a model in SAVED's own format: `example:NAME`, `stored:ID` or a folder."""
    scheme, _, rest = name.partition(":")
    if scheme in ("example", "stored"):
        return (store.example if scheme == "example" else store.get)("models", rest)
    path = Path(name).expanduser()
    is_own = (path / MANIFEST).exists() and not (path / "config.json").exists()
    return Entry.open(path) if is_own else None


def model_choices(store: Store) -> dict[str, str]:
    """`example:NAME` or `stored:ID` → a name to show, the user's newest first."""
    own = [entry for entry in store.entries("models") if not store.is_shipped(entry)]
    own.sort(key=lambda entry: -entry.path.stat().st_mtime)
    records = [entry.record(ModelRecord) for entry in own]
    times = (datetime.fromtimestamp(entry.path.stat().st_mtime) for entry in own)
    facts = [
        [f"stored {when:%Y-%m-%d %H:%M:%S}", one.id] for one, when in zip(own, times, strict=True)
    ]
    names = told_apart([f"{one.name} for {listed(one.classes[:4])}" for one in records], facts)
    examples = {f"example:{name}": f"example:{name}" for name in store.examples("models")}
    return {f"stored:{entry.id}": name for entry, name in zip(own, names, strict=True)} | examples
