"""Full runs that put a diagnosis to the test on held-out inputs. Planning them needs no torch."""

from dataclasses import dataclass

from saved_engine.errors import InputError
from saved_engine.runs.catalogue import made
from saved_engine.runs.edits import RestorationEdit
from saved_engine.runs.methods import COMMON, LBMASK
from saved_engine.runs.plan import COLD_STEPS, Plan
from saved_engine.runs.run import StoredRun

LONGER = 2  # times the root run's steps, on top of them
AWARE = "aware"  # it trains another model, so no plan names it beforehand
NAMES = ("lbmask", "longer", "second-seed", "third-seed", "common", AWARE)


@dataclass(frozen=True)
class FollowUp:
    title: str
    plan: Plan


def follow_ups(run: StoredRun) -> dict[str, FollowUp]:
    """Those of NAMES that make sense for this run. All keep its κ, γ and η."""
    root = run.root.plan
    limits = run.contract.changed(kappa=run.plan.kappa, gamma=run.plan.gamma, eta=run.plan.eta)
    found, steps = {}, max(COLD_STEPS, LONGER * root.settings.steps)
    if root.method is not LBMASK:
        found["lbmask"] = FollowUp("LBMask", root.derived(limits, warm=False, method=LBMASK.name))
    if run.root.record.has_scores:
        found["longer"] = FollowUp(f"{steps:,} more steps", root.derived(limits, steps=steps))
    seeds = () if root.settings.given else ("second-seed", "third-seed")
    for seed, name in enumerate(seeds, root.settings.seed + 1):
        found[name] = FollowUp(f"Seed {seed}", root.derived(limits, warm=False, seed=seed))
    found["common"] = FollowUp(
        "One common mask", root.derived(limits, warm=False, method=COMMON.name)
    )
    return {name: other for name, other in found.items() if other.plan != run.plan}


def follow_up(run: StoredRun, name: str) -> FollowUp:
    if name not in (known := follow_ups(run)):
        names = ", ".join([*known, AWARE])
        raise InputError(f"'{name}' cannot be tried on this run. Use one of: {names}.")
    return known[name]


def title(run: StoredRun, name: str) -> str:
    return "Aware training" if name == AWARE else follow_up(run, name).title


def restoration(run: StoredRun, layer: str) -> Plan:
    if layer not in run.layout.layers:
        raise InputError(
            f"There is no layer '{layer}'. Use one of: {', '.join(run.layout.layers)}."
        )
    edit = RestorationEdit(f"{layer} restored", layer)
    return run.plan.derived(edit=edit)


def finished(run: StoredRun) -> dict[str, StoredRun]:
    """The follow-ups that have been made, by name."""
    runs = {name: made(run, other.plan) for name, other in follow_ups(run).items()}
    return {name: other for name, other in runs.items() if other}
