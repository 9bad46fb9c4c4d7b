"""Disagreement, time and memory with refitted weights, under the default contract.

    python -m benchmarks.compensation [--data FOLDER] [--method lbmask] [CASE ...]

Each case runs from scratch under three seeds, in a process and a store of its own. The cases beyond
the examples need FOLDER, with the files that they name: docs/findings.md says where those are from.
"""

import argparse
import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd

import saved_engine as saved
from benchmarks.measures import peak_memory, timed

IMAGENETTE = (
    "n01440764 n02102040 n02979186 n03000684 n03028079 n03394916 n03417042 n03425413 n03445777 "
    "n03888257"
)
EXAMPLES = ("wordnet-bert", "fashion-resnet", "fashion-deit", "fashion-resnet-narrow")
OTHERS = ("resnet20", "distilbert", "resnet18", "banking77")
TIGHTER_ETA = 0.63


def sources(case: str, folder: Path) -> dict[str, Any]:
    if case in EXAMPLES:
        return {"model": f"example:{case}", "data": f"example:{case.split('-')[0]}"}
    if case == "banking77":
        data: dict[str, Any] = {
            "data": folder / "banking77_train.csv",
            "held_out": folder / "banking77_test.csv",
        }
        if not (model := Path(tempfile.gettempdir(), "saved-banking77")).exists():
            saved.train("bert-tiny", epochs=7, out=model, **data)
        return {"model": model} | data
    others: dict[str, dict[str, Any]] = {
        "resnet20": {
            "model": f"{Path(__file__).with_name('resnet20.py')}:build",
            "weights": str(folder / "resnet20_cifar10.safetensors"),
            "data": folder / "cifar10_test.npz",
            "points": 128,
        },
        "distilbert": {
            "model": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
            "data": folder / "sst2.tsv",
            "labels": "in-order",
            "unseen": True,  # it has seen them; only agreement with it is measured here
            "budget": 300,
        },
        "resnet18": {
            "model": "timm/resnet18.a1_in1k",
            "data": folder / "imagenette_val.zip",
            "classes": IMAGENETTE.split(),
            "size": 160,
            "unseen": True,  # likewise
            "budget": 600,
        },
    }
    return others[case]


def measure(case: str, folder: Path, method: str, seed: int) -> dict[str, Any]:
    given: dict[str, Any] = {"method": method, "seed": seed, "verdict_only": True}
    given |= sources(case, folder)
    with tempfile.TemporaryDirectory() as home, peak_memory() as peak:
        run, seconds = timed(lambda: saved.decompose(store=saved.Store(home), **given))
        verdict = run.verdict()
        found = {"case": case, "disagreement": verdict.disagreement, "samples": verdict.samples}
        found |= {"passes": verdict.status == "pass", "seconds": seconds, "GB": peak[0]}
        if case in EXAMPLES:
            tighter, seconds = timed(lambda: saved.refine(run, eta=TIGHTER_ETA))
            found |= {f"at {TIGHTER_ETA}": tighter.verdict().disagreement, "slider": seconds}
        print(json.dumps(found | {"seed": seed, "stages": run.seconds}), flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(EXAMPLES + OTHERS))
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--method", default="obs")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [
            pool.submit(measure, case, args.data, args.method, seed).result()
            for case in args.cases or EXAMPLES + OTHERS * bool(args.data)
            for seed in range(args.seeds)
        ]
    print(pd.DataFrame(rows).groupby("case", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
