"""`saved explain`: why one input got its answer."""

import argparse
from pathlib import Path

from saved_engine.analysis import samples
from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, command, emit
from saved_engine.options import natural, positive
from saved_engine.run import open_run
from saved_engine.runs.run import building_parts

PARTS_SHOWN = 8


def register(commands: Commands) -> None:
    summary = "Explain one input: what speaks for each class, and the cut units to blame."
    parser = command(commands, "explain", explain, summary, computes=False)
    arguments.add_run(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--row", type=natural, help="of the data, from 0; default: the surest flip")
    given = "a sentence, an image file, or numbers with commas"
    which.add_argument("--input", "--text", "--image", help=given)
    parser.add_argument("--units", type=positive, default=10, help="how many to list (default: 10)")
    arguments.add_out(parser, "FILE.html", type=Path, help="also draw it")


def explain(args: argparse.Namespace) -> None:
    out = arguments.html_output(args, "explanation", args.input)
    run, row = open_run(args.run), args.row
    if row is None and args.input is None:
        surest = building_parts(lambda: samples.chosen(run.stored, everywhere=True))
        row = int(run.data.rows["row"].iloc[surest.rows[0] if len(surest) else run.nearest.rows[0]])
    found = run.explain(args.input, row=row)
    lines = [] if row is None else [f"Row {row}. {found.input.rows['text'][0]}"]
    lines.append(found.in_words)
    if found.parts:
        lines += ["", f"What speaks for {found.reference} (+) or {found.rival} (-):"]
        lines.append(found.strongest(PARTS_SHOWN).round(2).to_string())
    if len(found.units):
        lines += ["", "Cut units, by what each would add to that lead:"]
        lines.append(found.units.head(args.units).round(3).to_string(index=False))
    if found.edits:
        lines += ["", f"Nearer the boundary or across it: {found.edits[-1].sentence}"]
    if out:
        arguments.draw_to(out, found.html())
    emit(args, {"run": run.id, "row": row} | found.to_json(args.units), "\n".join(lines))
