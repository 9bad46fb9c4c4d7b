"""A refinement's time to its verdict, and its disagreement, beside another checkout's.

    git worktree add ../first f69ab3f
    OMP_NUM_THREADS=1 python benchmarks/slider.py --against ../first

With one thread the clock is processor time. Only seed 0, a slider's own, is timed: the first
release searches for boundary inputs again under any other seed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

EXAMPLES = ("wordnet-bert", "fashion-resnet", "fashion-deit")
AS_IN_THE_WORKER = {"MALLOC_TRIM_THRESHOLD_": "268435456", "MALLOC_MMAP_THRESHOLD_": "33554432"}


def refinements(eta: float, seeds: int) -> None:
    """Runs with either checkout's engine, and so uses only the public interface."""
    import torch

    import saved_engine as saved

    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    torch.optim.Adam([torch.zeros(1)])  # a waiting worker has paid for the imports
    for example in EXAMPLES:
        for seed in range(seeds):
            start = clock()
            verdict = saved.refine(f"example:{example}", eta=eta, seed=seed).verdict()
            result = {"seconds": clock() - start, "disagreement": verdict.disagreement}
            print(json.dumps({"example": example, "seed": seed} | result), flush=True)


def measured(checkout: Path, args: argparse.Namespace) -> pd.DataFrame:
    command = [sys.executable, __file__, f"--eta={args.eta}", f"--seeds={args.seeds}"]
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "SAVED_HOME": home}
        environment |= AS_IN_THE_WORKER
        lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    by_example = pd.DataFrame(map(json.loads, lines)).groupby("example")
    return by_example.agg(
        seconds=("seconds", "first"),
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
    args = parser.parse_args()
    if args.against is None:
        refinements(args.eta, args.seeds)
        return
    ours, theirs = (measured(path, args) for path in (Path(__file__).parents[1], args.against))
    table = pd.concat({"this": ours, "other": theirs}, axis=1)
    table["speedup", ""] = theirs["seconds"] / ours["seconds"]
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()
