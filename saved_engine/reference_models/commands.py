"""`saved train`."""

import argparse
from typing import Any

from saved_engine import api
from saved_engine.aware.options import AwareOptions
from saved_engine.commands import arguments
from saved_engine.commands.inspect import describe
from saved_engine.commands.parsing import Commands, add_options, call, command, emit, given
from saved_engine.contract import Contract
from saved_engine.data.options import DataOptions
from saved_engine.errors import InputError
from saved_engine.models.options import ModelOptions
from saved_engine.options import positive
from saved_engine.progress import console
from saved_engine.reference_models.api import train


def register(commands: Commands) -> None:
    parser = command(commands, "train", train_command, "Train a model to decompose.")
    parser.add_argument(
        "--arch", help="bert-tiny, bert-scratch, resnet, deit, cnn1d, mlp or a hub name"
    )
    arguments.add_out(parser, "DIR", required=True, help="a new folder for the model")
    parser.add_argument("--epochs", type=positive, help="default: until validation stops improving")
    parser.add_argument(
        "--width", type=float, default=1.0, help="times the usual, for a model from scratch"
    )
    arguments.add_data(parser)
    arguments.add_model(parser, required=False)
    group = parser.add_argument_group("decomposition-aware training, after --arch or from --model")
    group.add_argument("--aware", action="store_true", help="train the model to decompose")
    add_options(group, AwareOptions)
    add_options(group, Contract, "gamma", "eta")


def train_command(args: argparse.Namespace) -> None:
    if (of_aware := given(args, AwareOptions, Contract)) and not args.aware:
        raise InputError(f"--{next(iter(of_aware))} belongs to aware training. Add --aware.")
    of_aware = given(args, AwareOptions)
    aware = args.aware and AwareOptions(**of_aware)
    model = call(train, args, *of_aware, arch=args.arch, aware=aware)
    options: dict[str, Any] = given(args, DataOptions) | {"device": args.device}
    with console() as progress:
        # The new model has its own preprocessing, and names its classes as the data does.
        own = {name: value for name, value in options.items() if name != "labels"}
        report = api.inspect(args.data, model, progress=progress, **own)
        lines = [describe(report), "", f"The model is in {args.out}."]
        if args.model:
            options |= given(args, ModelOptions)
            earlier = api.inspect(args.data, args.model, progress=progress, **options)
            report["earlier_accuracy"] = earlier["accuracy"]
            lines.append(
                f"It is a new reference: {report['accuracy']:.1%} correct, where the model it "
                f"started from had {earlier['accuracy']:.1%}."
            )
    emit(args, report | {"out": args.out}, "\n".join(lines))
