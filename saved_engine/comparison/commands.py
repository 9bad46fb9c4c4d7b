"""`saved compare`, for two runs, and `saved study`, for the paper's questions."""

import argparse

from saved_engine.analysis.capacity import SHIPPED_CAPACITY
from saved_engine.commands import arguments
from saved_engine.commands.parsing import Commands, add_options, command, emit, given
from saved_engine.comparison import api, capacity_answers, questions
from saved_engine.comparison.cases import StudyOptions, StudySources
from saved_engine.comparison.paper_study import SHIPPED_STUDY
from saved_engine.comparison.side_by_side import class_table, runs_table
from saved_engine.contract import Contract
from saved_engine.options import refuse_unused
from saved_engine.progress import console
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
    add_options(parser, StudyOptions)
    parser.add_argument(
        "--capacity", action="store_true", help="instead, ask on many models why vision is harder"
    )
    arguments.add_out(parser, "FILE", help="default: where the Compare page looks")


def compare(args: argparse.Namespace) -> None:
    result = api.compare(args.a, args.b, **given(args, Contract))
    names = [f"{letter}: {run['name']}" for letter, run in zip("AB", result["runs"], strict=True)]
    tables = [
        table.to_string() for table in (runs_table(result), class_table(result)) if len(table)
    ]
    emit(args, result, "\n\n".join(["\n".join(names), *tables, result["conclusion"]]))


def study(args: argparse.Namespace) -> None:
    """An earlier study at --out is added to."""
    kind, shipped = "study", SHIPPED_STUDY
    if args.capacity:
        kind, shipped = "capacity study", SHIPPED_CAPACITY
        unused = ("seeds", "dbpedia", "resnet")
        refuse_unused("with --capacity", **{name: vars(args)[name] for name in unused})
    if not args.resnet:
        refuse_unused("without --resnet", resnet_weights=args.resnet_weights)
    store, sources = Store(), given(args, StudySources).values()
    out = Output.at(args.out or store.home / shipped.name, kind, args.force, *sources).path
    if out.is_file() and kind_of(out) != kind:
        out.unlink()

    from saved_engine.comparison.run_cases import StudyRunner

    with console() as progress:
        runner = StudyRunner(StudyOptions(**given(args, StudyOptions)), out, store, progress)
        if args.capacity:
            answers = capacity_answers.sentences(models := runner.capacity())
            result = to_json(models) | {"answers": answers}
            lines = [capacity_answers.results_table(models).to_string(), "", *answers]
        else:
            record = runner.paper_questions()
            result, lines = to_json(record), []
            for question in questions.QUESTIONS:
                lines += [question.title, f"  The paper: {question.paper}"]
                lines += [f"  Measured: {one.sentence}" for one in question.answers(record)] + [""]
    emit(args, result, "\n".join([*lines, f"The figures are in {out}."]))
