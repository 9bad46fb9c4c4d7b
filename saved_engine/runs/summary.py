"""A run as the JSON that `decompose`, `refine` and `check` print."""

from typing import Any

from saved_engine.runs.judging import ScoredRows, weight_shares
from saved_engine.runs.record import Try
from saved_engine.runs.run import StoredRun
from saved_engine.storage.records import to_json


def verdict_summary(
    run: StoredRun, rows: ScoredRows | None = None, this: Try | None = None
) -> dict[str, Any]:
    """On the run's own held-out rows, unless others are given."""
    rows, this = rows or run.scored_rows, this or run.this_try
    verdict, judged = run.verdict_on(rows, this), rows.judged(run.contract.kappa)[0]
    return verdict.to_json() | {
        "by_class": judged.by_class(run.classes, run.contract.delta),
        "weights_kept": weight_shares(run.record)[1],
        "copies": rows.sampling.copies,
        "exploratory": verdict.try_number != 1,
        "runs_scored_on_held_out": len({one.masks for one in run.tries.on_rows_of(this).values()}),
    }


def run_summary(
    run: StoredRun, rows: ScoredRows | None = None, this: Try | None = None
) -> dict[str, Any]:
    record, controls = run.record, run.controls
    stress = run.under(run.contract.changed(judged_on="stress")).judged
    return {
        "run": run.id,
        **verdict_summary(run, rows, this),
        **run.evidence.accuracies(),
        "weights_in_units": weight_shares(record)[0],
        "group_column": record.sampling.group_column,
        "unseen": run.plan.subject.unseen,
        "skipped": dict(record.skipped),
        "stress": {"disagreement": stress.rate.value, "samples": len(stress)},
        "method": run.plan.settings.method,
        "seed": run.plan.settings.seed,
        "batch": record.batch,
        "engine": run.plan.engine,
        "parent": run.plan.parent,
        "settings": to_json(run.plan.settings),
        "split": dict(record.split),
        "notes": list(run.notes),
        "surgery_error": record.surgery_error,
        "model_name": record.model_name,
        "data_name": record.data_name,
        "classes": run.classes,
        "device": record.device,
        "controls": {"random": to_json(controls.random), "no_units": to_json(controls.no_units)},
        "controls_kappa": controls.kappa,
        "controls_own": run.boundary_set(controls.kappa).rate.value,
        "seconds": run.seconds,
    }
