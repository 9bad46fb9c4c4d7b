"""Searching for masks that meet a contract, without spending the held-out set on it."""

from dataclasses import dataclass

from saved_engine.analysis.curve import PointRecord
from saved_engine.contract import Contract
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.finding import MethodResult, find_masks
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.catalogue import refinement
from saved_engine.runs.methods import LBMASK, OBS
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import StoredRun, Workspace
from saved_engine.runs.searches import SearchRecord

SMALLER = 0.75


@dataclass(frozen=True, eq=False)
class Attempt:
    description: str
    plan: Plan
    result: MethodResult
    disagreement: float  # on the validation slice's low-margin inputs


def attempts(
    root: StoredRun, contract: Contract, device: str | None, progress: Progress
) -> list[Attempt]:
    """Candidates are tried on the validation slice, until one looks as if it would pass."""
    loaded = LoadedSubject.open(root.store, root.plan.subject, device)
    loaded.logits(progress)
    validation, expected = loaded.validation(contract.kappa), loaded.next_verdict(contract)
    made, plans = [], candidates(root.plan, contract)
    with root.store.checkpoint("search", [plan.id for plan in plans.values()]) as checkpoint:
        for number, (description, plan) in enumerate(plans.items(), 1):
            report = prefixed(progress, f"Attempt {number} of {len(plans)}")
            result = find_masks(loaded.search(plan, report, checkpoint.part(plan.id)))
            rate = validation.rate(result.decomposition).value
            made.append(Attempt(description, plan, result, rate))
            if expected.bound_at(rate) <= contract.epsilon:
                break
    return made


def search(space: Workspace, contract: Contract) -> SearchRecord:
    """Only the best attempt is scored on held-out inputs."""
    tried = attempts(space.run, contract, space.device, space.progress)
    best = min(tried, key=lambda attempt: attempt.disagreement)
    winner = execute(
        space.run.store,
        best.plan,
        contract,
        device=space.device,
        progress=space.progress,
        find=lambda _: best.result,
        verdict_only=True,
    )
    return SearchRecord(winner.id, {one.description: one.disagreement for one in tried})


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
