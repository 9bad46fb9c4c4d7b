"""`saved compare`, for two runs, and `saved study`, for the paper's questions."""

import argparse
from dataclasses import asdict
from pathlib import Path

from saved_engine.analysis.capacity import FILE
from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, add_options, command, emit, given
from saved_engine.comparison import api
from saved_engine.comparison.cases import CASES, SEEDS, StudySources
from saved_engine.contract import Contract
from saved_engine.options import comma_separated, natural, positive
from saved_engine.progress import console
from saved_engine.runs.plan import Settings
from saved_engine.storage.outputs import Output, kind_of
from saved_engine.storage.records import to_json
from saved_engine.storage.store import Store


def register(commands: Commands) -> None:
    summary = "Judge two runs by one contract, and say which disagrees less."
    parser = command(commands, "compare", compare, summary, computes=False)
    for name in "ab":
        parser.add_argument(name, metavar=name.upper(), help="a run")
    arguments.add_thresholds(parser)

    summary = "Measure the paper's three questions. Run it again to carry on where it stopped."
    parser = command(commands, "study", study, summary)
    add_options(parser, StudySources)
    parser.add_argument(
        "--capacity", action="store_true", help="instead, ask on many models why vision is harder"
    )
    parser.add_argument(
        "--only",
        type=comma_separated(),
        metavar="A,B",
        help=f"of {', '.join(CASES)}; or of the cases of --capacity",
    )
    parser.add_argument(
        "--seeds", type=positive, default=SEEDS, help=f"how many, from --seed on ({SEEDS})"
    )
    parser.add_argument("--steps", type=positive, help="of mask learning; default: by case")
    parser.add_argument("--points", type=natural, help="boundary inputs to make; default: by case")
    parser.add_argument("--max-rows", type=positive, metavar="N", help="default: by case")
    arguments.add_out(parser, "FILE", help="default: where the Compare page looks")


def compare(args: argparse.Namespace) -> None:
    from saved_engine.comparison.side_by_side import class_table, runs_table

    result = api.compare(args.a, args.b, **given(args, Contract))
    names = [f"{letter}: {run['name']}" for letter, run in zip("AB", result["runs"], strict=True)]
    tables = [
        table.to_string() for table in (runs_table(result), class_table(result)) if len(table)
    ]
    emit(args, result, "\n\n".join(["\n".join(names), *tables, result["conclusion"]]))


def study(args: argparse.Namespace) -> None:
    (capacity if args.capacity else paper_questions)(args)


def _output(args: argparse.Namespace, kind: str, default: Path) -> Path:
    """An earlier study there is added to."""
    sources = given(args, StudySources).values()
    path = Output.at(args.out or default, kind, args.force, *sources).path
    if path.is_file() and kind_of(path) != kind:
        path.unlink()
    return path


def capacity(args: argparse.Namespace) -> None:
    from saved_engine.comparison.capacity_answers import results_table, sentences
    from saved_engine.comparison.capacity_study import POINTS, STEPS, run_capacity_study

    out = _output(args, "capacity study", Store().home / FILE)
    points = POINTS if args.points is None else args.points
    with console() as progress:
        record = run_capacity_study(
            StudySources(**given(args, StudySources)),
            out,
            only=args.only,
            settings=Settings(seed=args.seed, steps=args.steps or STEPS, points=points),
            max_rows=args.max_rows,
            device=args.device,
            progress=progress,
        )
    lines = [
        results_table(record).to_string(),
        "",
        *sentences(record),
        f"The figures are in {out}.",
    ]
    emit(args, to_json(record) | {"answers": sentences(record)}, "\n".join(lines))


def paper_questions(args: argparse.Namespace) -> None:
    from saved_engine.comparison.paper_study import own_study
    from saved_engine.comparison.questions import QUESTIONS, sentences
    from saved_engine.comparison.run_cases import run_study

    out = _output(args, "study", own_study(Store()))
    with console() as progress:
        record = run_study(
            StudySources(**given(args, StudySources)),
            out,
            only=args.only or list(CASES),
            seeds=range(args.seed, args.seed + args.seeds),
            device=args.device,
            progress=progress,
            steps=args.steps,
            points=args.points,
            max_rows=args.max_rows,
        )
    lines = []
    for question in QUESTIONS:
        measured = [f"  Measured: {sentence}" for sentence in sentences(question, record)]
        lines += [question.title, f"  The paper: {question.paper}", *measured, ""]
    emit(args, asdict(record), "\n".join([*lines, f"The figures are in {out}."]))
