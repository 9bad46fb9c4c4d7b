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
from saved_engine.commands.parsing import Commands, add_options, call, command, emit
from saved_engine.components import api, proofs
from saved_engine.components.bundles import FORMATS, ExportRecord, measurements
from saved_engine.components.compact.request import CompactOptions, in_words
from saved_engine.components.detectors import titled
from saved_engine.components.repairs import STEPS
from saved_engine.components.reuse import Combination, agreement_in_words, class_table
from saved_engine.options import comma_separated, positive
from saved_engine.progress import console
from saved_engine.runs.exchange import inside
from saved_engine.storage.folders import Entry
from saved_engine.storage.store import Store


def register(commands: Commands) -> None:
    summary = "Write each component as a file that runs without SAVED."
    parser = command(commands, "export", export, summary, computes=False)
    _add_choice(parser, "a folder for the files", needs_classes=False)
    _add_format(parser)

    summary = 'Combine some components into a classifier with "none of these", and judge it.'
    parser = command(commands, "reuse", reuse, summary, computes=False)
    _add_choice(parser, "a folder, to export the classifier as one file", needs_out=False)
    _add_format(parser)
    parser.add_argument("--scores", action="store_true", help="give scores, not the answer")

    summary = 'Make one small network for some classes and "none of these".'
    parser = command(commands, "compact", compact, summary)
    _add_choice(parser, "a folder for the files")
    add_options(parser, CompactOptions)
    parser.add_argument("--no-distil", dest="distil", action="store_false", help="only the head")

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


def _add_choice(
    parser: argparse.ArgumentParser, out: str, *, needs_classes: bool = True, needs_out: bool = True
) -> None:
    arguments.add_run(parser)
    which = "by name, or by position from 0" + ("" if needs_classes else "; default: all")
    parser.add_argument(
        "--classes", required=needs_classes, type=comma_separated(), metavar="A,B", help=which
    )
    arguments.add_out(parser, "DIR", required=needs_out, help=out)
    arguments.add_thresholds(parser)


def _add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0], help="default: pt2")
    parser.add_argument("--device", choices=["cpu"], help="files are made and timed on the CPU")


def export(args: argparse.Namespace) -> None:
    result, text = _written(args, call(api.export, args, "device"))
    table = titled(pd.DataFrame(result["exported"])).set_index("Class")
    alone = _table(table.loc[:, "Threshold":"Reference recall"].reset_index())
    _emit_judged(args, result, f"{text}\n\nEach component alone, on the held-out set:\n{alone}")


def reuse(args: argparse.Namespace) -> None:
    result = Combination.of(arguments.judged_run(args).complete(), args.classes).to_json()
    text = _answers(result, f"{agreement_in_words(result)}\n{result['cost']}")
    if args.out:
        exported, measured = _written(args, call(api.export, args, "device", combined=True))
        result, text = result | exported, f"{text}\n\n{measured}"
    _emit_judged(args, result, text)


def compact(args: argparse.Namespace) -> None:
    result, measured = _written(args, call(api.compact, args))
    (made,) = result.pop("exported")
    emit(args, made | result, f"{_answers(made, in_words(made))}\n\n{measured}")


def _answers(result: dict[str, Any], words: str) -> str:
    return f"Answers: {', '.join(result['answers'])}.\n{words}\n\n{_table(class_table(result))}"


def _written(args: argparse.Namespace, bundle: Entry) -> tuple[dict[str, Any], str]:
    record, keys = bundle.record(ExportRecord), ("run", "exported", "reference", "threads", "notes")
    heading = f"Wrote {args.out}. Times are on this CPU, with {record.threads} thread(s)."
    lines = [heading, _table(measurements(record)), *record.notes, inside("export")]
    result = {key: getattr(record, key) for key in keys}
    return result | {"out": args.out, "files": list(bundle.files)}, "\n".join(lines)


def _emit_judged(args: argparse.Namespace, result: dict[str, Any], text: str) -> None:
    verdict = arguments.judged_run(args).verdict().to_json()
    judged = {"status": verdict["status"], "warnings": verdict["warnings"], "verdict": verdict}
    emit(args, result | judged, f"{text}\n\nThe run's verdict: {status_text(verdict)}")


def repair(args: argparse.Namespace) -> None:
    done = call(api.repair, args)
    for note in done.notes:
        print(note, file=sys.stderr)
    result = done.to_json()
    emit(args, result, f"{done.in_words}\n\n{_table(done.comparison())}\n\n{describe(result)}")
    say_what_is_inside(args)


def verify(args: argparse.Namespace) -> None:
    from saved_engine.components.proving import digits_run

    with console() as progress:
        run = digits_run(Store(), progress) if args.digits else args.run
    with _stdout_to_stderr():
        result = call(api.verify, args, "digits", "device", run=run)
    tables = (proofs.proofs_table(result["proofs"]), proofs.totals_table(result["proofs"]))
    parts = [f"Run {result['run']}, radius {result['question']['radius']:g}.", *map(_table, tables)]
    emit(args, result, "\n\n".join([*parts, result["finding"], result["scope"]]))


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
