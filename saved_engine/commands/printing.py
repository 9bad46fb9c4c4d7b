"""Commands for a user to copy. They are built from typed options, so that none is dropped."""

import shlex
from collections.abc import Mapping
from typing import Any


def command_line(*words: object, **options: Any) -> str:
    """Each option becomes its flag, unless it is None or False."""
    flags = [
        f"--{name.rstrip('_').replace('_', '-')}" + ("" if value is True else f"={_text(value)}")
        for name, value in options.items()
        if value is not None and value is not False
    ]
    return shlex.join(["saved", *map(str, words), *flags])


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        value = [f"{key}={to}" for key, to in value.items()]
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
