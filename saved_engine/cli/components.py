"""`saved export`, `reuse`, `repair`, `verify` and `report`."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saved_engine.cli import arguments
from saved_engine.cli.decompose import OUT_HELP, describe
from saved_engine.cli.options import Commands, command, emit, listed, natural
from saved_engine.errors import InputError
from saved_engine.progress import console
from saved_engine.runs.catalogue import open_run
from saved_engine.runs.exchange import require_free
from saved_engine.runs.run import Run
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("pt2", "onnx")


def register(commands: Commands) -> None:
    summary = "Write each component as a file that runs without SAVED."
    parser = command(commands, "export", export, summary, computes=False)
    _add_files(parser, "a new folder for the files", combined=False)

    summary = 'Combine some components into a classifier with "none of these", and judge it.'
    parser = command(commands, "reuse", reuse, summary, computes=False)
    _add_files(parser, "a new folder, to export the classifier as one file", combined=True)

    parser = command(commands, "repair", repair, "Fine-tune one component on corrected examples.")
    arguments.add_run(parser)
    parser.add_argument(
        "--class", dest="name", metavar="NAME", help="default: the one label that --data has"
    )
    arguments.add_data(parser, required=False, split=False)
    parser.add_argument("--steps", type=arguments.positive, help="of fine-tuning (80)")
    parser.add_argument("--out", metavar="RUN2", help=OUT_HELP)

    summary = "Prove or refute that a ReLU MLP's predictions hold in an L∞ ball."
    parser = command(commands, "verify", verify, summary, computes=False)
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("run", metavar="RUN", nargs="?", help="a run's folder, zip or id")
    subject.add_argument(
        "--digits", action="store_true", help="make a run on scikit-learn's digits, and use it"
    )
    parser.add_argument("--radius", type=float, help="default: 5%% of the inputs' range")
    parser.add_argument("--samples", type=arguments.positive, help="held-out inputs to draw (20)")
    parser.add_argument("--rows", type=listed(natural), metavar="I,J", help="verify these instead")
    parser.add_argument("--time-limit", type=float, metavar="SECONDS", help="for one proof (5)")
    parser.add_argument("--seed", type=natural, help="of the draw (0)")
    parser.add_argument("--device", choices=["cpu"], help="the solver runs on the CPU")

    parser = command(commands, "report", report, "Write one offline HTML file.", computes=False)
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.html")


def _add_files(parser: argparse.ArgumentParser, out: str, *, combined: bool) -> None:
    arguments.add_run(parser)
    which = "by name, or by position from 0" + ("" if combined else "; default: all")
    parser.add_argument("--classes", required=combined, type=listed(), metavar="A,B", help=which)
    parser.add_argument("--out", required=not combined, metavar="DIR", help=out)
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0], help="default: pt2")
    parser.add_argument("--device", choices=["cpu"], help="files are made and timed on the CPU")
    arguments.add_thresholds(parser)


def export(args: argparse.Namespace) -> None:
    from saved_engine.components.detectors import detector_table

    run = _judged(args)
    result, text = _exported(args, run, combined=False)
    table = detector_table(run)
    table = table[table["Class"].isin([one["class"] for one in result["exported"]])]
    shown = table[["Class", *table.columns[table.columns.get_loc("Threshold") :]]]
    emit(args, result, f"{text}\n\nEach component alone, on the held-out set:\n{_table(shown)}")


def reuse(args: argparse.Namespace) -> None:
    from saved_engine.components.reuse import Combination

    run = _judged(args)
    result = Combination.of(run, args.classes).to_json()
    text = (
        "Answers: {names}.\nAccuracy on {samples:,} held-out inputs: {accuracy:.1%}, against the "
        "reference's {reference_accuracy:.1%} ({commonest_answer_accuracy:.1%} for always giving "
        "the commonest answer).\nThe two disagree on {disagreement:.1%}.\n{cost}"
    ).format(names=", ".join(result["answers"]), **result)
    if args.out:
        exported, measured = _exported(args, run, combined=True)
        result, text = result | exported, f"{text}\n\n{measured}"
    emit(args, result, text)


def repair(args: argparse.Namespace) -> None:
    run = open_run(args.run)
    if args.out:
        require_free(Path(args.out))
    from saved_engine.components.repair import repair as mend
    from saved_engine.pipeline.sources import DataOptions, read_source

    with console() as progress:
        options, examples = DataOptions(**arguments.options_of(args)), None
        if args.data is not None:
            examples = read_source(args.data, options, run.store, progress, labelled=False)
        done = mend(
            run, args.name, examples, progress=progress, **_given(args, "steps", "seed", "device")
        )
    for note in done.notes:
        print(note, file=sys.stderr)
    if args.out:
        try:
            done.run.save(args.out)
        except InputError as error:
            raise InputError(f"{error} The run itself is stored, as {done.run.id}.") from error
    result = done.to_json()
    emit(args, result, f"{done.in_words}\n\n{_table(done.comparison())}\n\n{describe(result)}")


def verify(args: argparse.Namespace) -> None:
    from saved_engine.components import proofs
    from saved_engine.components import verify as prover

    with console() as progress, _stdout_to_stderr():
        run = prover.digits_run(Store(), progress) if args.digits else open_run(args.run)
        if reason := proofs.unsupported(run):
            raise InputError(reason)
        asked = _given(args, "radius", "samples", "time_limit", "seed")
        asked.setdefault("radius", proofs.default_radius(run))
        question = proofs.Question(**asked, rows=tuple(args.rows or ()))
        result = prover.verify(run, question, progress)
    tables = (proofs.proofs_table(result["proofs"]), proofs.totals_table(result["proofs"]))
    parts = [f"Run {run.id}, radius {question.radius:g}.", *map(_table, tables)]
    emit(args, result, "\n\n".join([*parts, result["finding"], result["scope"]]))


def report(args: argparse.Namespace) -> None:
    from saved_engine.report.document import write_report

    run = _judged(args)
    write_report(run, args.out)
    result = {"run": run.id, "out": str(args.out), "bytes": args.out.stat().st_size}
    emit(args, result, f"Wrote {args.out}. It opens in any browser, with no network.")


def _judged(args: argparse.Namespace) -> Run:
    run = open_run(args.run)
    return run.under(arguments.contract_of(args, run.contract))


def _exported(args: argparse.Namespace, run: Run, *, combined: bool) -> tuple[dict[str, Any], str]:
    from saved_engine.components.bundles import Order, measurements

    order = Order.of(run, args.classes, args.format, combined)
    require_free(Path(args.out))
    from saved_engine.components.export import export as write

    with console() as progress:
        bundle = write(order, args.out, progress)
    about = bundle.manifest
    result = {key: about[key] for key in ("run", "exported", "reference", "threads", "notes")}
    lines = [f"Wrote {args.out}. Times are on this CPU, with {about['threads']} thread(s)."]
    lines += [_table(measurements(bundle)), *about["notes"]]
    return result | {"out": args.out, "files": list(about["files"])}, "\n".join(lines)


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: vars(args)[name] for name in names if vars(args)[name] is not None}


def _table(table: "pd.DataFrame") -> str:
    return table.fillna(float("nan")).to_string(index=False, na_rep="–", float_format="%.3f")


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """SciPy's solver now and then prints a line of its own, from C, which would spoil `--json`."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
