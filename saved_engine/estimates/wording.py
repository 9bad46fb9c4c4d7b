"""The check's estimate of a run, in words."""

import math
from typing import Any

import numpy as np


def five_minutes(report: dict[str, Any]) -> str:
    if report["five_minutes"]["whole_run"]:
        return "Five minutes are enough for the whole run."
    return (
        "A budget of 300 s buys {steps:,} steps of {batch} inputs on {fit_rows:,} fit rows and "
        "{points:,} generated ones, judged on {boundary_samples:,} boundary inputs."
    ).format(**report["five_minutes"])


def forecast(report: dict[str, Any]) -> list[str]:
    sentence = (
        "Forecast for {} weights, from a quick probe: a disagreement of about {disagreement:.0%}, "
        "probably between {low:.0%} and {high:.0%}."
    )
    if "no_forecast" in report:
        return [f"There is no forecast of the disagreement: {report['no_forecast']}."]
    levels = {"forecast": "frozen", "refitted_forecast": "refitted"}
    return [sentence.format(levels[key], **report[key]) for key in levels if key in report]


def seconds_for(report: dict[str, Any], steps: int) -> float:
    return float(np.interp(steps, *np.transpose(report["seconds_by_steps"])))


def too_short(budget: float | None, least: float | None) -> list[str]:
    if not (budget and least and budget < least):
        return []
    return [
        f"A budget of {budget:g} s buys too few boundary samples to allow a pass, so expect a fail "
        f"or no answer. One of {math.ceil(1.2 * least):,} s would buy enough."
    ]
