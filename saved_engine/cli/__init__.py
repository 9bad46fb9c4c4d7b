"""The `saved` command. Each module named in COMMANDS adds its own sub-commands."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from saved_engine.errors import InputError, explain

COMMANDS: list[str] = [
    "app",
    "prepare",
    "decompose",
    "sweep",
    "runs",
    "study",
    "diagnose",
    "components",
    "kernel",
    "logpool",
]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="saved",
        description="Split a classifier into one sub-network per class, and check that its "
        "decision boundary holds.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        importlib.import_module(f"{__name__}.{name}").register(commands)
    args = parser.parse_args(argv)
    try:
        return args.handler(args) or 0
    except BrokenPipeError:  # as after `| head`
        return 141
    except (InputError, OSError) as error:
        print(f"saved: {explain(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("saved: interrupted; what had finished is stored.", file=sys.stderr)
        return 130
