"""`saved runs` and `saved repeat`: the runs in the store."""

import argparse
from itertools import groupby
from typing import Any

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
    listed = catalogue.listed_runs(store)[::-1]
    listed.sort(key=lambda run: store.is_shipped(run.entry))
    rows = [
        catalogue.listing(run) | {"distinct_name": name, "shipped": store.is_shipped(run.entry)}
        for run, name in zip(listed, catalogue.distinct_names(listed), strict=True)
    ]
    lines = []
    for is_shipped, own in groupby(rows, lambda row: row["shipped"]):
        lines += ["Shipped examples" if is_shipped else "Your runs, newest first", *map(_line, own)]
    emit(args, {"runs": rows}, "\n".join(lines))


def _line(row: dict[str, Any]) -> str:
    rate = "" if row["disagreement"] is None else f"{row['disagreement']:.1%}"
    line = "  {run}  {status:<12} {rate:>6}  gamma {gamma:.2f}  eta {eta:.2f}  {distinct_name}"
    return line.format(rate=rate, **row) + "  (has warnings)" * bool(row["warnings"])


def repeat(args: argparse.Namespace) -> None:
    from saved_engine.pipeline.repeat import repeat

    result = call(repeat, args, run=opened(args.run))
    line = "{status}, with {disagreement:.1%} disagreement"
    text = "\n".join(f"{name}: {line.format(**result[name])}" for name in ("stored", "repeated"))
    emit(args, result, f"{text}\n{result['same_units']:.1%} of the masks' entries are the same.")
