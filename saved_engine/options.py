"""Options are declared once, as dataclass fields. The library, commands and jobs all read them."""

import argparse
from collections.abc import Callable
from dataclasses import field, fields
from typing import Any

from saved_engine.errors import InputError


def option(default: Any, meaning: str, **flag: Any) -> Any:
    """A field that is also a flag. `flag` goes to argparse's `add_argument`."""
    return field(default=default, metadata={"help": meaning, **flag})


def sort_options(options: dict[str, Any], *kinds: type) -> list[Any]:
    """One instance of each dataclass, made from its share of `options`. None means the default."""
    names = [[field.name for field in fields(kind)] for kind in kinds]
    known = [name for group in names for name in group]
    if unknown := sorted(set(options) - set(known)):
        raise InputError(f"There is no option '{unknown[0]}'. Use: {', '.join(known)}.")
    return [
        kind(**{name: options[name] for name in group if options.get(name) is not None})
        for kind, group in zip(kinds, names, strict=True)
    ]


def natural(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def positive(text: str) -> int:
    if natural(text) == 0:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def comma_separated(kind: Callable[[str], Any] = str) -> Callable[[str], list[Any]]:
    """A parser of `a,b,c`."""

    def comma_separated(text: str) -> list[Any]:
        return [kind(part.strip()) for part in text.split(",")]

    return comma_separated
