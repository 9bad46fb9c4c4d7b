"""`saved sweep`: sizes × seeds × methods."""

import argparse

from saved_engine import api
from saved_engine.analysis import curve
from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, add_options, call, command, emit
from saved_engine.options import comma_separated, natural, refuse_unused
from saved_engine.progress import console
from saved_engine.run import Run
from saved_engine.runs.plan import Settings
from saved_engine.runs.sweeps import DEFAULT_SIZES


def register(commands: Commands) -> None:
    parser = command(commands, "sweep", sweep, "Fill in a run's trade-off curve.")
    parser.set_defaults(seed=None)
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    sizes = f"shares of unit parameters to keep; default: {','.join(map(str, DEFAULT_SIZES))}"
    parser.add_argument("--sizes", type=comma_separated(float), help=sizes)
    parser.add_argument(
        "--seeds", type=comma_separated(natural), help="such as 0,1,2; default: the run's"
    )
    parser.add_argument(
        "--methods", type=comma_separated(), help="such as lbmask,random; default: the run's"
    )
    add_options(parser, Settings, "compensate")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="send the runs to this Dask cluster")
    preview = "instead, show refitted components at ten sizes on validation inputs, which is no try"
    parser.add_argument("--preview", action="store_true", help=preview)


def sweep(args: argparse.Namespace) -> None:
    run = arguments.judged_run(args)
    if args.preview:
        unused = ("sizes", "seeds", "seed", "methods", "scheduler")
        refuse_unused("with --preview", **{name: vars(args)[name] for name in unused})
        with console() as progress:
            table = Run(run).curve(device=args.device, progress=progress)
        result = {"curve": table.to_dict("records")}
    else:
        seeds = args.seeds or (None if args.seed is None else [args.seed])
        runs = call(api.sweep, args, "seed", "preview", run=run, seeds=seeds)
        points = curve.points([one.stored for one in runs], run.contract)
        table, front = points.drop(columns="excess"), curve.front(points, run.contract)
        result = {"runs": table.to_dict("records"), "front": front["run"].tolist()}
    emit(args, result, table.round(3).to_string(index=False))
