"""`saved report` and `saved figures`."""

import argparse
from pathlib import Path

from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, command, emit
from saved_engine.errors import InputError
from saved_engine.feature import Feature
from saved_engine.figures.saving import FORMATS, save_figures
from saved_engine.options import comma_separated, natural, refuse_unused
from saved_engine.progress import console
from saved_engine.run import Run
from saved_engine.runs.exchange import inside
from saved_engine.runs.run import building_parts


def register(commands: Commands) -> None:
    parser = command(commands, "report", report, "Write one offline HTML file.", computes=False)
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    arguments.add_out(parser, "FILE.html", "with_columns", required=True, type=Path)

    parser = command(commands, "figures", figures, "Save figures as SVG and PNG.", computes=False)
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    arguments.add_out(parser, "FOLDER", required=True, type=Path)
    parser.add_argument("--only", type=comma_separated(), metavar="A,B", help="default: all")
    parser.add_argument("--formats", type=comma_separated(), default=[*FORMATS], metavar="svg,png")
    parser.add_argument("--class", dest="name", help="draw its network, and its top units")
    parser.add_argument("--against", metavar="CLASS", help="draw that network beside another's")
    parser.add_argument("--row", type=natural, help="draw the plane through it, and explain it")


def report(args: argparse.Namespace) -> None:
    from saved_engine.report.document import render

    out, run = arguments.html_output(args, "report"), arguments.judged_run(args)
    assert out
    out.write(building_parts(lambda: render(run, args.with_columns)).encode())
    result = {"run": run.id, "out": str(args.out), "bytes": args.out.stat().st_size}
    emit(
        args,
        result,
        f"Wrote {args.out}. It needs no network. {inside('report', args.with_columns)}",
    )


def figures(args: argparse.Namespace) -> None:
    from saved_engine.report.charts import every_figure

    own = Run(run := arguments.judged_run(args))
    with console() as progress:
        found = building_parts(lambda: every_figure(run.shareable()), progress)
        if args.name is None:
            refuse_unused("without --class", against=args.against)
        else:
            found |= own.class_card(args.name, progress=progress).figures(args.against)
    if args.row is not None:
        found |= {
            "plane": own.plane(row=args.row),
            "explanation": own.explain(row=args.row).figure(),
        }
    if unknown := [name for name in args.only or () if name not in found]:
        raise InputError(f"There is no figure '{unknown[0]}'. Use some of: {', '.join(found)}.")
    chosen = {name: found[name] for name in args.only or found}
    files = [str(path) for path in save_figures(chosen, args.out, args.formats, args.force)]
    emit(args, {"run": run.id, "files": files}, "\n".join(files))


FEATURE = Feature(add_commands=[register])
