"""The library's `compare`: two runs under one contract, and what sets them apart."""

from typing import Any

import numpy as np

from saved_engine.analysis.differences import Gain, same_inputs
from saved_engine.contract import Contract
from saved_engine.run import RunSource, opened
from saved_engine.runs.catalogue import distinct_names
from saved_engine.runs.run import StoredRun, building_parts

SAME_SIZE = 0.02  # sizes that differ by less are not worth a word


def compare(
    a: RunSource, b: RunSource, contract: Contract | None = None, **thresholds: Any
) -> dict[str, Any]:
    """Both are judged by `contract`, or else by the first run's.

    Each difference is A's disagreement less B's, with a 95% interval. It is paired if they were
    judged on the same inputs.
    """
    first = opened(a, contract, thresholds)
    second = opened(b, first.contract)
    return building_parts(lambda: comparison(first, second))


def comparison(a: StoredRun, b: StoredRun) -> dict[str, Any]:
    runs = [_figures(*pair) for pair in zip((a, b), distinct_names([a, b]), strict=True)]
    difference, is_paired = Gain.of(a.judged, b.judged), same_inputs(a.judged, b.judged)
    return {
        "contract": a.contract.thresholds(),
        "runs": runs,
        "paired": is_paired,
        "difference": difference.to_json(),
        "by_class": {name: _of_class(a, b, name) for name in a.classes if name in b.classes},
        "conclusion": _conclusion(runs, difference, is_paired, a.contract),
    }


def _figures(run: StoredRun, name: str) -> dict[str, Any]:
    verdict, flops = run.verdict(), run.record.counts.shares("flops")
    return {
        "run": run.id,
        "name": name,
        "method": run.plan.method.name,
        "weights": run.plan.weights,
        **{key: getattr(verdict, key) for key in ("status", "disagreement", "bound", "samples")},
        "overlap": verdict.overlap,
        "size": verdict.size,
        "flops": max(component.flops for component in run.record.counts.components),
        "flops_share": float(flops.max()),
    }


def _of_class(a: StoredRun, b: StoredRun, name: str) -> dict[str, Any]:
    """On the judged inputs that the reference gives to this class."""
    places = [(run, run.classes.index(name)) for run in (a, b)]
    both = [run.judged[run.judged.reference == at] for run, at in places]
    return {
        "samples": [len(own.rows) for own in both],
        "disagreement": [own.rate.value for own in both],
        "difference": Gain.of(*both).to_json(),
        "size": [float(run.sizes[at]) for run, at in places],
        "flops": [run.record.counts.components[at].flops for run, at in places],
    }


def _conclusion(runs: list[Any], difference: Gain, is_paired: bool, contract: Contract) -> str:
    a, b = runs
    if difference.clear:
        lines = [f"B disagrees less than A, by {difference}."]
    elif difference.high < 0:
        lines = [f"A disagrees less than B, by {difference.negated()}."]
    else:
        lines = [f"Neither clearly disagrees less: A's rate less B's is {difference}."]
    if not is_paired:
        lines.append("They were judged on different inputs, or against different references.")
    if not np.isclose(a["size"], b["size"], atol=SAME_SIZE):
        lines.append(f"They differ in size: {a['size']:.0%} for A, and {b['size']:.0%} for B.")
    if a["weights"] != b["weights"]:
        lines.append(f"A has {a['weights']} weights, and B {b['weights']} ones.")
    limits = f"ε = {contract.epsilon:g}, γ = {contract.gamma:g} and η = {contract.eta:g}"
    return " ".join([*lines, f"Both judged at {limits}, A: {a['status']}, B: {b['status']}."])
