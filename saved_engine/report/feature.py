"""`saved report`."""

import argparse
from pathlib import Path

from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, command, emit
from saved_engine.errors import InputError
from saved_engine.feature import Feature
from saved_engine.runs.exchange import inside
from saved_engine.runs.run import building_parts
from saved_engine.storage.outputs import Output


def register(commands: Commands) -> None:
    parser = command(commands, "report", report, "Write one offline HTML file.", computes=False)
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    arguments.add_out(parser, "FILE.html", "with_columns", required=True, type=Path)


def report(args: argparse.Namespace) -> None:
    from saved_engine.report.document import render

    if args.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML file, and {args.out} is not. End --out with .html.")
    out, run = Output.at(args.out, "report", args.force, args.run), arguments.judged_run(args)
    out.write(building_parts(lambda: render(run, args.with_columns)).encode())
    result = {"run": run.id, "out": str(args.out), "bytes": args.out.stat().st_size}
    emit(
        args,
        result,
        f"Wrote {args.out}. It needs no network. {inside('report', args.with_columns)}",
    )


FEATURE = Feature(add_commands=[register])
