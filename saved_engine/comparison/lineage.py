"""Which model decomposition-aware training made from which. Nothing here needs torch."""

from collections.abc import Sequence
from typing import Any

from saved_engine.aware.options import PENALTIES
from saved_engine.comparison.results import Series
from saved_engine.contract import Contract
from saved_engine.models.options import ORIGIN
from saved_engine.models.record import ModelRecord
from saved_engine.runs.stored_run import StoredRun


def aware_origin(run: StoredRun) -> dict[str, Any] | None:
    """The record of aware training in the run's model, if it had any."""
    model = run.store.find("models", run.plan.subject.model)
    return model.record(ModelRecord).config.get(ORIGIN) if model else None


def before_and_after(run: StoredRun, others: Sequence[StoredRun]) -> list[StoredRun]:
    """A run of a model, then the latest cold run of each model that aware training made from it.

    `run` is among them, on either side. With no such pair among `others`, the list is empty.
    """
    alike = [other for other in others if _comparable(run, other)]
    latest = {other.plan.subject.model: other for other in [*alike, run]}
    origins = {model: (aware_origin(other) or {}).get("model") for model, other in latest.items()}
    for start in (run.plan.subject.model, origins[run.plan.subject.model]):
        after = [latest[model] for model, origin in origins.items() if origin == start]
        if start in latest and after:
            return [latest[start], *after]
    return []


def _comparable(run: StoredRun, other: StoredRun) -> bool:
    return (
        other.record.held_out == run.record.held_out
        and other.plan.parent is None
        and other.plan.settings.method == "lbmask"
    )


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
        f"{old.verdict(contract).status}, now {new.verdict(contract).status}), and the reference's "
        f"accuracy from {old.reference_accuracy:.1%} to {new.reference_accuracy:.1%}. "
    )
    if new.random_masks <= contract.epsilon:
        return text + "Random masks are within the limit too, so the masks matter little."
    return text + f"Random masks still disagree on {new.random_masks:.1%}."
