"""`saved decompose`, `refine`, `check` and `predict`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from saved_engine import api
from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, add_options, call, command, emit
from saved_engine.data.skipping import skipped_in_words
from saved_engine.data.tables import to_csv
from saved_engine.options import positive
from saved_engine.progress import console
from saved_engine.run import Run
from saved_engine.runs.exchange import inside, is_zip
from saved_engine.runs.methods import searching_methods
from saved_engine.runs.plan import Settings
from saved_engine.storage.outputs import Output


def register(commands: Commands) -> None:
    parser = command(commands, "decompose", decompose, "Split a model and judge the result.")
    arguments.add_model(parser)
    arguments.add_data(parser)
    arguments.add_thresholds(parser)
    arguments.add_settings(parser)
    parser.add_argument(
        "--masks", metavar="FILE", help="judge these in place of a method's: .npz or .safetensors"
    )
    arguments.add_budget(parser)
    arguments.add_run_output(parser)

    parser = command(commands, "refine", refine, "Learn a run's masks anew for other thresholds.")
    parser.set_defaults(seed=None)
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    parser.add_argument("--steps", type=positive, help="of mask learning")
    parser.add_argument("--method", choices=searching_methods(), help="default: the run's")
    add_options(parser, Settings, "compensate")
    arguments.add_budget(parser)
    parser.add_argument("--search", action="store_true", help="try several longer refinements")
    arguments.add_run_output(parser)

    parser = command(commands, "check", check, "Judge a run. Exits with 1 unless it passes.")
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    arguments.add_data(parser, required=False, split=False, judges=True)
    parser.add_argument("--strict", action="store_true", help="exit with 1 on any warning too")

    parser = command(commands, "predict", predict, "Classify by the reference and the components.")
    arguments.add_run(parser)
    arguments.add_data(parser, split=False)
    arguments.add_out(parser, "FILE.csv", "with_columns", required=True)


def decompose(args: argparse.Namespace) -> None:
    emit_run(args, call(api.decompose, args, verdict_only=True))


def refine(args: argparse.Namespace) -> None:
    emit_run(args, call(api.refine, args))


def check(args: argparse.Namespace) -> int:
    result = call(api.check, args, "strict", "seed")
    emit(args, result, describe(result))
    return 0 if result["status"] == "pass" and not (args.strict and result["warnings"]) else 1


def predict(args: argparse.Namespace) -> None:
    out = Output.at(args.out, "predictions", args.force, args.run, args.data)
    table = call(api.predict, args, "out", "force", "seed")
    out.write(to_csv(table).encode())
    print(inside("predictions", args.with_columns), file=sys.stderr)
    agreement = float((table["reference"] == table["decomposed"]).mean())
    result = {"rows": len(table), **table.attrs, "agreement": agreement, "out": str(args.out)}
    text = f"Wrote {len(table):,} rows to {args.out}; the two agree on {agreement:.1%}."
    emit(args, result, text)


def emit_run(args: argparse.Namespace, run: Run) -> None:
    for note in run.stored.notes:
        print(note, file=sys.stderr)
    if not run.stored.is_complete:
        status = run.verdict().status.capitalize()
        print(f"{status}. Now the rest of the evidence.", file=sys.stderr)
    with console() as progress:
        summary = run.complete(device=args.device, progress=progress).summary()
    emit(args, summary, describe(summary))
    say_what_is_inside(args)


def say_what_is_inside(args: argparse.Namespace) -> None:
    if args.out:
        kind = "zip" if is_zip(Path(args.out)) else "folder"
        print(f"Wrote {args.out}. {inside(kind, args.with_columns or ())}", file=sys.stderr)


def status_text(verdict: dict[str, Any]) -> str:
    warnings = (f"Warning: {warning}" for warning in verdict["warnings"])
    return "\n".join([f"{verdict['status'].upper()}. {verdict['explanation']}", *warnings])


def _worst_class(by_class: dict[str, dict[str, Any]]) -> str:
    name, worst = max(by_class.items(), key=lambda item: item[1]["low"])
    line = "{name}, {disagreement:.1%} of {samples:,} ({low:.1%} to {high:.1%})"
    return line.format(name=name, **worst) if worst["low"] else "none has a flip"


def describe(summary: dict[str, Any]) -> str:
    contract, controls, tau = summary["contract"], summary["controls"], summary["margin_threshold"]
    rows = {
        "disagreement": f"{summary['disagreement']:.1%} of {summary['samples']:,} samples",
        "bound": f"{summary['bound']:.1%}, limit {contract['epsilon']:.1%}",
        "risk": f"{summary['risk']:.2g} of {contract['delta']:g}, as try {summary['try']}",
        "margin threshold": "none" if tau is None else f"{tau:.3g}",
        "overlap": f"{summary['overlap']:.3f}, limit {contract['gamma']:.3f}",
        "size": f"{summary['size']:.1%}, limit {1 - contract['eta']:.1%}",
        "weights": f"{summary['weights']}, with masks by {summary['method']}",
        "weights kept": f"{summary['weights_kept']:.1%} of all outside embedding tables",
        "worst class": _worst_class(summary["by_class"]),
        "stress set": "{disagreement:.1%} of {samples:,}".format(**summary["stress"]),
        "controls": (
            "random masks {random[disagreement]:.1%}, no units {no_units[disagreement]:.1%}, "
            "these masks {controls_own:.1%} (held out, κ = {controls_kappa:g})"
        ).format(**controls, **summary),
        "run": f"{summary['run']}, made on {summary['device']}",
    }
    if summary["reference_accuracy"] is not None:
        accuracy = "{reference_accuracy:.1%} reference, {decomposed_accuracy:.1%} decomposed"
        rows = {"accuracy": accuracy.format(**summary)} | rows
    lines = [status_text(summary), ""]
    lines += [f"  {name:<18}{value}" for name, value in rows.items()]
    if "fresh_rows" in summary:
        fresh = "\nJudged on {fresh_rows:,} new rows; {seen_rows:,} were not new."
        lines.append(fresh.format(**summary))
    return "\n".join([*lines, *skipped_in_words(summary["skipped"])])
