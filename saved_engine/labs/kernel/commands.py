"""`saved kernel`: the kernel lab from the command line."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from saved_engine.commands.parsing import Commands, add_options, command, emit, given
from saved_engine.errors import InputError
from saved_engine.labs.kernel import conjunctions, readouts, salience, tasks, theory
from saved_engine.labs.kernel.deep.experiment import Experiment
from saved_engine.labs.kernel.tasks import Floats
from saved_engine.options import comma_separated, natural
from saved_engine.progress import console
from saved_engine.storage.records import to_json
from saved_engine.storage.store import Store

NEGATIVE_NUMBERS = re.compile(r"-[\d.]")


def register(commands: Commands) -> None:
    summary = "when does compositional structure generalise? Theory and deep networks"
    lab = commands.add_parser("kernel", help=summary, description=summary)
    topics = lab.add_subparsers(required=True, metavar="TOPIC")

    def topic(name: str, handler: Any, summary: str) -> argparse.ArgumentParser:
        parser = command(topics, name, handler, summary, computes=name in ("train", "layers"))
        # Otherwise argparse takes the -4,4 of `--anchors -4,4` for an option.
        parser._negative_number_matcher = NEGATIVE_NUMBERS
        return parser

    parser = topic("addition", _addition, "how much unseen sums shrink")
    parser.add_argument("--values", type=_span, default="-4..4", metavar="LO..HI")
    parser.add_argument("--anchors", type=comma_separated(int), default=[0], metavar="A,B")
    _representation_options(parser, "--salience", "S", "S(1;2), from 0 to 0.5")

    parser = topic("context", _context, "test margins of CD-1, CD-2 and CD-3")
    _representation_options(parser, "--saliences", "S1,S2,S3", "with 3·S1 + 3·S2 + S3 = 1")
    parser.add_argument("--readout", choices=readouts.READOUTS, default="svm")

    parser = topic("transitive", _transitive, "transitive ordering against equivalence")
    _representation_options(parser, "--salience", "S", "S(1;2), from 0 to 0.5")
    parser.add_argument("--objects", type=int, default=7, help="to order; default: 7")
    parser.add_argument(
        "--classes", type=comma_separated(int), default=[5, 5], help="sizes; default: 5,5"
    )
    parser.add_argument("--anchors", type=int, default=1, help="per class; default: 1")

    parser = topic("depth", _depth, "saliences of a random ReLU network")
    parser.add_argument("depth", type=natural)
    parser.add_argument("--components", type=int, choices=range(2, 6), default=3)

    parser = topic("task", _task, "what can be learned from a table of items")
    _table_options(parser)
    _representation_options(parser, "--saliences", "S1,S2,…", "default: those of depth 1", False)
    parser.add_argument(
        "--family", type=comma_separated(), help="conjunctions, as in context+a,context+b"
    )
    parser.add_argument("--readout", choices=readouts.READOUTS, default="min-norm")

    _table_options(topic("features", _features, "saliences of a table of features"))

    parser = topic("layers", _layers, "saliences in each layer of a text or image model")
    parser.add_argument("--model", required=True, help="as for `saved decompose`")
    parser.add_argument("--text", action="store_true", help="a hub model or folder reads text")
    parser.add_argument("--components", type=int, choices=(2, 3), default=2)

    parser = topic("train", _train, "train a network on composed images")
    add_options(parser, Experiment)

    topic("sweeps", _sweeps, "the shipped sweeps, held against the paper's claims")


def _representation_options(
    parser: argparse.ArgumentParser, flag: str, metavar: str, meaning: str, required: bool = True
) -> None:
    group = parser.add_mutually_exclusive_group(required=required)
    kind = float if flag == "--salience" else comma_separated(float)
    group.add_argument(flag, dest="given", type=kind, metavar=metavar, help=meaning)
    group.add_argument("--depth", type=natural, metavar="N", help="random ReLU layers instead")


def _table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path)
    parser.add_argument("--components", type=comma_separated(), metavar="A,B", help="their columns")


def _span(text: str) -> range:
    if not (match := re.fullmatch(r"([+-]?\d{1,9})\.\.([+-]?\d{1,9})", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a range of integers, such as -4..4")
    return range(int(match[1]), int(match[2]) + 1)


def _saliences(args: argparse.Namespace, n_components: int) -> Floats:
    if args.given is None:
        return salience.relu_saliences(1 if args.depth is None else args.depth, n_components)
    if not isinstance(args.given, float):
        return salience.checked(args.given, n_components)
    if not 0 <= args.given <= 0.5:
        raise InputError(
            f"The salience {args.given:g} is impossible: two components share the similarity, so "
            "use 0 (a look-up table) to 0.5 (purely additive)."
        )
    return salience.completed([args.given])


def _listing(saliences: Sequence[float] | Floats) -> str:
    return ", ".join(f"S({k + 1};{len(saliences)}) = {s:.6f}" for k, s in enumerate(saliences))


def _addition(args: argparse.Namespace) -> None:
    shares = _saliences(args, 2)
    line = theory.unseen_line(readouts.fit(tasks.addition(args.values, args.anchors), shares))
    if line is None:
        raise InputError("One test item has no slope. Leave two or more values out of the anchors.")
    predicted = theory.leak_slope(float(shares[0]), len(set(args.anchors)))
    emit(
        args,
        asdict(line) | {"predicted_slope": predicted, "saliences": shares.tolist()},
        f"{_listing(shares)}\nslope {line.slope:.6f} (formula: {predicted:.6f}), "
        f"offset {line.offset:.6f}",
    )


def _context(args: argparse.Namespace) -> None:
    shares = _saliences(args, 3)
    margins = {
        name: theory.context_margin(k, shares, args.readout)
        for name, k in theory.CONTEXT_TASKS.items()
    }
    outcomes = {name: readouts.outcome(margin) for name, margin in margins.items()}
    lines = [f"{name}: margin {margins[name]:+.4f}, {outcomes[name]}" for name in margins]
    result = {"margin": margins, "outcome": outcomes, "readout": args.readout}
    emit(args, result | {"saliences": shares.tolist()}, "\n".join([_listing(shares), *lines]))


def _transitive(args: argparse.Namespace) -> None:
    shares = _saliences(args, 2)
    result: dict[str, Any] = {"saliences": shares.tolist()}
    lines = [_listing(shares)]
    for name, task in (
        ("ordering", tasks.ordering(args.objects)),
        ("equivalence", tasks.equivalence(args.classes, args.anchors)),
    ):
        fitted, solvable = readouts.fit(task, shares), conjunctions.solvable(task)
        ties = fitted.ties
        result[name] = {"accuracy": fitted.accuracy, "ties": ties, "solvable": solvable}
        lines.append(
            f"{name}: accuracy {fitted.accuracy:.1%}, {ties} of {task.test.sum()} test items tie; "
            f"{'solvable' if solvable else 'no structured kernel solves it'}"
        )
    emit(args, result, "\n".join(lines))


def _depth(args: argparse.Namespace) -> None:
    shares = salience.relu_saliences(args.depth, args.components)
    emit(args, {"saliences": shares.tolist()}, _listing(shares))


def _task(args: argparse.Namespace) -> None:
    from saved_engine.labs.kernel import custom

    task = custom.table_task(custom.read_items(args.table), args.table.name, args.components)
    analysis = custom.analyse(task, custom.named_family(task, args.family) if args.family else None)
    fitted = readouts.fit(task, _saliences(args, len(task.components)), args.readout)
    table = custom.unseen_table(analysis, fitted)
    result = {
        "components": task.components,
        "solvable": analysis.solvable,
        "family": [custom.family_name(task, subset) for subset in analysis.family],
        "exact_fit": analysis.determination.exact_fit,
        "determined": analysis.n_determined,
        "saliences": fitted.saliences.tolist(),
        "test_items": table.to_dict("records"),
    }
    lines = [analysis.on_solving(), analysis.on_determining(), _listing(fitted.saliences)]
    emit(
        args,
        result,
        "\n".join([*lines, custom.on_predictions(fitted), table.to_string(index=False)]),
    )


def _features(args: argparse.Namespace) -> None:
    from saved_engine.labs.kernel import representation

    table = representation.read_features(args.table)
    components = args.components or representation.likely_components(table)
    geometry = representation.measure_table(table, args.table.name, components)
    forecasts = representation.forecasts(geometry.saliences)
    lines = [f"components: {', '.join(components)}"]
    lines += [_listing(geometry.saliences), f"structure score {geometry.structure:.6f}"]
    lines += [f"{each.task} {each.outcome}: {each.detail}" for each in forecasts]
    result = asdict(geometry) | {
        "components": components,
        "forecasts": [asdict(each) for each in forecasts],
    }
    emit(args, result, "\n".join(lines))


def _layers(args: argparse.Namespace) -> None:
    from saved_engine.devices import pick_device
    from saved_engine.labs.kernel import model_layers
    from saved_engine.models.loading import load_model

    sample = model_layers.phrases(2) if args.text else model_layers.collages(2, args.seed)
    model = load_model(args.model, sample[0], Store()).to(pick_device(args.device))
    with console() as progress:
        entry = model_layers.measure_model(Store(), model, args.components, progress, args.seed)
    lines = [
        f"{name}: {_listing(layer.saliences)}, structure score {layer.structure:.3f}"
        for name, layer in model_layers.read_layers(entry).items()
    ]
    emit(args, to_json(entry.record(model_layers.LayersRecord)), "\n".join(lines))


def _train(args: argparse.Namespace) -> None:
    from saved_engine.labs.kernel.deep.results import ExperimentResult
    from saved_engine.labs.kernel.deep.runner import run_experiment

    experiment = Experiment(**given(args, Experiment))
    with console() as progress:
        result = ExperimentResult.read(run_experiment(Store(), experiment, progress, args.device))
    emit(args, result.summary(), result.text())


def _sweeps(args: argparse.Namespace) -> None:
    from saved_engine.labs.kernel.deep.findings import findings, load_sweeps

    sweeps = load_sweeps(Store())
    found = findings(sweeps)
    result = {
        "findings": [
            {"claim": f.claim, "measured": f.measured, "status": f.status, "repeats": f.count}
            for f in found
        ],
        "sweeps": {name: [each.summary() for each in sweep] for name, sweep in sweeps.items()},
    }
    emit(args, result, "\n".join(f"{f.claim}: {f.status} ({f.count}); {f.measured}" for f in found))
