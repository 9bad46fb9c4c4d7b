"""Which model aware training made from which. Nothing here needs torch."""

from collections.abc import Sequence
from typing import Any

from saved_engine.models.options import ORIGIN
from saved_engine.models.record import ModelRecord
from saved_engine.runs.methods import LBMASK, OBS
from saved_engine.runs.run import StoredRun


def aware_origin(run: StoredRun) -> dict[str, Any] | None:
    """The record of aware training in the run's model, if it had any."""
    model = run.store.find("models", run.plan.subject.model)
    return model.record(ModelRecord).config.get(ORIGIN) if model else None


def before_and_after(run: StoredRun, others: Sequence[StoredRun]) -> list[StoredRun]:
    """A run of a model, then the latest cold run of each model that aware training made from it.

    `run` is among them, on either side. With no such pair among `others`, the list is empty.
    """
    cold = [one for one in others if one.plan.parent is None and one.plan.method in (LBMASK, OBS)]
    same = (run.record.held_out, run.plan.weights)
    alike = [one for one in cold if (one.record.held_out, one.plan.weights) == same]
    latest = {other.plan.subject.model: other for other in [*alike, run]}
    origins = {model: (aware_origin(other) or {}).get("model") for model, other in latest.items()}
    for start in (run.plan.subject.model, origins[run.plan.subject.model]):
        after = [latest[model] for model, origin in origins.items() if origin == start]
        if start in latest and after:
            return [latest[start], *after]
    return []
