"""What manifests say, as typed records."""

from dataclasses import fields, is_dataclass
from typing import Any

import msgspec

FORMAT = 3  # the version of every record; docs/run-format.md describes each


class Record(msgspec.Struct, frozen=True):
    """A manifest's content. A `kind` field tells records apart where a user names a folder."""


def to_json(value: object) -> Any:
    """Records, dataclasses and NumPy scalars as plain dictionaries, lists and numbers."""
    return msgspec.to_builtins(value, enc_hook=lambda scalar: scalar.item())


def identity(value: object) -> Any:
    """JSON to make an id from. Fields at their default are left out, so new ones change no id."""
    if not is_dataclass(value):
        return to_json(value)
    own = ((field, getattr(value, field.name)) for field in fields(value))
    return {field.name: identity(to) for field, to in own if to != field.default}
