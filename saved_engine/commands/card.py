"""`saved card`: what one class uses."""

import argparse
from pathlib import Path

from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, command, emit
from saved_engine.progress import console
from saved_engine.run import open_run


def register(commands: Commands) -> None:
    summary = "Show one class: its part of the network, its top units and its flips."
    parser = command(commands, "card", card, summary, computes=False)
    arguments.add_run(parser)
    parser.add_argument("name", metavar="CLASS", help="its name, or its number from 0")
    arguments.add_out(parser, "FILE.html", type=Path, help="also draw it")


def card(args: argparse.Namespace) -> None:
    out, run = arguments.html_output(args, "card"), open_run(args.run)
    with console() as progress:
        found = run.class_card(args.name, progress=progress)
    result = found.to_json()
    lines = [
        found.name,
        *(f"{title}: {value} ({about})" for title, (value, about) in found.facts.items()),
        "Shares most with: " + ", ".join(f"{n} ({v:.2f})" for n, v in found.neighbours.items()),
        "Top units, by what each adds to its lead over other inputs:",
        *(f"  {gain:+.2f}  {run.layout.unit_name(unit)}" for unit, gain in result["units"].items()),
        found.check,
    ]
    if out:
        arguments.draw_to(out, found.html())
    emit(args, {"run": run.id} | result, "\n".join(lines))
