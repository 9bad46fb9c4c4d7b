"""`saved inspect`: the check before a long job."""

import argparse
from typing import Any

from saved_engine import api
from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, command, emit, given
from saved_engine.contract import Contract
from saved_engine.data.options import DataOptions
from saved_engine.estimates.wording import five_minutes, forecast
from saved_engine.models.options import ModelOptions
from saved_engine.progress import console
from saved_engine.runs.plan import Settings


def register(commands: Commands) -> None:
    parser = command(commands, "inspect", inspect, "Check data and a model before a long job.")
    arguments.add_data(parser)
    arguments.add_model(parser, required=False)
    arguments.add_thresholds(parser)
    arguments.add_settings(parser)
    parser.add_argument(
        "--forecast", action="store_true", help="forecast the disagreement, however slow the model"
    )


def inspect(args: argparse.Namespace) -> None:
    contract = Contract(**given(args, Contract))
    options = given(args, DataOptions, ModelOptions, Settings)
    options["forecast"] = args.forecast
    with console() as progress:
        report = api.inspect(
            args.data, args.model, contract, device=args.device, progress=progress, **options
        )
    emit(args, report, describe(report))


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
        lines += ["The layers that can be cut, as --masks names them, and their widths:"]
        lines += [f"  {width:>9,}  {name}" for name, width in report["layers"].items()]
        minutes, gigabytes = report["seconds_estimate"] / 60, report["memory_estimate"] / 2**30
        lines += [
            "Parameters: {unit_parameters:,} in units, {shared_parameters:,} shared".format(
                **report
            ),
            f"A run on {report['device']} takes ≈ {minutes:.1f} min and {gigabytes:.1f} GB",
            *(
                f"  {seconds:>7,.0f} s  {stage}"
                for stage, seconds in report["seconds_by_stage"].items()
            ),
            five_minutes(report),
            *forecast(report),
        ]
    return "\n".join(lines + report["notes"] + [f"Warning: {text}" for text in report["warnings"]])
