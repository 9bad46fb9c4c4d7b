"""Any runs side by side: as tables with a column to a run, and in words."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from saved_engine.aware.lineage import aware_origin
from saved_engine.aware.options import PENALTIES
from saved_engine.comparison.results import RunFigures, Series
from saved_engine.contract import Contract
from saved_engine.runs.run import StoredRun


def series_of(runs: Sequence[StoredRun], names: Sequence[str], contract: Contract) -> list[Series]:
    """All under one contract, whatever each was made for."""
    pairs = zip(names, runs, strict=True)
    return [Series(name, [RunFigures.of(run.under(contract))]) for name, run in pairs]


def figures_table(series: Sequence[Series]) -> pd.DataFrame:
    return pd.DataFrame({one.name: _figures(one.results[0]) for one in series})


def runs_table(compared: dict[str, Any]) -> pd.DataFrame:
    """Of what `compare` returns."""
    rows = {
        "Verdict": "{status}",
        "Disagreement": "{disagreement:.1%} of {samples:,}",
        "Its upper bound": "{bound:.1%}",
        "Worst overlap": "{overlap:.2f}",
        "Largest size": "{size:.1%}",
        "Most FLOPs": "{flops:,} ({flops_share:.0%})",
        "Weights": "{weights}",
    }
    cells = [[form.format(**run) for run in compared["runs"]] for form in rows.values()]
    return pd.DataFrame(cells, list(rows), ["A", "B"])


def class_table(compared: dict[str, Any]) -> pd.DataFrame:
    """Of what `compare` returns: each class's disagreement and size."""
    rows = {
        name: {
            "A": "{disagreement[0]:.1%} of {samples[0]:,}".format(**own),
            "B": "{disagreement[1]:.1%} of {samples[1]:,}".format(**own),
            "A less B": "{value:+.1%} ({low:+.1%} to {high:+.1%})".format(**own["difference"]),
            "Sizes": "{size[0]:.0%}, {size[1]:.0%}".format(**own),
        }
        for name, own in compared["by_class"].items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def differing_settings(runs: Sequence[StoredRun], names: Sequence[str]) -> pd.DataFrame:
    """The settings on which the runs do not all agree."""
    table = pd.DataFrame(dict(zip(names, map(_settings, runs), strict=True))).astype(str)
    return table[table.nunique(axis=1) > 1]


def stage_names(line: Sequence[StoredRun]) -> list[str]:
    """For the runs of `before_and_after`."""
    origins = [aware_origin(run) or {} for run in line[1:]]
    names = [f"After: {PENALTIES[one['penalty']].lower()}" for one in origins]
    if len(set(names)) < len(names):
        details = zip(names, origins, line[1:], strict=True)
        names = [f"{name}, {one['steps']:,} steps ({run.id[:6]})" for name, one, run in details]
    return ["Before", *(names if len(names) > 1 else ["After"])]


def change(before: Series, after: Series, contract: Contract) -> str:
    """What aware training gained and what it cost, in words."""
    old, new = before.results[0], after.results[0]
    text = (
        f"Disagreement went from {old.disagreement:.1%} to {new.disagreement:.1%} (verdict: "
        f"{old.status}, now {new.status}), and the reference's "
        f"accuracy from {old.reference_accuracy:.1%} to {new.reference_accuracy:.1%}. "
    )
    if new.random_masks <= contract.epsilon:
        return text + "Random masks are within the limit too, so the masks matter little."
    return text + f"Random masks still disagree on {new.random_masks:.1%}."


def _figures(result: RunFigures) -> dict[str, str]:
    failed = [name for name, status in result.clauses.items() if status == "fail"]

    def share(value: float | None) -> str:
        return "no labels" if value is None else f"{value:.1%}"

    return {
        "Verdict": result.status.upper() + (f" on {', '.join(failed)}" if failed else ""),
        "Warnings": str(len(result.warnings) or "none"),
        "Disagreement": share(result.disagreement),
        "Its upper bound": share(result.bound),
        "Boundary samples": f"{result.samples:,}",
        "Worst overlap": f"{result.overlap:.2f}",
        "Largest size": share(result.size),
        "Accuracy of the reference": share(result.reference_accuracy),
        "Accuracy of the components": share(result.decomposed_accuracy),
        "Disagreement of random masks": share(result.random_masks),
        "Disagreement with no units": share(result.no_units),
    }


def _settings(run: StoredRun) -> dict[str, Any]:
    plan, settings, record = run.plan, run.plan.settings, run.record
    origin = aware_origin(run)
    return {
        "Model": f"{record.model_name} ({plan.subject.model[:6]})",
        "Decomposition-aware training": (
            "{penalty}, {steps:,} steps".format(**origin) if origin else "none"
        ),
        "Data": f"{record.data_name} ({plan.subject.data[:6]})",
        "Held-out inputs": f"{record.split['held_out']:,} ({record.held_out[:6]})",
        "Classes": len(run.classes),
        "Method": run.plan.method.title,
        "Weights": run.plan.weights,
        "Seed": settings.seed,
        "Steps": f"{settings.steps:,}",
        "Batch": record.batch or settings.batch,
        "Generated boundary inputs": f"{settings.points:,}",
        "Norm of the boundary search": settings.norm,
        "Share of the allowed size used": f"{settings.shrink:g}",
        "Boundary share learned for (κ)": f"{plan.kappa:g}",
        "Overlap learned for (γ)": f"{plan.gamma:g}",
        "Sparsity learned for (η)": f"{plan.eta:g}",
        "Started from": f"run {plan.parent[:6]}" if plan.parent else "nothing",
        "Edit": plan.edit.title if plan.edit else "none",
        "Engine": plan.engine,
        "Device": record.device,
        "torch": record.versions["torch"],
    }
