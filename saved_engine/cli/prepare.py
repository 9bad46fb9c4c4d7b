"""`saved inspect` and `saved train`: what comes before a decomposition."""

import argparse
from typing import Any

from saved_engine import api
from saved_engine.cli import arguments
from saved_engine.cli.options import Commands, command, emit
from saved_engine.progress import console


def register(commands: Commands) -> None:
    parser = command(commands, "inspect", inspect, "Check data and a model before a long job.")
    arguments.add_data(parser)
    arguments.add_model(parser, required=False)
    arguments.add_thresholds(parser)
    arguments.add_settings(parser)

    parser = command(commands, "train", train, "Train a model to decompose.")
    parser.add_argument("--arch", required=True, help="bert-tiny, resnet, deit, mlp, or a hub name")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder for the model")
    parser.add_argument("--epochs", type=arguments.positive, help="default: by architecture")
    arguments.add_data(parser)
    arguments.add_preprocessing(parser)


def inspect(args: argparse.Namespace) -> None:
    contract, options = arguments.contract_of(args), arguments.options_of(args, settings=True)
    with console() as progress:
        options |= {"device": args.device, "progress": progress}
        report = api.inspect(args.data, args.model, contract, **options)
    emit(args, report, describe(report))


def train(args: argparse.Namespace) -> None:
    with console() as progress:
        options = arguments.options_of(args) | {"device": args.device, "progress": progress}
        model = api.train(
            args.arch, args.data, out=args.out, epochs=args.epochs, seed=args.seed, **options
        )
        report = api.inspect(args.data, model, **options)
    emit(args, report | {"out": args.out}, f"{describe(report)}\n\nThe model is in {args.out}.")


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
            f"Decomposing on {report['device']} takes roughly {minutes:.1f} min and {gigabytes:.1f} GB",
        ]
    return "\n".join(lines + report["notes"] + [f"Warning: {text}" for text in report["warnings"]])
