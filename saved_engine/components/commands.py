"""`saved export`, `reuse`, `compact`, `repair` and `verify`."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from saved_engine.commands import arguments
from saved_engine.commands.decompose import describe, say_what_is_inside, status_text
from saved_engine.commands.parsing import Commands, add_options, command, emit, given
from saved_engine.components import api, proofs
from saved_engine.components.bundles import FORMATS, ExportRecord, measurements
from saved_engine.components.compact.request import CompactOptions, in_words
from saved_engine.components.detectors import detector_table
from saved_engine.components.repairs import STEPS
from saved_engine.components.reuse import Combination, agreement_in_words, class_table
from saved_engine.data.options import DataOptions
from saved_engine.options import comma_separated, positive
from saved_engine.progress import console
from saved_engine.run import RunOutput
from saved_engine.runs.exchange import inside
from saved_engine.runs.run import StoredRun
from saved_engine.storage.store import Store


def register(commands: Commands) -> None:
    summary = "Write each component as a file that runs without SAVED."
    parser = command(commands, "export", export, summary, computes=False)
    _add_files(parser, "a folder for the files", combined=False)

    summary = 'Combine some components into a classifier with "none of these", and judge it.'
    parser = command(commands, "reuse", reuse, summary, computes=False)
    _add_files(parser, "a folder, to export the classifier as one file", combined=True)
    parser.add_argument(
        "--scores", action="store_true", help="the file gives scores, not its answer"
    )

    summary = 'Make one small network for some classes and "none of these".'
    parser = command(commands, "compact", compact, summary)
    arguments.add_run(parser)
    which = "by name, or by position from 0"
    parser.add_argument(
        "--classes", required=True, type=comma_separated(), metavar="A,B", help=which
    )
    arguments.add_out(parser, "DIR", required=True, help="a folder for the files")
    add_options(parser, CompactOptions)
    parser.add_argument(
        "--no-distil", dest="distil", action="store_false", help="train only its head"
    )
    arguments.add_thresholds(parser)

    parser = command(commands, "repair", repair, "Fine-tune one component on corrected examples.")
    arguments.add_run(parser)
    parser.add_argument(
        "--class", dest="name", metavar="NAME", help="default: the one label that --data has"
    )
    arguments.add_data(parser, required=False, split=False)
    parser.add_argument("--steps", type=positive, default=STEPS, help=f"of fine-tuning ({STEPS})")
    arguments.add_run_output(parser)

    summary = "Prove or refute that a ReLU MLP's predictions hold in an L∞ ball."
    parser = command(commands, "verify", verify, summary, computes=False)
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("run", metavar="RUN", nargs="?", help="a run's folder, zip or id")
    subject.add_argument(
        "--digits", action="store_true", help="make a run on scikit-learn's digits, and use it"
    )
    parser.add_argument("--radius", type=float, help="default: 5%% of the inputs' range")
    add_options(parser, proofs.VerifyOptions)
    parser.add_argument("--device", choices=["cpu"], help="the solver runs on the CPU")


def _add_files(parser: argparse.ArgumentParser, out: str, *, combined: bool) -> None:
    arguments.add_run(parser)
    which = "by name, or by position from 0" + ("" if combined else "; default: all")
    parser.add_argument(
        "--classes", required=combined, type=comma_separated(), metavar="A,B", help=which
    )
    arguments.add_out(parser, "DIR", required=not combined, help=out)
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0], help="default: pt2")
    parser.add_argument("--device", choices=["cpu"], help="files are made and timed on the CPU")
    arguments.add_thresholds(parser)


def export(args: argparse.Namespace) -> None:

    run = arguments.judged_run(args)
    result, text = _exported(args, run, combined=False)
    table = detector_table(run)
    table = table[table["Class"].isin([one["class"] for one in result["exported"]])]
    shown = table[["Class", *table.columns[table.columns.get_loc("Threshold") :]]]
    _emit_judged(
        args, run, result, f"{text}\n\nEach component alone, on the held-out set:\n{_table(shown)}"
    )


def reuse(args: argparse.Namespace) -> None:

    run = arguments.judged_run(args)
    result = Combination.of(run.complete(), args.classes).to_json()
    lines = [
        f"Answers: {', '.join(result['answers'])}.",
        agreement_in_words(result),
        result["cost"],
    ]
    text = "\n".join([*lines, "", _table(class_table(result))])
    if args.out:
        exported, measured = _exported(args, run, combined=True)
        result, text = result | exported, f"{text}\n\n{measured}"
    _emit_judged(args, run, result, text)


def compact(args: argparse.Namespace) -> None:
    with console() as progress:
        run, options = arguments.judged_run(args), given(args, CompactOptions)
        bundle = api.compact(
            run,
            args.out,
            classes=args.classes,
            force=args.force,
            device=args.device,
            progress=progress,
            **options,
        )
    record = bundle.record(ExportRecord)
    result = record.exported[0] | {"run": record.run, "reference": record.reference}
    lines = [f"Wrote {args.out}. Answers: {', '.join(result['answers'])}.", in_words(result)]
    result |= {"threads": record.threads, "out": args.out, "files": list(bundle.files)}
    emit(
        args,
        result,
        "\n".join(
            [
                *lines,
                "",
                _table(class_table(result)),
                "",
                _table(measurements(record)),
                inside("export"),
            ]
        ),
    )


def _emit_judged(
    args: argparse.Namespace, run: StoredRun, result: dict[str, Any], text: str
) -> None:
    verdict = run.verdict().to_json()
    judged = {"status": verdict["status"], "warnings": verdict["warnings"], "verdict": verdict}
    emit(args, result | judged, f"{text}\n\nThe run's verdict: {status_text(verdict)}")


def repair(args: argparse.Namespace) -> None:
    with console() as progress:
        done = api.repair(
            args.run,
            args.name,
            args.data,
            steps=args.steps,
            seed=args.seed,
            device=args.device,
            progress=progress,
            **given(args, DataOptions, RunOutput),
        )
    for note in done.notes:
        print(note, file=sys.stderr)
    result = done.to_json()
    emit(args, result, f"{done.in_words}\n\n{_table(done.comparison())}\n\n{describe(result)}")
    say_what_is_inside(args)


def verify(args: argparse.Namespace) -> None:
    from saved_engine.components.proving import digits_run

    with console() as progress, _stdout_to_stderr():
        run = digits_run(Store(), progress) if args.digits else args.run
        result = api.verify(run, progress=progress, **given(args, proofs.VerifyOptions))
    tables = (proofs.proofs_table(result["proofs"]), proofs.totals_table(result["proofs"]))
    parts = [f"Run {result['run']}, radius {result['question']['radius']:g}.", *map(_table, tables)]
    emit(args, result, "\n\n".join([*parts, result["finding"], result["scope"]]))


def _exported(
    args: argparse.Namespace, run: StoredRun, *, combined: bool
) -> tuple[dict[str, Any], str]:
    with console() as progress:
        bundle = api.export(
            run,
            args.out,
            classes=args.classes,
            format=args.format,
            combined=combined,
            scores=combined and args.scores,
            force=args.force,
            progress=progress,
        )
    record = bundle.record(ExportRecord)
    result = {
        "run": record.run,
        "exported": record.exported,
        "reference": record.reference,
        "threads": record.threads,
        "notes": record.notes,
        "out": args.out,
        "files": list(bundle.files),
    }
    lines = [f"Wrote {args.out}. Times are on this CPU, with {record.threads} thread(s)."]
    return result, "\n".join(
        [*lines, _table(measurements(record)), *record.notes, inside("export")]
    )


def _table(table: pd.DataFrame) -> str:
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
