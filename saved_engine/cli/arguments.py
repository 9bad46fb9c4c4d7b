"""The arguments that name thresholds, data and models, and how they reach the library."""

import argparse
from dataclasses import fields
from typing import Any

from saved_engine.cli.options import listed, natural
from saved_engine.contract import BOUNDS, JUDGED_SETS, Contract
from saved_engine.data.labels import parse_label_map
from saved_engine.runs.plan import METHODS, NORMS, Settings

THRESHOLDS = {
    "epsilon": "the most disagreement allowed on the boundary set",
    "kappa": "the share of held-out inputs, lowest margin first, in the boundary set",
    "gamma": "the most overlap allowed between two components",
    "eta": "the least share of unit parameters that each component must lose",
    "delta": "the chance that the bound is wrong",
}
PASSED_ON = (
    *("held_out", "text_column", "label_column", "classes", "labels", "max_rows"),
    *("weights", "mean", "std", "size", "max_tokens"),
)


def positive(text: str) -> int:
    if natural(text) == 0:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder, zip or id, or example:NAME")


def add_thresholds(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("thresholds (default: the run's own, if there is a run)")
    for name, meaning in THRESHOLDS.items():
        group.add_argument(f"--{name}", type=float, help=f"{meaning} ({getattr(Contract, name)})")
    group.add_argument("--bound", choices=BOUNDS, help="the kind of bound (hoeffding)")
    group.add_argument("--judged-on", choices=JUDGED_SETS, help="the inputs to judge on (natural)")


def add_data(parser: argparse.ArgumentParser, *, required: bool = True, split: bool = True) -> None:
    group = parser.add_argument_group("data")
    group.add_argument(
        "--data",
        required=required,
        help="a table, a folder or zip of images, an .npz, a hub data set, or example:NAME",
    )
    group.add_argument("--text-column", metavar="NAME", help="default: found by its name")
    group.add_argument("--label-column", metavar="NAME", help="default: found by its name")
    group.add_argument("--max-rows", type=positive, metavar="N", help="use at most N rows")
    if split:
        group.add_argument(
            "--held-out", metavar="DATA", help="held-out data; default: 40%% of --data"
        )
        group.add_argument("--classes", type=listed(), metavar="A,B", help="study only these")


def add_model(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model",
        required=required,
        help="a folder, a hub name, timm:NAME, torchvision:NAME, FILE.py:FUNCTION or example:NAME",
    )
    group.add_argument("--weights", metavar="FILE", help="safetensors, or a torch file of tensors")
    group.add_argument(
        "--labels",
        type=parse_label_map,
        metavar="LABEL=CLASS,...",
        help="the model's class, by name or number, for each label; or in-order",
    )
    add_preprocessing(parser)


def add_preprocessing(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("preprocessing (default: the model's own)")
    for name in ("mean", "std"):
        group.add_argument(
            f"--{name}", type=listed(float), metavar="R,G,B", help="of pixels in [0, 1]"
        )
    group.add_argument("--size", type=positive, metavar="N", help="the side of the images")
    group.add_argument("--max-tokens", type=positive, metavar="N", help="cut longer texts")


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("finding masks")
    group.add_argument("--method", choices=METHODS, help=f"default: {Settings.method}")
    group.add_argument("--steps", type=positive, help=f"of mask learning ({Settings.steps})")
    group.add_argument("--batch", type=positive, help=f"inputs a step ({Settings.batch})")
    group.add_argument(
        "--points", type=natural, help=f"boundary inputs to make ({Settings.points})"
    )
    group.add_argument("--norm", choices=NORMS, help=f"of the boundary search ({Settings.norm})")


def contract_of(args: argparse.Namespace, base: Contract | None = None) -> Contract:
    return (base or Contract()).changed(**{f.name: getattr(args, f.name) for f in fields(Contract)})


def options_of(args: argparse.Namespace, *, settings: bool = False) -> dict[str, Any]:
    """The library's `**options`, for those that the command has and the user gave."""
    names = [*PASSED_ON, *(field.name for field in fields(Settings) if settings)]
    return {name: vars(args)[name] for name in names if vars(args).get(name) is not None}
