"""The groups of arguments that name a run, thresholds, data and a model."""

import argparse
from typing import Any

from saved_engine.commands.parsing import add_options, given
from saved_engine.contract import Contract
from saved_engine.data.options import JUDGING, READING, DataOptions
from saved_engine.errors import InputError
from saved_engine.models.options import ModelOptions
from saved_engine.run import RunOutput, opened
from saved_engine.runs.exchange import inside
from saved_engine.runs.plan import Settings
from saved_engine.runs.run import StoredRun
from saved_engine.storage.outputs import Output


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder, zip or id, or example:NAME")


def add_thresholds(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("thresholds (a run's own, if there is a run)"), Contract)


def add_data(
    parser: argparse.ArgumentParser,
    *,
    required: bool = True,
    split: bool = True,
    judges: bool = False,
) -> None:
    group = parser.add_argument_group("data")
    group.add_argument(
        "--data",
        required=required,
        help="a table, a folder or zip of images, an .npz, a hub data set, or example:NAME",
    )
    add_options(group, DataOptions, *(() if split else READING), *(JUDGING if judges else ()))


def add_model(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    group = parser.add_argument_group("model, and changes to its own preprocessing")
    group.add_argument(
        "--model",
        required=required,
        help="a folder, a hub name, timm:NAME, torchvision:NAME, FILE.py:FUNCTION or example:NAME",
    )
    add_options(group, ModelOptions)


def add_settings(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("finding masks"), Settings)


def add_run_output(parser: argparse.ArgumentParser) -> None:
    add_options(parser, RunOutput)


def add_out(parser: argparse.ArgumentParser, metavar: str, *more: str, **out: Any) -> None:
    """`--out` for anything but a run, with `--force` and `more` of `RunOutput`'s flags."""
    parser.add_argument("--out", metavar=metavar, **out)
    add_options(parser, RunOutput, "force", *more)
    parser.set_defaults(force=False, **dict.fromkeys(more, ()))


def html_output(args: argparse.Namespace, kind: str, *inputs: Any) -> Output | None:
    """Where `--out` says to draw something about the command's run."""
    if args.out and args.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The {kind} is an HTML file, and {args.out} is not. End --out with .html."
        )
    return args.out and Output.at(args.out, kind, args.force, args.run, *inputs)


def draw_to(out: Output, html: str) -> None:
    out.write(f'<!doctype html><meta charset="utf-8">{html}<p>{inside(out.kind)}</p>'.encode())


def add_budget(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget", type=float, metavar="SECONDS", help="do less where need be, to end by then"
    )


def judged_run(args: argparse.Namespace) -> StoredRun:
    """The run that the command names, under its own contract changed by the flags."""
    return opened(args.run, None, given(args, Contract))
