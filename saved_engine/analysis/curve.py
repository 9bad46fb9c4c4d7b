"""The trade-off curve: every run on one model and data set, judged by one contract."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from saved_engine.analysis.caveats import density
from saved_engine.contract import Contract
from saved_engine.errors import DamagedError
from saved_engine.masks.overlap import chance_overlap, feasible_density
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.parts import Part
from saved_engine.runs.plan import ENGINE
from saved_engine.runs.run import StoredRun
from saved_engine.storage.records import Record, to_json

CURVE_SIZES, SMALLEST = 10, 0.05


class PointRecord(Record, frozen=True):
    """Refitted components of one size, on the validation slice's boundary inputs."""

    eta: float
    sparsity: float
    overlap: float
    disagreement: float
    low: float  # of a 95% interval
    high: float
    samples: int


POINT = Part("curve-point", PointRecord, "saved_engine.pipeline.search:curve_point")


def curve_keys(run: StoredRun) -> list[tuple[int, float, float, float]]:
    """Of the root's POINT parts for the run's κ and γ, from the largest size that γ allows."""
    contract = run.contract
    largest = min(0.9, feasible_density(contract.gamma, len(run.classes)))
    etas = np.unique(
        np.ceil(100 - 100 * np.linspace(largest, min(largest, SMALLEST), CURVE_SIZES)) / 100
    )
    return [(ENGINE, contract.kappa, contract.gamma, float(eta)) for eta in etas]


def refitted_curve(run: StoredRun) -> pd.DataFrame:
    """The points that are stored so far. None of them is a try on the held-out set."""
    found = filter(None, (run.root.find(POINT, *key) for key in curve_keys(run)))
    rows = [to_json(entry.record(PointRecord)) for entry in found]
    return pd.DataFrame(rows, columns=PointRecord.__struct_fields__)


def fill_curve(run: StoredRun, device: str | None, progress: Progress) -> pd.DataFrame:
    for number, key in enumerate(keys := curve_keys(run), 1):
        report = prefixed(progress, f"Size {number} of {len(keys)}")
        run.root.ensure(POINT, *key, device=device, progress=report)
    return refitted_curve(run)


def points(runs: Sequence[StoredRun], contract: Contract) -> pd.DataFrame:
    """A row per run that has the evidence to be judged, by rising sparsity."""
    rows = []
    for run in runs:
        if not run.under(contract).can_judge:
            continue
        try:
            verdict, plan = run.verdict(contract), run.plan
        except DamagedError:  # it says so when it is opened
            continue
        rows.append(
            {
                "run": run.id,
                "method": ", ".join([plan.method.title, *([plan.edit.title] if plan.edit else [])]),
                "weights": plan.weights,
                "seed": plan.settings.seed,
                "steps": plan.steps_taken,
                "gamma": plan.gamma,
                "eta": plan.eta,
                "sparsity": 1 - verdict.size,
                "disagreement": verdict.disagreement,
                "bound": verdict.bound,
                "overlap": verdict.overlap,
                "chance": chance_overlap(density(run)),
                "status": verdict.status,
                "excess": sum(max(0, -clause.slack) for clause in verdict.clauses.values()),
            }
        )
    return pd.DataFrame(rows).sort_values(["sparsity", "disagreement"], ignore_index=True)


def front(table: pd.DataFrame, contract: Contract) -> pd.DataFrame:
    """Among runs within the overlap limit, those that no sparser run beats on disagreement."""
    allowed = table[table["overlap"] <= contract.gamma]
    allowed = allowed.assign(level=allowed["sparsity"].round(2))
    ordered = allowed.sort_values(["level", "disagreement"], ascending=[False, True])
    best = ordered[ordered["disagreement"] <= ordered["disagreement"].cummin()]
    return best.drop_duplicates("level")[::-1]


def spread(table: pd.DataFrame) -> pd.DataFrame:
    """The range over seeds, for each setting that was run with more than one."""
    groups = table.groupby(["method", "weights", "gamma", "eta"]).agg(
        seeds=("seed", "nunique"),
        sparsity=("sparsity", "mean"),
        disagreement_low=("disagreement", "min"),
        disagreement_high=("disagreement", "max"),
        overlap_low=("overlap", "min"),
        overlap_high=("overlap", "max"),
    )
    return groups[groups["seeds"] > 1].reset_index()


def nearest_miss(table: pd.DataFrame) -> pd.Series:
    """The run that is least over its limits, summed over the three clauses."""
    return table.loc[table["excess"].idxmin()]


def better_masks(run: StoredRun, others: Sequence[StoredRun]) -> StoredRun | None:
    """Of the other runs of its line that were made for its γ and η, the best, if that is better."""
    rivals = [
        other.under(run.contract)
        for other in others
        if other.plan.root == (run.plan.root or run.id)
        and (other.plan.gamma, other.plan.eta) == (run.plan.gamma, run.plan.eta)
        and other.plan.weights == run.plan.weights
        and not other.plan.edit
    ]
    table = points([run, *rivals], run.contract)
    best = table.sort_values(["excess", "bound"]).iloc[0]
    is_better = best["bound"] < run.verdict().bound
    return next((one for one in rivals if one.id == best["run"] and is_better), None)
