"""Which runs make up a sweep, and in what order."""

from collections.abc import Sequence
from typing import Any

from saved_engine.errors import InputError
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import StoredRun

DEFAULT_SIZES = (0.5, 0.4, 0.3, 0.2, 0.1)


def sweep_plans(
    run: StoredRun,
    sizes: Sequence[float],
    seeds: Sequence[int],
    methods: Sequence[str],
    compensate: bool = False,
) -> list[Plan]:
    """Parents come before their children.

    Each method and seed has a cold run at the root's thresholds. From there, sizes are visited
    outwards in both directions, each warm-started from its neighbour.
    """
    if not (sizes and seeds and methods):
        raise InputError("A sweep needs at least one size, one seed and one method.")
    if wrong := [size for size in sizes if not 0 < size <= 1]:
        raise InputError(f"A size is {wrong[0]}, and must be above 0 and at most 1.")
    root, etas = run.root.plan, sorted({round(1 - size, 6) for size in sizes})
    arms = [e for e in etas if e >= root.eta], [e for e in etas[::-1] if e < root.eta]
    plans = []
    for method in methods:
        for seed in seeds:
            chosen: dict[str, Any] = {"method": method, "seed": seed, "compensate": compensate}
            cold = root if root.changed(**chosen) == root else root.derived(warm=False, **chosen)
            plans.append(cold)
            for arm in arms:
                previous = cold
                for eta in arm:
                    previous = previous.refined(run.contract.changed(eta=eta), len(run.classes))
                    plans.append(previous)
    return list({plan.id: plan for plan in plans}.values())
