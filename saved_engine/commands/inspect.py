"""`saved inspect`: the check before a long job."""

import argparse
from typing import Any

from saved_engine import api
from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, call, command, emit
from saved_engine.estimates.wording import five_minutes, forecast

OF_DATA = """{data_name}: {rows:,} rows of {kind} data
{each_class}
Split: {split[fit]:,} fit ({split[validation]:,} of them validation), {split[held_out]:,} held out
Boundary set: {boundary_samples:,} samples, so the bound adds {bound_slack:.1%}"""
OF_MODEL = """
{model_name}: {accuracy:.1%} correct on {accuracy_rows:,} held-out rows
The layers that can be cut, as --masks names them, and their widths:
{each_layer}
Parameters: {unit_parameters:,} in units, {shared_parameters:,} shared"""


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
    report = call(api.inspect, args)
    emit(args, report, describe(report))


def describe(report: dict[str, Any]) -> str:
    def listed(key: str, unit: str = "") -> str:
        return "\n".join(f"  {number:>9,.0f}{unit}  {name}" for name, number in report[key].items())

    lines = [OF_DATA.format(**report, each_class=listed("classes"))]
    if "accuracy" in report:
        minutes, gigabytes = report["seconds_estimate"] / 60, report["memory_estimate"] / 2**30
        lines += [
            OF_MODEL.format(**report, each_layer=listed("layers")),
            f"A run on {report['device']} takes ≈ {minutes:.1f} min and {gigabytes:.1f} GB",
            listed("seconds_by_stage", " s"),
            five_minutes(report),
            *forecast(report),
        ]
    return "\n".join(lines + report["notes"] + [f"Warning: {text}" for text in report["warnings"]])
