"""`saved logpool`: score a grouping, run a whole study, or read a stored one."""

import argparse
from dataclasses import replace
from pathlib import Path

from saved_engine.commands.parsing import Commands, add_options, command, emit, given
from saved_engine.errors import InputError
from saved_engine.labs.logpool.report import study_json, study_text
from saved_engine.labs.logpool.settings import PRESETS, LogpoolSettings
from saved_engine.labs.logpool.study import catalogue, open_study
from saved_engine.labs.logpool.texts import UNITS, read_corpus
from saved_engine.options import natural
from saved_engine.progress import console
from saved_engine.storage.store import Store

LABELS_HELP = (
    "0,1,2 puts component i in group LABELS[i mod 3]; or name the groups' members, "
    "as in 'embed bias; *.H*; *.MLP'"
)
PRESET_HELP = (
    "full (the default), or quick: {draws} draws, a population of {population}, "
    "{generations} generations and {scrambles} control"
).format(**vars(PRESETS["quick"]))


def register(commands: Commands) -> None:
    about = "Log-pool lab: do a language model's components compose?"
    lab = commands.add_parser("logpool", help=about, description=about)
    actions = lab.add_subparsers(required=True, metavar="ACTION")
    score = command(actions, "score", _score, "Give each group's gap for one grouping.")
    run = command(actions, "run", _run, "Atomic gaps, nulls, search, controls and transfer.")
    for parser in (score, run):
        parser.add_argument("--model", required=True, help="a hub name or a folder")
        parser.add_argument("--per", choices=UNITS, default="line", help="what one text is")

    score.add_argument("--texts", type=Path, required=True, metavar="FILE")
    score.add_argument("--labels", required=True, help=LABELS_HELP)
    score.add_argument("--scrambles", type=natural, default=1, help="controls; default: 1")
    add_options(score, LogpoolSettings, "convention", "max_tokens")

    run.add_argument("--texts", type=Path, required=True, nargs="+", help="a corpus per file")
    run.add_argument("--labels", help=f"study this grouping and skip the search: {LABELS_HELP}")
    run.add_argument("--preset", choices=PRESETS, default="full", help=PRESET_HELP)
    add_options(run, LogpoolSettings)

    show = command(actions, "show", _show, "Print a stored study.", computes=False)
    show.add_argument("study", help="an id, example:distilgpt2 or example:pythia-70m")
    command(actions, "list", _list, "List the stored studies.", computes=False)


def _score(args: argparse.Namespace) -> None:
    corpus, options = read_corpus(args.texts, args.per), given(args, LogpoolSettings)
    scrambles = options.pop("scrambles")  # unlike a study, it may have none
    settings = LogpoolSettings(grouping=args.labels, **options)

    from saved_engine.labs.logpool.score import score_grouping

    with console() as progress:
        scored = score_grouping(args.model, corpus, settings, scrambles, args.device, progress)
    trained, *controls = scored
    more = {"convention": settings.convention, "scrambled": list(map(vars, controls))}
    blocks = [f"Trained: {trained.text()}"]
    blocks += [f"Scrambled {n}: {each.text()}" for n, each in enumerate(controls, start=1)]
    blocks += filter(None, [trained.warning])
    emit(args, vars(trained) | more, "\n\n".join(blocks))


def _run(args: argparse.Namespace) -> None:
    if args.labels is not None and args.groups is not None:
        raise InputError("--labels already fixes the number of groups; leave out --groups.")
    settings = replace(PRESETS[args.preset], grouping=args.labels, **given(args, LogpoolSettings))
    corpora = [read_corpus(path, args.per) for path in args.texts]

    from saved_engine.labs.logpool.runner import run_study

    with console() as progress:
        study = run_study(Store(), args.model, corpora, settings, args.device, progress)
    emit(args, study_json(study), study_text(study))


def _show(args: argparse.Namespace) -> None:
    study = open_study(Store(), args.study)
    emit(args, study_json(study), study_text(study))


def _list(args: argparse.Namespace) -> None:
    studies = catalogue(Store())
    emit(args, studies, "\n".join(f"{name}  {about}" for name, about in studies.items()))
