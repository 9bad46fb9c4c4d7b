"""`saved runs` and `saved repeat`: the runs in the store."""

import argparse

from saved_engine.commands import arguments, storage
from saved_engine.commands.parsing import DEVICE_HELP, Commands, call, command, emit
from saved_engine.run import opened
from saved_engine.runs import catalogue
from saved_engine.storage.store import Store


def register(commands: Commands) -> None:
    parser = command(commands, "runs", runs, "List, rename or delete stored runs.", computes=False)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--rename", nargs=2, metavar=("ID", "NAME"))
    storage.add_delete(action)

    summary = "Compute a run afresh from its record, and compare the two."
    parser = command(commands, "repeat", repeat, summary, computes=False)
    parser.add_argument("--device", help=DEVICE_HELP)
    arguments.add_run(parser)


def runs(args: argparse.Namespace) -> None:
    store = Store()
    if args.rename:
        catalogue.rename(catalogue.stored_run(args.rename[0], store), args.rename[1])
    storage.delete(store, args.delete)
    rows = [catalogue.listing(run) for run in catalogue.listed_runs(store)]
    line = "{run}  {status:<12}  gamma {gamma:.2f}  eta {eta:.2f}  {name}"
    lines = (line.format(**row) + "  (has warnings)" * bool(row["warnings"]) for row in rows)
    emit(args, {"runs": rows}, "\n".join(lines))


def repeat(args: argparse.Namespace) -> None:
    from saved_engine.pipeline.repeat import repeat

    result = call(repeat, args, run=opened(args.run))
    line = "{status}, with {disagreement:.1%} disagreement"
    text = "\n".join(f"{name}: {line.format(**result[name])}" for name in ("stored", "repeated"))
    emit(args, result, f"{text}\n{result['same_units']:.1%} of the masks' entries are the same.")
