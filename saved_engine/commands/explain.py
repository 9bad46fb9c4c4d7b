"""`saved explain`: why one input got its answer."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from saved_engine.analysis import samples
from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, command, emit
from saved_engine.errors import InputError
from saved_engine.options import natural, positive
from saved_engine.run import open_run
from saved_engine.runs.exchange import inside
from saved_engine.runs.run import building_parts
from saved_engine.storage.outputs import Output

PARTS_SHOWN = 8


def register(commands: Commands) -> None:
    summary = "Explain one input: what speaks for each class, and the cut units to blame."
    parser = command(commands, "explain", explain, summary, computes=False)
    arguments.add_run(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--row", type=natural, help="of the run's data, from 0; default: the surest flip"
    )
    which.add_argument(
        "--input", "--text", "--image", help="a sentence, an image file, or numbers with commas"
    )
    parser.add_argument("--units", type=positive, default=10, help="how many to list (default: 10)")
    arguments.add_out(parser, "FILE.html", type=Path, help="also draw it")


def explain(args: argparse.Namespace) -> None:
    if args.out and args.out.suffix.lower() != ".html":
        raise InputError(
            f"The picture is an HTML file, and {args.out} is not. End --out with .html."
        )
    out = args.out and Output.at(args.out, "explanation", args.force, args.run, args.input)
    run, row = open_run(args.run), args.row
    if row is None and args.input is None:
        judged = building_parts(lambda: samples.chosen(run.stored))
        row = int(run.data.rows["row"].iloc[judged.rows[0] if len(judged) else run.nearest.rows[0]])
    found = run.explain(args.input, row=row)
    lines = (
        [found.in_words]
        if row is None
        else [f"Row {row}. {found.input.rows['text'][0]}", found.in_words]
    )
    if found.parts:
        table = pd.DataFrame(found.attributions, found.parts)
        strongest = np.sort(np.argsort(-table.abs().max(axis=1).to_numpy())[:PARTS_SHOWN])
        lines += [
            "",
            f"What speaks for {found.reference} (+) or {found.rival} (-):",
            table.iloc[strongest].round(2).to_string(),
        ]
    if len(found.units):
        lines += [
            "",
            "Cut units, by what each would add to that lead:",
            found.units.head(args.units).round(3).to_string(index=False),
        ]
    if found.edits:
        lines += ["", f"Nearer the boundary or across it: {found.edits[-1].sentence}"]
    if out:
        page = f"{found._repr_html_()}<p><small>{inside('explanation')}</small></p>"
        out.write(f'<!doctype html><meta charset="utf-8">{page}'.encode())
    emit(args, {"run": run.id, "row": row} | found.to_json(args.units), "\n".join(lines))
