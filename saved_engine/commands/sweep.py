"""`saved sweep`: sizes × seeds × methods."""

import argparse

from saved_engine import api
from saved_engine.analysis import curve
from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, command, emit
from saved_engine.options import comma_separated, natural
from saved_engine.progress import console
from saved_engine.runs.sweeps import DEFAULT_SIZES


def register(commands: Commands) -> None:
    parser = command(commands, "sweep", sweep, "Fill in a run's trade-off curve.")
    parser.set_defaults(seed=None)
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    sizes = f"shares of unit parameters to keep; default: {','.join(map(str, DEFAULT_SIZES))}"
    parser.add_argument("--sizes", type=comma_separated(float), default=DEFAULT_SIZES, help=sizes)
    parser.add_argument(
        "--seeds", type=comma_separated(natural), help="such as 0,1,2; default: the run's"
    )
    parser.add_argument(
        "--methods", type=comma_separated(), help="such as lbmask,random; default: the run's"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="send the runs to this Dask cluster")


def sweep(args: argparse.Namespace) -> None:

    run = arguments.judged_run(args)
    seeds = args.seeds or (None if args.seed is None else [args.seed])
    with console() as progress:
        runs = api.sweep(
            run,
            sizes=args.sizes,
            seeds=seeds,
            methods=args.methods,
            scheduler=args.scheduler,
            device=args.device,
            progress=progress,
        )
    table = curve.points([one.stored for one in runs], run.contract)
    result = {
        "runs": table.drop(columns="excess").to_dict("records"),
        "front": curve.front(table, run.contract)["run"].tolist(),
    }
    emit(args, result, table.drop(columns="excess").round(3).to_string(index=False))
