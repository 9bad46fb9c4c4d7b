"""Options are declared once, as dataclass fields. The library, commands and jobs all read them."""

import argparse
from collections.abc import Callable
from dataclasses import field, fields
from typing import Any

from saved_engine.errors import InputError


def option(default: Any, meaning: str, **flag: Any) -> Any:
    """A field that is also a flag. `flag` goes to argparse's `add_argument`."""
    return field(default=default, metadata={"help": meaning, **flag})


def given_options(options: dict[str, Any], *kinds: type) -> list[dict[str, Any]]:
    """Each dataclass's share of `options`. None means the default, and is left out."""
    names = [[field.name for field in fields(kind)] for kind in kinds]
    known = [name for group in names for name in group]
    if unknown := sorted(set(options) - set(known)):
        raise InputError(f"There is no option '{unknown[0]}'. Use: {', '.join(known)}.")
    return [{name: options[name] for name in own if options.get(name) is not None} for own in names]


def sort_options(options: dict[str, Any], *kinds: type) -> list[Any]:
    """One instance of each dataclass, made from its share of `options`."""
    return [kind(**own) for kind, own in zip(kinds, given_options(options, *kinds), strict=True)]


def take_options(options: dict[str, Any], kind: type) -> dict[str, Any]:
    """Remove the fields of one dataclass from `options`, and return them."""
    return {field.name: options.pop(field.name) for field in fields(kind) if field.name in options}


def refuse_unused(why: str, **options: object) -> None:
    """An option that would have no effect is a mistake, and is never passed over."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} has no effect {why}. Leave it out.")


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
