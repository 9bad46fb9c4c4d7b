"""What manifests say, as typed records, and the steps that bring older formats up to date."""

from typing import Any

import msgspec

FORMAT = 2  # the version of every record; docs/run-format.md describes each


class Record(msgspec.Struct, frozen=True):
    """A manifest's content. A `kind` field tells records apart where a user names a folder."""


def to_json(value: object) -> Any:
    """Records, dataclasses and NumPy scalars as plain dictionaries, lists and numbers."""
    return msgspec.to_builtins(value, enc_hook=lambda scalar: scalar.item())


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest as today's format has it. Its "format" still says how it is stored."""
    if manifest["format"] == 1 and manifest.get("kind") == "run":
        edit = manifest["plan"]["edit"] or None
        if edit:
            edit = edit | {"kind": "repair" if "examples" in edit else "restoration"}
        plan = manifest["plan"] | {"engine": 1, "edit": edit}
        return manifest | {"plan": plan, "has_scores": bool(manifest["curve"]), "batch": None}
    return manifest
