"""`saved report`."""

import argparse
from pathlib import Path

from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, command, emit
from saved_engine.feature import Feature
from saved_engine.runs.run import building_parts


def register(commands: Commands) -> None:
    parser = command(commands, "report", report, "Write one offline HTML file.", computes=False)
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.html")


def report(args: argparse.Namespace) -> None:
    from saved_engine.report.document import write_report

    run = arguments.judged_run(args)
    building_parts(lambda: write_report(run, args.out))
    result = {"run": run.id, "out": str(args.out), "bytes": args.out.stat().st_size}
    emit(args, result, f"Wrote {args.out}. It opens in any browser, with no network.")


FEATURE = Feature(add_commands=[register])
