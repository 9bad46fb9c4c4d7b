"""Searching for masks that meet a contract, without spending the held-out set on it."""

from dataclasses import dataclass

import numpy as np

from saved_engine.contract import Contract, effective_samples, rate_bounds
from saved_engine.pipeline.execute import execute, start_of
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.methods import MethodResult, find_masks
from saved_engine.pipeline.scoring import score_rows
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.plan import Plan
from saved_engine.runs.searches import SEARCHES, SearchRecord, find_search, search_id
from saved_engine.runs.stored_run import StoredRun

SMALLER = 0.75


@dataclass(frozen=True, eq=False)
class Attempt:
    description: str
    plan: Plan
    result: MethodResult
    disagreement: float  # on the validation slice's low-margin inputs


def search(
    run: StoredRun, contract: Contract, *, device: str | None = None, progress: Progress = silent
) -> tuple[StoredRun, list[Attempt]]:
    """Try candidates on the validation slice, and score only the best on held-out inputs."""
    loaded = LoadedSubject.open(run.store, run.plan.subject, device)
    logits = loaded.logits(progress)
    rows = loaded.low_margin(loaded.split.validation, contract.kappa)
    judged, groups = (
        loaded.low_margin(loaded.split.held_out, contract.kappa),
        loaded.independent.groups,
    )
    samples = len(judged) if groups is None else effective_samples(groups[judged])
    attempts, plans = [], candidates(run.root.plan, contract)
    with run.store.checkpoint("search", [plan.id for plan in plans.values()]) as checkpoint:
        for number, (description, plan) in enumerate(plans.items(), 1):
            report = prefixed(progress, f"Attempt {number} of {len(plans)}")
            pool = loaded.pool(plan, report)
            own = checkpoint.part(plan.id)
            result = find_masks(pool, plan, start_of(run.store, plan), report, own)
            scores = score_rows(result.decomposition.components(pool.network), loaded.inputs, rows)
            rate = float(np.sum(scores.argmax(1) != logits[rows].argmax(1)) / max(1, len(rows)))
            attempts.append(Attempt(description, plan, result, rate))
            _, expected = rate_bounds(
                round(rate * samples), samples, contract.delta, contract.bound
            )
            if expected <= contract.epsilon:
                break
    best = min(attempts, key=lambda attempt: attempt.disagreement)
    winner = execute(
        run.store,
        best.plan,
        contract,
        device=device,
        progress=progress,
        find=lambda _: best.result,
        verdict_only=True,
    )
    return winner, attempts


def search_once(
    run: StoredRun, *, device: str | None = None, progress: Progress = silent
) -> StoredRun:
    """The result of `search` under the run's contract, from the store if it has been made."""
    if not (record := find_search(run)):
        found, attempts = search(run, run.contract, device=device, progress=progress)
        record = SearchRecord(found.id, {one.description: one.disagreement for one in attempts})
        run.store.ensure(SEARCHES, search_id(run), lambda _: record)
    return stored_run(record.run, run.store).under(run.contract)


def candidates(root: Plan, contract: Contract) -> dict[str, Plan]:
    """Each meets γ and η by construction, so only fidelity is in question."""
    steps = root.settings.steps

    def warm(steps: int, shrink: float = 1.0) -> Plan:
        return root.warm(contract, steps).changed(method="lbmask", shrink=shrink)

    return {
        f"{steps:,} more steps": warm(steps),
        "smaller masks, which overlap less": warm(steps, SMALLER),
        f"{3 * steps:,} more steps": warm(3 * steps),
    }
