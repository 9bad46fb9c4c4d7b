"""Time to equal quality: the engine, a plain PyTorch version, and NeuroSurgeon.

Each rival learns for --steps steps at its best learning rate. The engine then runs ever longer
until its held-out boundary disagreement is as low, and the ratio of the two times is reported.
"""

import argparse
import importlib.util
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import saved_engine
from benchmarks.measures import peak_memory, step_rate, timed
from benchmarks.rivals import BATCH, Original, Rivals, Scorer
from saved_engine import Store
from saved_engine.data import read_data
from saved_engine.masks.lbmask import Recipe, cold_start
from saved_engine.models.loading import load_model
from saved_engine.pipeline.execute import start_of
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.methods import find_masks
from saved_engine.pipeline.scoring import scores_of
from saved_engine.progress import silent
from saved_engine.runs.plan import WARM_STEPS, Plan
from saved_engine.runs.stored_run import StoredRun

EXAMPLES = {
    "text": ("wordnet-bert", "wordnet"),
    "resnet": ("fashion-resnet", "fashion"),
    "deit": ("fashion-deit", "fashion"),
}
RATES = {"plain": (0.03, 0.08), "peer": (0.03, 0.1)}
LADDER = (10, 20, 30, 45, 70, 100, 150, 220, 330, 500)
WARM_ETA = 0.6


class Race:
    """A result is a held-out boundary disagreement and its seconds, each the mean over seeds."""

    def __init__(self, root: StoredRun, device: str | None, seeds: int) -> None:
        self.root, self.study = root, LoadedSubject.open(root.store, root.plan.subject, device)
        self.pool, self.seeds = self.study.pool(root.plan, silent), range(seeds)
        self.engine = cache(self._engine)

    def disagreement(self, scorer: Scorer, part: np.ndarray) -> float:
        rows = self.study.low_margin(part, self.root.plan.kappa)
        scores = self.study.inputs.map(lambda batch, _: scorer(batch), rows)
        return float((scores.argmax(1) != self.study.logits()[rows].argmax(1)).mean())

    def result(self, learn: Callable[[int], Scorer]) -> tuple[float, float]:
        trials = (timed(partial(learn, seed)) for seed in self.seeds)
        held_out = self.study.split.held_out
        reached, seconds = np.mean([(self.disagreement(s, held_out), t) for s, t in trials], 0)
        return float(reached), float(seconds)

    def _engine(self, warm: bool, eta: float, steps: int) -> tuple[float, float]:
        """The first ranking, the head refit and the cutting are counted."""
        root, contract = self.root.plan, self.root.contract.changed(eta=eta)
        plan = root.warm(contract) if warm else Plan.cold(root.subject, root.settings, contract)
        start = start_of(self.root.store, plan)

        def learn(seed: int) -> Scorer:
            own = replace(plan, settings=replace(plan.settings, steps=steps, seed=seed))
            found = find_masks(self.pool, own, start, silent).decomposition
            return partial(scores_of, found.components(self.pool.network))

        return self.result(learn)

    def against(self, warm: bool, eta: float, target: float, seconds: float) -> dict[str, Any]:
        """The engine's time is interpolated between the lengths on either side of the target."""
        rungs = []
        for steps in LADDER:
            rungs.append((*self.engine(warm, eta, steps), steps))
            if rungs[-1][0] <= target:
                break
        reached, times, lengths = np.array(rungs[:-3:-1]).T
        ends = {"engine_seconds": times, "engine_steps": lengths}
        equal = {name: float(np.interp(target, reached, pair)) for name, pair in ends.items()}
        speedup = seconds / equal["engine_seconds"] if reached[0] <= target else None
        return {"rival_disagreement": target, "rival_seconds": seconds, **equal, "speedup": speedup}

    def rival(
        self, learn: Callable[[int, float, int], Scorer], rates: tuple[float, ...], steps: int
    ) -> dict[str, Any]:
        short, validation = max(1, steps // 3), self.study.split.validation
        rate = min(rates, key=lambda rate: self.disagreement(learn(short, rate, 0), validation))
        theirs = self.result(partial(learn, steps, rate))
        return self.against(False, self.root.plan.eta, *theirs) | {"rate": rate}

    def warm(self) -> dict[str, Any]:
        return self.against(True, WARM_ETA, *self.engine(False, WARM_ETA, WARM_STEPS))


def measure(model: Any, source: str, args: argparse.Namespace) -> dict[str, Any]:
    data = read_data(source)
    reference = (
        load_model(model, data, Store())
        if model
        else saved_engine.train("bert-tiny", data, device=args.device)
    )
    with tempfile.TemporaryDirectory() as home:
        empty = Store(home, with_shipped=False)
        with peak_memory() as peak:
            root, seconds = timed(
                lambda: saved_engine.decompose(reference, data, store=empty, device=args.device)
            )
        whole = {"seconds": seconds, "stages": root.record.seconds, "peak_gb": peak[0]}
        race = Race(root, args.device, args.seeds)
        start = cold_start(race.pool, BATCH, Recipe(), np.random.default_rng(0))
        rivals = Rivals(
            Original(race.study.model), race.pool, start, 1 - root.plan.eta, root.plan.gamma
        )
        races = {"plain": race.rival(rivals.plain, RATES["plain"], args.steps), "warm": race.warm()}
        if importlib.util.find_spec("NeuroSurgeon"):
            races["peer"] = race.rival(rivals.peer, RATES["peer"], args.steps)
        else:
            print('The peer is left out. Install it: pip install ".[benchmark]"', file=sys.stderr)
        about = {
            "classes": len(root.classes),
            "device": root.record.device,
            "disagreement": root.verdict().disagreement,
        }
        return about | whole | step_rate(race.pool) | {"races": races}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a table of texts, in place of the examples")
    parser.add_argument("--model", help="with --data; default: train bert-tiny on it")
    parser.add_argument("--only", choices=EXAMPLES, help="one of the examples")
    parser.add_argument("--steps", type=int, default=60, help="that each rival gets")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    cases = {
        name: (f"example:{m}", f"example:{d}")
        for name, (m, d) in EXAMPLES.items()
        if args.only in (None, name)
    }
    if args.data:
        cases = {Path(args.data).name: (args.model, args.data)}
    results = {name: measure(model, data, args) for name, (model, data) in cases.items()}
    first = next(iter(results.values()))["races"]
    speedup = {name: first.get(name, {}).get("speedup") for name in ("plain", "peer", "warm")}
    if args.json:
        print(
            json.dumps(
                {"speedup": speedup, "threads": torch.get_num_threads(), "cases": results}, indent=2
            )
        )
        return
    races = {
        (case, rival): row
        for case, result in results.items()
        for rival, row in result.pop("races").items()
    }
    print(pd.DataFrame(races).T.round(3).to_string(), end="\n\n")
    print(pd.json_normalize(list(results.values())).set_axis(list(results)).round(3).T.to_string())


if __name__ == "__main__":
    main()
