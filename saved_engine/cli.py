"""The `saved` command. Each feature adds its own sub-commands."""

import argparse
import io
import sys
import traceback
import warnings
from collections.abc import Sequence

from saved_engine.allocator import keep_freed_memory
from saved_engine.errors import InputError, explain
from saved_engine.registry import FEATURES


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is our own, and not a caller's
        keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a file's encoding may have no ε
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="saved",
        description="Split a classifier into one sub-network per class, and check that its "
        "decision boundary holds.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for feature in FEATURES:
        for add_commands in feature.add_commands:
            add_commands(commands)
    args = parser.parse_args(argv)
    warnings.formatwarning = lambda message, *_, **__: f"saved: warning: {message}\n"
    try:
        return args.handler(args) or 0
    except BrokenPipeError:  # as after `| head`
        return 141
    except (InputError, OSError, MemoryError) as error:
        print(f"saved: {explain(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("saved: interrupted; the same command resumes where it stopped.", file=sys.stderr)
        return 130
    except Exception:
        traceback.print_exc()
        print("saved: this is a fault in SAVED, and says nothing of the contract.", file=sys.stderr)
        return 3
