"""`saved logpool`: score a grouping, run a whole study, or read a stored one."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saved_engine.commands.parsing import Commands, add_options, command, emit, given
from saved_engine.errors import InputError
from saved_engine.labs.logpool.settings import CONVENTIONS, PRESETS, LogpoolSettings
from saved_engine.options import natural
from saved_engine.progress import console
from saved_engine.storage.store import Store

if TYPE_CHECKING:
    from saved_engine.labs.logpool.score import Scored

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

    parser = command(actions, "score", score, "Give each group's gap for one grouping.")
    _add_inputs(parser)
    parser.add_argument("--texts", type=Path, required=True, metavar="FILE")
    parser.add_argument("--labels", required=True, help=LABELS_HELP)
    parser.add_argument("--scrambles", type=natural, default=1, help="controls; default: 1")

    parser = command(actions, "run", run, "Atomic gaps, nulls, search, controls and transfer.")
    _add_inputs(parser)
    parser.add_argument(
        "--texts", type=Path, required=True, nargs="+", metavar="FILE", help="a corpus per file"
    )
    parser.add_argument("--labels", help=f"study this grouping and skip the search: {LABELS_HELP}")
    parser.add_argument("--preset", choices=PRESETS, default="full", help=PRESET_HELP)
    add_options(parser, LogpoolSettings)

    parser = command(actions, "show", show, "Print a stored study.", computes=False)
    parser.add_argument("study", help="an id, example:distilgpt2 or example:pythia-70m")
    command(actions, "list", list_studies, "List the stored studies.", computes=False)


def _add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a hub name or a folder")
    parser.add_argument("--convention", choices=CONVENTIONS, default="unit", help="default: unit")
    parser.add_argument(
        "--per", choices=("line", "paragraph"), default="line", help="what one text is"
    )
    parser.add_argument("--max-tokens", type=natural, help="keep only the start of each text")


def score(args: argparse.Namespace) -> None:
    from saved_engine.labs.logpool.texts import read_corpus

    corpus = read_corpus(args.texts, args.per)  # before the slow import, to fail at once

    from saved_engine.labs.logpool.score import score_grouping

    with console() as progress:
        trained, *controls = score_grouping(
            args.model,
            corpus,
            args.labels,
            progress=progress,
            convention=args.convention,
            max_tokens=args.max_tokens,
            scrambles=args.scrambles,
            seed=args.seed,
            device=args.device,
        )
    result = _scored_json(trained) | {
        "convention": args.convention,
        "scrambled": [_scored_json(control) for control in controls],
    }
    blocks = [_scored_text("Trained", trained)]
    blocks += [_scored_text(f"Scrambled {n}", each) for n, each in enumerate(controls, start=1)]
    emit(args, result, "\n\n".join(filter(None, [*blocks, trained.estimate.warning])))


def _scored_json(scored: "Scored") -> dict[str, Any]:
    from saved_engine.labs.logpool.report import estimate_json

    return estimate_json(scored.estimate) | {
        "sizes": scored.sizes,
        "mass_shares": scored.mass_shares.tolist(),
        "positions": scored.positions,
        "exactness": dict(zip(("residual", "logits"), scored.errors.tolist(), strict=True)),
    }


def _scored_text(subject: str, scored: "Scored") -> str:
    from saved_engine.labs.logpool.report import with_interval

    found = scored.estimate
    lines = [f"{subject}: {found.verdict}, score {with_interval(found.score, found.interval)} nats"]
    lines += [
        f"  group {group}: gap {with_interval(gap, found.gap_intervals[group])}, "
        f"size {scored.sizes[group]}, {scored.mass_shares[group]:.0%} of the mass"
        for group, gap in enumerate(found.gaps)
    ]
    return "\n".join(lines)


def run(args: argparse.Namespace) -> None:
    from saved_engine.labs.logpool import cost, report
    from saved_engine.labs.logpool.texts import read_corpus

    if args.labels is not None and args.groups is not None:
        raise InputError("--labels already fixes the number of groups; leave out --groups.")
    settings = replace(PRESETS[args.preset], grouping=args.labels, **given(args, LogpoolSettings))
    corpora = [read_corpus(path, args.per) for path in args.texts]

    from saved_engine.labs.logpool.runner import plan_study, run_study

    plan = plan_study(args.model, corpora, settings, args.device)
    duration = cost.in_words(plan.estimate_seconds())
    print(f"Roughly {duration} on {plan.device}, unless already stored.", file=sys.stderr)
    with console() as progress:
        study = run_study(Store(), plan, progress)
    emit(args, report.study_json(study), report.study_text(study))


def show(args: argparse.Namespace) -> None:
    from saved_engine.labs.logpool import report
    from saved_engine.labs.logpool.stored import open_study

    study = open_study(Store(), args.study)
    emit(args, report.study_json(study), report.study_text(study))


def list_studies(args: argparse.Namespace) -> None:
    from saved_engine.labs.logpool.stored import catalogue

    studies = catalogue(Store())
    emit(args, studies, "\n".join(f"{name}  {about}" for name, about in studies.items()))
