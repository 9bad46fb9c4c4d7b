"""`saved study`: the paper's three questions, measured."""

import argparse
from dataclasses import asdict, fields
from pathlib import Path

from saved_engine.cli.arguments import positive
from saved_engine.cli.options import Commands, command, emit, listed, natural
from saved_engine.comparison.cases import CASES, SEEDS, Sources
from saved_engine.progress import console
from saved_engine.storage.store import Store

HELP = {
    "dbpedia": "DBPedia-14",
    "ag_news": "AG News",
    "cifar_train": "CIFAR-10 images to train the image models on",
    "cifar_test": "CIFAR-10 images to decompose them on",
    "resnet": "a ResNet that was trained on CIFAR-10's training images",
    "resnet_weights": "its weights",
}


def register(commands: Commands) -> None:
    summary = "Measure the paper's three questions. Run it again to carry on where it stopped."
    parser = command(commands, "study", study, summary)
    for name, meaning in HELP.items():
        default = getattr(Sources, name)
        meaning += f" ({default})" if default else ""
        parser.add_argument(f"--{name.replace('_', '-')}", default=default, help=meaning)
    parser.add_argument(
        "--only", type=listed(), default=list(CASES), metavar="A,B", help=f"of {', '.join(CASES)}"
    )
    parser.add_argument(
        "--seeds", type=positive, default=SEEDS, help=f"how many, from --seed on ({SEEDS})"
    )
    parser.add_argument("--steps", type=positive, help="of mask learning; default: by case")
    parser.add_argument("--points", type=natural, help="boundary inputs to make; default: by case")
    parser.add_argument("--max-rows", type=positive, metavar="N", help="default: by case")
    parser.add_argument("--out", metavar="FILE", help="default: where the Compare page looks")


def study(args: argparse.Namespace) -> None:
    from saved_engine.comparison.questions import QUESTIONS, sentences
    from saved_engine.comparison.record import own_study
    from saved_engine.comparison.study import run_study

    out = Path(args.out) if args.out else own_study(Store())
    with console() as progress:
        record = run_study(
            Sources(**{field.name: getattr(args, field.name) for field in fields(Sources)}),
            out,
            only=args.only,
            seeds=range(args.seed, args.seed + args.seeds),
            device=args.device,
            progress=progress,
            **{name: getattr(args, name) for name in ("steps", "points", "max_rows")},
        )
    lines = []
    for question in QUESTIONS:
        measured = [f"  Measured: {sentence}" for sentence in sentences(question, record)]
        lines += [question.title, f"  The paper: {question.paper}", *measured, ""]
    emit(args, asdict(record), "\n".join([*lines, f"The figures are in {out}."]))
