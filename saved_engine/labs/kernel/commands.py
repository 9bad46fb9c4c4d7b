"""`saved kernel`: the kernel lab from the command line."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from saved_engine.commands.parsing import Commands, Handler, add_options, command, emit, given
from saved_engine.errors import InputError
from saved_engine.labs.kernel import (
    analysis,
    columns,
    conjunctions,
    model_layers,
    readouts,
    representation,
    salience,
    task_tables,
    tasks,
    theory,
)
from saved_engine.labs.kernel.deep import sweeps
from saved_engine.labs.kernel.deep.experiment import Experiment
from saved_engine.labs.kernel.deep.runner import run_experiment
from saved_engine.labs.kernel.tasks import Floats
from saved_engine.options import comma_separated, natural
from saved_engine.progress import console
from saved_engine.storage.records import to_json
from saved_engine.storage.store import Store

NAMES: dict[str, Any] = {"type": comma_separated(), "metavar": "A,B"}
INTEGERS: dict[str, Any] = {"type": comma_separated(int), "metavar": "A,B"}


def register(commands: Commands) -> None:
    summary = "when does compositional structure generalise? Theory and deep networks"
    lab = commands.add_parser("kernel", help=summary, description=summary)
    topics = lab.add_subparsers(required=True, metavar="TOPIC")

    def topic(name: str, handler: Handler, summary: str) -> argparse.ArgumentParser:
        parser = command(topics, name, handler, summary, computes=name in ("train", "layers"))
        # Otherwise argparse takes the -4,4 of `--anchors -4,4` for an option.
        parser._negative_number_matcher = re.compile(r"-[\d.]")
        return parser

    parser = topic("addition", _addition, "how much unseen sums shrink")
    parser.add_argument("--values", type=_span, default="-4..4", metavar="LO..HI")
    parser.add_argument("--anchors", default=[0], **INTEGERS)
    _add_saliences(parser, "--salience", "S(1;2), from 0 to 0.5")

    parser = topic("context", _context, "test margins of CD-1, CD-2 and CD-3")
    _add_saliences(parser, "--saliences", "S1,S2,S3 with 3·S1 + 3·S2 + S3 = 1")
    parser.add_argument("--readout", choices=readouts.READOUTS, default="svm")

    parser = topic("transitive", _transitive, "transitive ordering against equivalence")
    _add_saliences(parser, "--salience", "S(1;2), from 0 to 0.5")
    parser.add_argument("--objects", type=int, default=7, help="to order; default: 7")
    parser.add_argument("--classes", default=[5, 5], help="sizes; default: 5,5", **INTEGERS)
    parser.add_argument("--anchors", type=int, default=1, help="per class; default: 1")

    parser = topic("depth", _depth, "saliences of a random ReLU network")
    parser.add_argument("depth", type=natural)
    parser.add_argument("--components", type=int, choices=range(2, 6), default=3)

    parser = topic("task", _task, "what can be learned from a table of items")
    parser.add_argument("table", type=Path)
    parser.add_argument("--components", help="their columns", **NAMES)
    _add_saliences(parser, "--saliences", "S1,S2,…; default: those of depth 1", required=False)
    parser.add_argument("--family", help="conjunctions, as in context+a,context+b", **NAMES)
    parser.add_argument("--readout", choices=readouts.READOUTS, default="min-norm")

    parser = topic("features", _features, "saliences of a table of features")
    parser.add_argument("table", type=Path)
    parser.add_argument("--components", help="their columns", **NAMES)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--columns", help="the only feature columns", **NAMES)
    choice.add_argument("--ignore-columns", default=[], help="never features", **NAMES)

    parser = topic("layers", _layers, "saliences in each layer of a text or image model")
    parser.add_argument("--model", required=True, help="as for `saved decompose`")
    parser.add_argument("--text", action="store_true", help="a hub model or folder reads text")
    parser.add_argument("--components", type=int, choices=(2, 3), default=2)

    add_options(topic("train", _train, "train a network on composed images"), Experiment)
    topic("sweeps", _sweeps, "the shipped experiments, compared with the paper's claims")


def _add_saliences(
    parser: argparse.ArgumentParser, flag: str, meaning: str, required: bool = True
) -> None:
    group = parser.add_mutually_exclusive_group(required=required)
    kind = float if flag == "--salience" else comma_separated(float)
    group.add_argument(flag, dest="saliences", type=kind, metavar="S", help=meaning)
    group.add_argument("--depth", type=natural, metavar="N", help="random ReLU layers instead")


def _span(text: str) -> range:
    if not (match := re.fullmatch(r"([+-]?\d{1,9})\.\.([+-]?\d{1,9})", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a range of integers, such as -4..4")
    return range(int(match[1]), int(match[2]) + 1)


def _saliences(args: argparse.Namespace, n_components: int) -> Floats:
    if args.saliences is None:
        return salience.relu_saliences(1 if args.depth is None else args.depth, n_components)
    if not isinstance(args.saliences, float):
        return salience.checked(args.saliences, n_components)
    if not 0 <= args.saliences <= 0.5:
        raise InputError(
            f"The salience {args.saliences:g} is impossible: two components share the similarity, "
            "so use 0 (a look-up table) to 0.5 (purely additive)."
        )
    return salience.completed([args.saliences])


def _listing(saliences: Sequence[float] | Floats) -> str:
    count = len(saliences)
    return ", ".join(f"{salience.symbol(k + 1, count)} = {s:.6f}" for k, s in enumerate(saliences))


def _emit(
    args: argparse.Namespace, shares: Sequence[float] | Floats, result: dict[str, Any], *lines: str
) -> None:
    """Print a result together with the saliences behind it."""
    emit(args, to_json(result | {"saliences": list(shares)}), "\n".join([_listing(shares), *lines]))


def _addition(args: argparse.Namespace) -> None:
    shares = _saliences(args, 2)
    line = readouts.fit(tasks.addition(args.values, args.anchors), shares).line
    if line is None:
        raise InputError("One test item has no slope. Leave two or more values out of the anchors.")
    predicted = theory.predicted_slope(float(shares[0]), len(set(args.anchors)))
    text = f"slope {line.slope:.6f} (formula: {predicted:.6f}), offset {line.offset:.6f}"
    _emit(args, shares, line._asdict() | {"predicted_slope": predicted}, text)


def _context(args: argparse.Namespace) -> None:
    shares = _saliences(args, 3)
    margins = {cd: theory.context_margin(cd, shares, args.readout) for cd in tasks.CONTEXT_TASKS}
    outcomes = {name: readouts.outcome(margin) for name, margin in margins.items()}
    lines = [f"{name}: margin {margins[name]:+.4f}, {outcomes[name]}" for name in margins]
    _emit(args, shares, {"margin": margins, "outcome": outcomes, "readout": args.readout}, *lines)


def _transitive(args: argparse.Namespace) -> None:
    shares = _saliences(args, 2)
    result, lines = {}, []
    equivalence = tasks.equivalence(args.classes, args.anchors)
    for name, task in (("ordering", tasks.ordering(args.objects)), ("equivalence", equivalence)):
        fitted, solvable = readouts.fit(task, shares), conjunctions.solvable(task)
        result[name] = {"accuracy": fitted.accuracy, "ties": fitted.ties, "solvable": solvable}
        lines.append(
            f"{name}: accuracy {fitted.accuracy:.1%}, {fitted.ties} of {task.test.sum()} test "
            f"items tie; {'solvable' if solvable else 'no structured kernel solves it'}"
        )
    _emit(args, shares, result, *lines)


def _depth(args: argparse.Namespace) -> None:
    _emit(args, salience.relu_saliences(args.depth, args.components), {})


def _task(args: argparse.Namespace) -> None:
    task = task_tables.to_task(task_tables.read_items(args.table), args.table.name, args.components)
    names = analysis.subset_names(task)
    subsets = {name: subset for subset, name in names.items()}
    if unknown := [name for name in args.family or () if name not in subsets]:
        raise InputError(f"{unknown[0]!r} is no conjunction. Choose from {', '.join(subsets)}.")
    found = conjunctions.determination(task, args.family and [subsets[f] for f in args.family])
    lines = ["{}: {}. {}".format(*answer) for answer in analysis.answers(task, found)]
    fitted = readouts.fit(task, _saliences(args, len(task.components)), args.readout)
    table = analysis.prediction_table(fitted, found)
    result = {
        "components": task.components,
        "solvable": conjunctions.solvable(task),
        "family": [names[subset] for subset in found.family],
        "exact_fit": found.exact_fit,
        "determined": table["determined"].sum(),
        "test_items": table.to_dict("records"),
    }
    lines += [analysis.describe_predictions(fitted), table.to_string(index=False)]
    _emit(args, fitted.saliences, result, *lines)


def _features(args: argparse.Namespace) -> None:
    table = representation.read_features(args.table)
    name, ignored = args.table.name, args.ignore_columns
    columns.require_present(table, ignored, name)
    components = args.components or representation.likely_components(table.drop(columns=ignored))
    features = args.columns or representation.likely_features(table, [*components, *ignored])
    geometry = representation.measure_table(table, name, components, features)
    forecasts = representation.forecasts(geometry.saliences).to_dict("records")
    result = {"components": components, "features": features, "forecasts": forecasts}
    lines = [f"structure score {geometry.structure:.6f}"]
    lines += [representation.describe_columns(table, components, features)]
    lines += ["{task} {outcome}: {detail}".format(**each) for each in forecasts]
    _emit(args, geometry.saliences, asdict(geometry) | result, *lines)


def _layers(args: argparse.Namespace) -> None:
    from saved_engine.devices import pick_device
    from saved_engine.models.loading import load_model

    sample, _, _ = model_layers.compose_inputs(args.text, 2, args.seed)
    model = load_model(args.model, sample, Store()).to(pick_device(args.device))
    with console() as progress:
        record = model_layers.measure_model(Store(), model, args.components, progress, args.seed)
    lines = [
        f"{name}: {_listing(layer.saliences)}, structure score {layer.structure:.3f}"
        for name, layer in record.layers.items()
    ]
    emit(args, to_json(record), "\n".join(lines))


def _train(args: argparse.Namespace) -> None:
    experiment = Experiment(**given(args, Experiment))
    with console() as progress:
        result = run_experiment(Store(), experiment, progress, args.device)
    verdict = "{}: {}. {}".format(experiment.title, *result.verdict())
    emit(args, result.summary(), f"{verdict}\n{result.table().to_string(index=False)}")


def _sweeps(args: argparse.Namespace) -> None:
    results = sweeps.load_sweeps(Store())
    findings = sweeps.findings(results).to_dict("records")
    summaries = {name: [each.summary() for each in sweep] for name, sweep in results.items()}
    lines = ["{claim}: {status} ({repeats}); {measured}".format(**each) for each in findings]
    emit(args, {"findings": findings, "sweeps": summaries}, "\n".join(lines))
