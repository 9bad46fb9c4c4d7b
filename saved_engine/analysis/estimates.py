"""The check's estimate of a run, in words."""

from typing import Any


def five_minutes(report: dict[str, Any]) -> str:
    if report["five_minutes"]["whole_run"]:
        return "Five minutes are enough for the whole run."
    return (
        "A budget of 300 s buys {steps:,} steps of {batch} inputs on {fit_rows:,} fit rows and "
        "{points:,} generated ones, judged on {boundary_samples:,} boundary inputs."
    ).format(**report["five_minutes"])
