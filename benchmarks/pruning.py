"""`--method obs` against Torch-Pruning's Taylor and Hessian importances, once for each class.

    OMP_NUM_THREADS=1 python -m benchmarks.pruning [EXAMPLE ...]

All read the same inputs, keep the same size and get the same head refit. The rivals have no limit
on overlap, and rank within layers or across them, whichever is better on the validation slice.
A ratio is the rival's figure over ours, with a 90% interval over the seeds. Time runs from nothing
to components with their heads.
"""

import argparse
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import torch
import torch_pruning as tp
from scipy import stats
from torch import Tensor, nn

from benchmarks.measures import timed
from benchmarks.rivals import BATCH, Original
from saved_engine.contract import boundary_set, margins
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.selection import best_units
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Batch
from saved_engine.pipeline.finding import MaskSearch, find_masks
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import silent
from saved_engine.run import opened
from saved_engine.runs.plan import Plan
from saved_engine.storage.store import Store

EXAMPLES = ("wordnet-bert", "fashion-resnet", "fashion-deit")


class Classifier(nn.Module):
    def __init__(self, loaded: LoadedSubject) -> None:
        super().__init__()
        self.original, tensors = Original(loaded.model), loaded.model.network.tensors
        self.head = nn.Linear(*tensors[HEAD_WEIGHT].shape[::-1])
        self.head.load_state_dict({"weight": tensors[HEAD_WEIGHT], "bias": tensors[HEAD_BIAS]})
        if hasattr(self.original.body, "set_attn_implementation"):
            self.original.body.set_attn_implementation("eager")  # which Torch-Pruning can trace
        self.requires_grad_()

    def forward(self, points: Tensor, present: Tensor | None) -> Tensor:
        return self.head(self.original(Batch(points, present)))


def importances(model: Classifier, search: MaskSearch, hessian: bool) -> list[np.ndarray]:
    """For each group of units, [class, unit]. The loss is cross-entropy, as in its examples."""
    pool, rng, found = search.pool, search.rng(), []
    example = pool.inputs.batch(pool.sources[:2])
    graph = tp.DependencyGraph().build_dependency(model, (example.points, example.present))
    groups = []
    for name in model.original.layers:
        layer = model.original.get_submodule(name)
        cut = graph.get_pruner_of_module(layer).prune_out_channels
        groups.append(
            graph.get_pruning_group(layer, cut, list(range(len(layer.get_parameter("weight")))))
        )
    count = search.plan.settings.calibration_inputs(pool.classes) // pool.classes
    for index in range(pool.classes):
        measure = (tp.importance.HessianImportance if hessian else tp.importance.TaylorImportance)()
        entries = pool.entries_for(index, count, rng.exponential(size=len(pool.chances)))
        entries = entries[np.argsort(pool.lengths[entries])]
        model.zero_grad()
        if hessian:
            measure.zero_grad()
        for part in np.array_split(entries, count if hessian else count // BATCH):
            batch = pool.batch(pool.inputs.batch(pool.sources[part]), part)
            logits = model(batch.points, batch.present)
            nn.functional.cross_entropy(logits, logits.argmax(1)).backward()
            if hessian:
                measure.accumulate_grad(model)
                model.zero_grad(set_to_none=False)
        found.append([measure(group).numpy() for group in groups])
    return [np.stack(own) for own in zip(*found, strict=True)]


def rival(loaded: LoadedSubject, plan: Plan, hessian: bool) -> tuple[Decomposition, float]:
    search = loaded.search(plan.changed(method="magnitude"), silent)
    scores, seconds = timed(partial(importances, Classifier(loaded), search, hessian))
    within_layers = [stats.rankdata(one, "ordinal", axis=1) / one.shape[1] for one in scores]

    def components(ranking: list[np.ndarray]) -> Decomposition:
        masks = best_units(np.hstack(ranking), search.pool.network.layout, search.size)
        return search.finished(search.result(masks).decomposition)

    both = (timed(partial(components, ranking)) for ranking in (scores, within_layers))
    found, more = min(both, key=lambda one: loaded.validation(plan.kappa).gap_error(one[0]))
    return found, seconds + more


def race(example: str, seed: int, store: Store) -> list[dict[str, object]]:
    root = opened(f"example:{example}", store=store)
    plan = root.plan.derived(seed=seed, method="obs")
    loaded = LoadedSubject.open(store, plan.subject, "cpu")
    search, held_out = loaded.search(plan, silent), loaded.split.held_out
    rows = held_out[boundary_set(margins(loaded.logits()[held_out]), plan.kappa)[0]]
    made = {"obs": timed(lambda: find_masks(search).decomposition)}
    made |= {name: rival(loaded, plan, name == "Hessian") for name in ("Taylor", "Hessian")}
    return [
        {"example": example, "method": name, "seconds": seconds}
        | {"disagreement": loaded.scored(found.components(loaded.model.network), rows).rate.value}
        for name, (found, seconds) in made.items()
    ]


def summary(own: pd.DataFrame, ours: pd.DataFrame) -> dict[str, str]:
    found = {}
    for figure in ("disagreement", "seconds"):
        logs = np.log(own[figure].to_numpy() / ours[figure].to_numpy())
        low, high = np.exp(stats.ttest_1samp(logs, 0).confidence_interval(0.9))
        found[figure] = f"{own[figure].mean():.3g}"
        found[f"{figure} ratio"] = f"{np.exp(logs.mean()):.2f} ({low:.2f} to {high:.2f})"
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", default=EXAMPLES, metavar="EXAMPLE")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    torch.optim.Adam([torch.zeros(1)])  # so that nobody pays for torch's late imports
    for example in args.examples:
        with tempfile.TemporaryDirectory() as home:
            rows = [row for seed in range(args.seeds) for row in race(example, seed, Store(home))]
        by_method = dict(list(pd.DataFrame(rows).groupby("method", sort=False)))
        table = {name: summary(own, by_method["obs"]) for name, own in by_method.items()}
        print(example, pd.DataFrame(table).T.to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
