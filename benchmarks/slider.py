"""A refinement's time to its verdict, and its disagreement, beside another checkout's.

    git worktree add ../other 7121d91
    python benchmarks/slider.py --against ../other [--method obs]

With OMP_NUM_THREADS=1 the clock is processor time. `--method` is this checkout's alone. Each timed
move follows an untimed one, which loads the model and, for refitted weights, calibrates it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

EXAMPLES = ("wordnet-bert", "fashion-resnet", "fashion-deit")
AS_THE_WORKER = {"MALLOC_TRIM_THRESHOLD_": str(256 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}


def refinements(eta: float, seeds: int, **method: Any) -> None:
    """Runs with either checkout's engine, and so uses only the public interface."""
    import torch

    import saved_engine as saved

    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    torch.optim.Adam([torch.zeros(1)])  # a waiting worker has paid for the imports
    for example in EXAMPLES:
        for seed in range(seeds):
            move = partial(saved.refine, f"example:{example}", seed=seed, **method)
            move(eta=eta + 0.01)
            start = clock()
            verdict = move(eta=eta).verdict()
            result = {"seconds": clock() - start, "disagreement": verdict.disagreement}
            print(json.dumps({"example": example, "seed": seed} | result), flush=True)


def measured(checkout: Path, args: argparse.Namespace, *flags: str) -> pd.DataFrame:
    command = [sys.executable, __file__, f"--eta={args.eta}", f"--seeds={args.seeds}", *flags]
    with tempfile.TemporaryDirectory() as home:
        environment = (
            os.environ | AS_THE_WORKER | {"PYTHONPATH": str(checkout.resolve()), "SAVED_HOME": home}
        )
        lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    by_example = pd.DataFrame(map(json.loads, lines)).groupby("example")
    return by_example.agg(
        seconds=("seconds", "median"),
        disagreement=("disagreement", "mean"),
        spread=("disagreement", "std"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--eta", type=float, default=0.63)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method")
    args = parser.parse_args()
    method = {"method": args.method} if args.method else {}
    if args.against is None:
        refinements(args.eta, args.seeds, **method)
        return
    ours = measured(
        Path(__file__).parents[1], args, *(f"--method={one}" for one in method.values())
    )
    theirs = measured(args.against, args)
    table = pd.concat({"this": ours, "other": theirs}, axis=1)
    table["speedup", ""] = theirs["seconds"] / ours["seconds"]
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()
