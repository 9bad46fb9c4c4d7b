"""`saved diagnose`: why a run misses its contract, and the runs that test the answer."""

import argparse
import sys
import textwrap
from typing import Any

from tqdm import tqdm

from saved_engine.analysis.differences import Gain
from saved_engine.commands import arguments
from saved_engine.commands.parsing import DEVICE_HELP, Commands, call, command, emit
from saved_engine.diagnosis import api, follow_ups
from saved_engine.diagnosis.limits import PARTS
from saved_engine.diagnosis.remedies import price
from saved_engine.options import comma_separated
from saved_engine.progress import duration

WIDTH = 96


def register(commands: Commands) -> None:
    about = "Find what limits a run, what would pass, and what to do."
    parser = command(commands, "diagnose", diagnose, about, computes=False)
    parser.add_argument("--device", help=DEVICE_HELP)
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    arguments.add_budget(parser)
    parser.add_argument("--restore", metavar="LAYER", help="also make a run with LAYER left whole")
    parser.add_argument(
        "--try",
        dest="tried",
        type=comma_separated(),
        default=[],
        metavar="A,B",
        help=f"also make full runs, any of: {', '.join(follow_ups.NAMES)}",
    )
    parser.add_argument("--maps", action="store_true", help="also store each layer's UMAP")


def diagnose(args: argparse.Namespace) -> None:
    result = call(api.diagnose, args, on_finding=lambda line: tqdm.write(line, sys.stderr))
    emit(args, result, describe(result))


def describe(result: dict[str, Any]) -> str:
    def wrapped(text: str) -> str:
        return textwrap.fill(text, WIDTH, initial_indent="   ", subsequent_indent="   ")

    cause, *located = result["findings"]
    lines = [f"1. What limits it? {cause['title']}", wrapped(cause["text"])]
    lines += [
        f"     {PARTS[name]:<16}{Gain(part['value'], part['low'], part['high'])}"
        for name, part in result["parts"].items()
    ]
    lines += ["", "2. What would pass?"]
    for one in result["passes_at"]:
        found = "Size up to {:.0%}, ε = {epsilon:.0%}, γ = {gamma:g}, {weights} weights:"
        lines += [f"   {found.format(1 - one['eta'], **one)}", f"     {one['command']}"]
    if not result["passes_at"]:
        is_over = result["searched"] or result["finished"]
        lines.append("   None was found." if is_over else "   The search has not got that far.")
    lines += ["", "3. What should I do?"]
    lines += [
        wrapped("Tried: {title}, {change}. {text}".format(**one)) for one in result["outcomes"]
    ]
    for remedy in result["remedies"]:
        cost = price(remedy["gain"], remedy["seconds"])
        lines.append(wrapped(f"{remedy['label']}. {remedy['text']} {cost}"))
        lines += [f"     {remedy['command']}"] if remedy["command"] else []
    if located:
        lines += ["", "Where", *(wrapped("{title}. {text}".format(**one)) for one in located)]
    for new in result["new_runs"]:
        lines += ["", "New run {run}: {name}".format(**new), wrapped(new["explanation"])]
    if not result["finished"]:
        left = duration(result["seconds_left"])
        lines[:0] = [f"Unfinished: the budget ran out. The same command goes on, for {left}.", ""]
    return "\n".join(lines)
