"""Searching for masks that meet a contract, without spending the held-out set on it."""

from saved_engine.analysis.curve import PointRecord
from saved_engine.contract import Contract
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.finding import find_masks
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import prefixed
from saved_engine.runs.catalogue import refinement
from saved_engine.runs.methods import LBMASK, OBS
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import Workspace
from saved_engine.runs.searches import SearchRecord

SMALLER = 0.75


def search(space: Workspace, contract: Contract) -> SearchRecord:
    """Candidates are tried on the validation slice, until one looks as if it would pass.

    Only the best is scored on held-out inputs.
    """
    root, device, progress = space.run, space.device, space.progress
    loaded, plans = LoadedSubject.of(root, device, progress), candidates(root.plan, contract)
    validation, expected = loaded.validation(contract.kappa), loaded.next_verdict(contract)
    results, rates = {}, {}
    with root.store.checkpoint("search", [plan.id for plan in plans.values()]) as checkpoint:
        for number, (name, plan) in enumerate(plans.items(), 1):
            report = prefixed(progress, f"Attempt {number} of {len(plans)}")
            results[name] = find_masks(loaded.search(plan, report, checkpoint.part(plan.id)))
            rates[name] = validation.rate(results[name].decomposition).value
            if expected.bound_at(rates[name]) <= contract.epsilon:
                break
    best = min(rates, key=rates.__getitem__)
    plan, result = plans[best], results[best]
    winner = execute(
        root.store, plan, contract, device, progress, find=lambda _: result, verdict_only=True
    )
    return SearchRecord(winner.id, rates)


def curve_point(space: Workspace, _: int, kappa: float, gamma: float, eta: float) -> PointRecord:
    """The very components that the slider would give there."""
    plan = refinement(space.run, Contract(kappa=kappa, gamma=gamma, eta=eta), method=OBS.name)
    loaded = LoadedSubject.open(space.run.store, plan.subject, space.device)
    found = find_masks(loaded.search(plan, space.progress, space.checkpoint)).decomposition
    size, overlap = found.size_and_overlap(loaded.model.network)
    rate = loaded.validation(kappa).rate(found)
    return PointRecord(eta, 1 - size, overlap, rate.value, *rate.bounds(0.025), int(rate.samples))


def candidates(root: Plan, contract: Contract) -> dict[str, Plan]:
    """Each meets γ and η by construction, so only fidelity is in question."""
    steps = root.settings.steps

    def warm(steps: int, shrink: float = 1.0) -> Plan:
        return root.derived(contract, steps=steps, method=LBMASK.name, shrink=shrink)

    return {
        f"{steps:,} more steps": warm(steps),
        "smaller masks, which overlap less": warm(steps, SMALLER),
        f"{3 * steps:,} more steps": warm(3 * steps),
    }
