"""What the commands share: common options, and printing a result."""

import argparse
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Handler = Callable[[argparse.Namespace], int | None]


def command(
    commands: Commands, name: str, handler: Handler, summary: str, *, computes: bool = True
) -> argparse.ArgumentParser:
    """Add a sub-command with `--json` and, if it computes, `--seed` and `--device`."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    if computes:
        parser.add_argument("--seed", type=natural, default=0, help="default: 0")
        parser.add_argument("--device", help="cuda, cuda:N, mps or cpu; default: the first present")
    return parser


def natural(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def listed(kind: Callable[[str], Any] = str) -> Callable[[str], list[Any]]:
    """An argument type for `a,b,c`."""

    def comma_separated(text: str) -> list[Any]:
        return [kind(part.strip()) for part in text.split(",")]

    return comma_separated


def emit(args: argparse.Namespace, result: Mapping[str, Any], text: str) -> None:
    """Print `result` under `--json`, and otherwise `text`."""
    print(json.dumps(result, indent=2, allow_nan=False) if args.json else text)
