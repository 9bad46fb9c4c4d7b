"""Time to equal quality: the engine, a plain PyTorch version, and NeuroSurgeon.

Each rival learns for --steps steps at its best learning rate. The engine then runs ever longer
until its error is as low, and the ratio of the two times is reported, with a 90% interval over the
seeds. The error is the root mean square of the margin's, on the held-out boundary set: it ranks
masks as disagreement does, and is far less noisy.
"""

import argparse
import importlib.util
import json
import math
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import stats

from saved_engine.runs.evidence import Evidence

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import saved_engine
from benchmarks.measures import peak_memory, step_rate, timed
from benchmarks.rivals import BATCH, Original, Rivals, Scorer
from saved_engine import Store
from saved_engine.data import read_data
from saved_engine.masks.recipe import Recipe
from saved_engine.masks.starts import cold_start
from saved_engine.models.loading import load_model
from saved_engine.pipeline.finding import MaskSearch, find_masks
from saved_engine.pipeline.loaded_subject import LoadedSubject, start_of
from saved_engine.pipeline.scoring import scores_of
from saved_engine.progress import silent
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import StoredRun

EXAMPLES = {
    "text": ("wordnet-bert", "wordnet"),
    "resnet": ("fashion-resnet", "fashion"),
    "deit": ("fashion-deit", "fashion"),
}
RATES = {"plain": (0.03, 0.08), "peer": (0.03, 0.1)}
LADDER = (10, 20, 30, 45, 70, 100, 150, 220, 330, 500)
COLD_STEPS_RACED = 200
WARM_ETA = 0.6


class Race:
    """A result is an error, a held-out boundary disagreement and seconds."""

    def __init__(self, root: StoredRun, device: str | None, seeds: int) -> None:
        self.root, self.loaded = root, LoadedSubject.open(root.store, root.plan.subject, device)
        self.pool, self.seeds = self.loaded.pool(root.plan, silent), range(seeds)
        self.engine = cache(self._engine)

    def quality(self, scorer: Scorer, part: np.ndarray) -> tuple[float, float]:
        rows = self.loaded.low_margin(part, self.root.plan.kappa)
        scores = self.loaded.inputs.map(lambda batch, _: scorer(batch), rows)
        evidence = Evidence(rows, rows, self.loaded.logits()[rows], scores)
        return float(np.sqrt(np.mean(evidence.margin_errors**2))), float(evidence.differs.mean())

    def result(self, learn: Callable[[], Scorer]) -> tuple[float, float, float]:
        scorer, seconds = timed(learn)
        return *self.quality(scorer, self.loaded.split.held_out), seconds

    def _engine(self, warm: bool, eta: float, steps: int, seed: int) -> tuple[float, float, float]:
        """The first ranking, the head refit and the cutting are counted."""
        root, contract = self.root.plan, self.root.contract.changed(eta=eta)
        plan = (
            root.refined(contract, self.pool.classes)
            if warm
            else Plan.cold(root.subject, root.settings, contract)
        )
        start = start_of(self.root.store, plan)

        def learn() -> Scorer:
            found = find_masks(
                MaskSearch(self.pool, plan.changed(steps=steps, seed=seed), start, silent)
            )
            return partial(scores_of, found.decomposition.components(self.pool.network))

        return self.result(learn)

    def seconds_to(self, target: float, warm: bool, eta: float, seed: int) -> float:
        """Interpolated between the lengths on either side of the target; NaN if it is not met."""
        rungs = []
        for steps in LADDER:
            rungs.append(self.engine(warm, eta, steps, seed))
            if rungs[-1][0] <= target:
                errors, _, seconds = np.array(rungs[:-3:-1]).T
                return float(np.exp(np.interp(target, errors, np.log(seconds))))
        return math.nan

    def against(
        self, warm: bool, eta: float, theirs: list[tuple[float, float, float]]
    ) -> dict[str, Any]:
        errors, disagreements, seconds = np.array(theirs).T
        ours = np.array([self.seconds_to(errors[seed], warm, eta, seed) for seed in self.seeds])
        ratios = np.log(seconds / ours)
        ends = np.exp(stats.ttest_1samp(ratios, 0).confidence_interval(0.9))
        figures = {
            "rival_disagreement": disagreements.mean(),
            "rival_seconds": seconds.mean(),
            "engine_seconds": ours.mean(),
            "speedup": np.exp(ratios.mean()),
            "speedup_low": ends[0],
            "speedup_high": ends[1],
        }
        return {name: None if np.isnan(value) else float(value) for name, value in figures.items()}

    def rival(
        self, learn: Callable[[int, float, int], Scorer], rates: tuple[float, ...], steps: int
    ) -> dict[str, Any]:
        short, validation = max(1, steps // 3), self.loaded.split.validation
        rate = min(rates, key=lambda rate: self.quality(learn(short, rate, 0), validation))
        theirs = [self.result(partial(learn, steps, rate, seed)) for seed in self.seeds]
        return self.against(False, self.root.plan.eta, theirs) | {"rate": rate}

    def warm(self) -> dict[str, Any]:
        cold = [self.engine(False, WARM_ETA, COLD_STEPS_RACED, seed) for seed in self.seeds]
        return self.against(True, WARM_ETA, cold)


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
                lambda: saved_engine.decompose(
                    reference, data, store=empty, device=args.device
                ).complete(device=args.device)
            )
        whole = {"seconds": seconds, "stages": root.seconds, "peak_gb": peak[0]}
        race = Race(root.stored, args.device, args.seeds)
        start = cold_start(race.pool, BATCH, Recipe(), np.random.default_rng(0))
        rivals = Rivals(
            Original(race.loaded.model), race.pool, start, 1 - root.plan.eta, root.plan.gamma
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
