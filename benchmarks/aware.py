"""Decomposition-aware training, before and after: the tables of docs/findings.md.

    python -m benchmarks.aware resnet co-activation deit
    python -m benchmarks.aware resnet20 --weights FILE [--cifar-train D --cifar-test D]

Each new model is decomposed from a cold start, with the settings of the run before it.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

import saved_engine
from saved_engine import api
from saved_engine.aware.options import AwareOptions
from saved_engine.aware.retraining import retrained
from saved_engine.comparison import side_by_side
from saved_engine.comparison.cases import StudySources
from saved_engine.progress import Progress, console
from saved_engine.run import opened
from saved_engine.runs.run import StoredRun

EXAMPLES = {
    "co-activation": ("example:fashion-resnet", AwareOptions("co-activation", alpha=1.0)),
    "deit": ("example:fashion-deit", AwareOptions()),
}
RESNET20 = f"{Path(__file__).with_name('resnet20.py')}:build"
RESNET20_TRAINING = AwareOptions(steps=2_500, alpha=1.0)
RESNET20_MASKS = {"steps": 300, "points": 64}  # few, so that a CPU is enough


def pair(name: str, args: argparse.Namespace, progress: Progress) -> list[StoredRun]:
    if name == "resnet":
        return [opened("example:fashion-resnet"), opened("example:fashion-resnet-aware")]
    if name in EXAMPLES:
        before = opened(EXAMPLES[name][0])
        return [before, retrained(before, EXAMPLES[name][1], progress=progress)]
    # The weights saw every training image, so masks are learned and judged on test images.
    given: dict[str, Any] = {"weights": args.weights, "progress": progress}
    aware = saved_engine.train(
        None,
        args.cifar_train,
        held_out=args.cifar_test,
        model=RESNET20,
        aware=RESNET20_TRAINING,
        **given,
    )
    given |= RESNET20_MASKS
    return [api.decompose(model, args.cifar_test, **given).stored for model in (RESNET20, aware)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=["resnet", *EXAMPLES, "resnet20"])
    parser.add_argument("--weights", help="of the ResNet-20")
    parser.add_argument("--cifar-train", default=StudySources.cifar_train)
    parser.add_argument("--cifar-test", default=StudySources.cifar_test)
    args = parser.parse_args()
    if "resnet20" in args.names and not args.weights:
        parser.error("the ResNet-20 needs --weights")
    tables = {}
    with console() as progress:
        for name in args.names:
            runs = pair(name, args, progress)
            series = side_by_side.series_of(runs, ["before", "after"], runs[0].contract)
            tables[name] = side_by_side.figures_table(series)
    print(pd.concat(tables, axis=1).to_string())


if __name__ == "__main__":
    main()
