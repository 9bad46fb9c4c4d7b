"""A run as the JSON that `decompose`, `refine` and `check` print."""

from typing import Any

from saved_engine.runs.catalogue import is_exploratory, times_scored
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.records import to_json


def run_summary(run: StoredRun) -> dict[str, Any]:
    record, stress = run.whole_record, run.verdict(judged_on="stress")
    return {
        "run": run.id,
        **run.verdict().to_json(),
        **run.evidence.accuracies(),
        "by_class": run.judged.by_class(run.classes, run.contract.delta),
        "weights_in_units": run.weight_shares[0],
        "weights_kept": run.weight_shares[1],
        "copies": record.sampling.copies,
        "group_column": record.sampling.group_column,
        "stress": {"disagreement": stress.disagreement, "samples": stress.samples},
        "exploratory": is_exploratory(run),
        "runs_scored_on_held_out": times_scored(run),
        "method": run.plan.settings.method,
        "seed": run.plan.settings.seed,
        "batch": record.batch,
        "engine": run.plan.engine,
        "parent": run.plan.parent,
        "settings": to_json(run.plan.settings),
        "split": record.split,
        "notes": list(run.notes),
        "surgery_error": record.surgery_error,
        "model_name": record.model_name,
        "data_name": record.data_name,
        "classes": record.classes,
        "device": record.device,
        "controls": to_json(record.controls),
        "seconds": record.seconds,
    }
