"""What all commands share: flags made from options, and printing a result."""

import argparse
import json
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeAlias, TypeVar

from saved_engine.options import natural
from saved_engine.progress import console

T = TypeVar("T")
Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Handler = Callable[[argparse.Namespace], int | None]
DEVICE_HELP = "cuda, cuda:N, mps or cpu; default: the first that works"


def command(
    commands: Commands, name: str, handler: Handler, summary: str, *, computes: bool = True
) -> argparse.ArgumentParser:
    """Add a sub-command with `--json` and, if it computes, `--seed` and `--device`."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    if computes:
        parser.add_argument("--seed", type=natural, default=0, help="default: 0")
        parser.add_argument("--device", help=DEVICE_HELP)
    return parser


def add_options(parser: argparse._ActionsContainer, kind: type, *only: str) -> None:
    """A flag for each field that the dataclass `kind` declares with `option`, or `only` some."""
    for field in fields(kind):
        if field.metadata and (field.name in only or not only):
            flag = dict(field.metadata)
            if field.default not in (None, (), False):
                flag["help"] += f" (default: {field.default})"
            parser.add_argument(f"--{field.name.replace('_', '-')}", default=None, **flag)


def given(args: argparse.Namespace, *kinds: type) -> dict[str, Any]:
    """The fields of the dataclasses `kinds` that the command has and the user set."""
    names = [field.name for kind in kinds for field in fields(kind)]
    return {name: vars(args)[name] for name in names if vars(args).get(name) is not None}


def call(function: Callable[..., T], args: argparse.Namespace, *own: str, **more: Any) -> T:
    """A library function with the command's flags as its keywords, except the command's `own`."""
    names = vars(args).keys() - {"handler", "json", *own}
    flags = {name: value for name in names if (value := vars(args)[name]) is not None}
    with console() as progress:
        return function(**flags | more, progress=progress)


def emit(args: argparse.Namespace, result: Mapping[str, Any], text: str) -> None:
    """Print `result` under `--json`, and otherwise `text`."""
    print(json.dumps(result, indent=2, allow_nan=False) if args.json else text)
