"""`saved inspect` and `saved train`: what comes before a decomposition."""

import argparse
from typing import Any

from saved_engine import api
from saved_engine.aware.options import PENALTIES, AwareOptions
from saved_engine.cli import arguments
from saved_engine.cli.options import Commands, command, emit
from saved_engine.contract import Contract
from saved_engine.errors import InputError
from saved_engine.progress import console

AWARE_FLAGS = ("penalty", "steps", "alpha", "batch", "gamma", "eta")


def register(commands: Commands) -> None:
    parser = command(commands, "inspect", inspect, "Check data and a model before a long job.")
    arguments.add_data(parser)
    arguments.add_model(parser, required=False)
    arguments.add_thresholds(parser)
    arguments.add_settings(parser)

    parser = command(commands, "train", train, "Train a model to decompose.")
    parser.add_argument("--arch", help="bert-tiny, resnet, deit, mlp, or a hub name")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder for the model")
    parser.add_argument("--epochs", type=arguments.positive, help="default: by architecture")
    arguments.add_data(parser)
    arguments.add_model(parser, required=False)
    group = parser.add_argument_group("decomposition-aware training, after --arch or from --model")
    group.add_argument("--aware", action="store_true", help="train the model to decompose")
    group.add_argument("--penalty", choices=PENALTIES, help=f"default: {AwareOptions.penalty}")
    group.add_argument("--steps", type=arguments.positive, help=f"default: {AwareOptions.steps}")
    group.add_argument("--alpha", type=float, help=f"the penalty's weight ({AwareOptions.alpha})")
    group.add_argument("--batch", type=arguments.positive, help=f"default: {AwareOptions.batch}")
    for name in ("gamma", "eta"):
        meaning = f"{arguments.THRESHOLDS[name]} ({getattr(Contract, name)})"
        group.add_argument(f"--{name}", type=float, help=meaning)


def inspect(args: argparse.Namespace) -> None:
    contract, options = arguments.contract_of(args), arguments.options_of(args, settings=True)
    with console() as progress:
        options |= {"device": args.device, "progress": progress}
        report = api.inspect(args.data, args.model, contract, **options)
    emit(args, report, describe(report))


def train(args: argparse.Namespace) -> None:
    given = {name: vars(args)[name] for name in AWARE_FLAGS if vars(args)[name] is not None}
    if given and not args.aware:
        raise InputError(f"--{next(iter(given))} belongs to aware training. Add --aware.")
    contract = Contract().changed(gamma=given.pop("gamma", None), eta=given.pop("eta", None))
    aware = args.aware and AwareOptions(**given)
    how: dict[str, Any] = {"model": args.model, "aware": aware, "contract": contract}
    with console() as progress:
        options: dict[str, Any] = arguments.options_of(args) | {
            "device": args.device,
            "progress": progress,
        }
        model = api.train(
            args.arch, args.data, out=args.out, epochs=args.epochs, seed=args.seed, **how, **options
        )
        # The new model names its classes as the data does, so it needs no label map.
        unmapped = {name: value for name, value in options.items() if name != "labels"}
        report = api.inspect(args.data, model, **unmapped)
        lines = [describe(report), "", f"The model is in {args.out}."]
        if args.model:
            report["earlier_accuracy"] = api.inspect(args.data, args.model, **options)["accuracy"]
            lines += [
                "It is a new reference: {accuracy:.1%} correct, where the model it started from "
                "had {earlier_accuracy:.1%}.".format(**report)
            ]
    emit(args, report | {"out": args.out}, "\n".join(lines))


def describe(report: dict[str, Any]) -> str:
    lines = ["{data_name}: {rows:,} rows of {kind} data".format(**report)]
    lines += [f"  {count:>9,}  {name}" for name, count in report["classes"].items()]
    lines += [
        "Split: {fit:,} fit ({validation:,} of them validation), {held_out:,} held out".format(
            **report["split"]
        ),
        "Boundary set: {boundary_samples:,} samples, so the bound adds {bound_slack:.1%}".format(
            **report
        ),
    ]
    if "accuracy" in report:
        lines += [
            "",
            "{model_name}: {accuracy:.1%} correct on {accuracy_rows:,} held-out rows".format(
                **report
            ),
        ]
        lines += [f"  {count:>9,}  {name}" for name, count in report["units"].items()]
        minutes, gigabytes = report["seconds_estimate"] / 60, report["memory_estimate"] / 2**30
        lines += [
            "Parameters: {unit_parameters:,} in units, {shared_parameters:,} shared".format(
                **report
            ),
            f"A run on {report['device']} takes ≈ {minutes:.1f} min and {gigabytes:.1f} GB",
        ]
    return "\n".join(lines + report["notes"] + [f"Warning: {text}" for text in report["warnings"]])
