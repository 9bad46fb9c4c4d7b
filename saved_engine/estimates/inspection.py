"""The check before a long job: what was read, how the model does on it, and what a run costs."""

import math
import time
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

from saved_engine.contract import Contract
from saved_engine.data.dataset import Dataset
from saved_engine.data.independence import Sampling
from saved_engine.data.skipping import unjudged_rows
from saved_engine.errors import InputWarning
from saved_engine.estimates.class_order import require_class_order
from saved_engine.pipeline.sources import MatchedSources
from saved_engine.progress import Progress, silent
from saved_engine.runs.evidence import Accuracy
from saved_engine.runs.judging import doubts_about, near_chance
from saved_engine.runs.plan import Plan, Settings, Subject
from saved_engine.verdict import Verdict, flawless

if TYPE_CHECKING:
    from saved_engine.models.model import Model

SAMPLES = 6
ACCURACY_ROWS = 1_000
ACCURACY_SECONDS = 15
GLANCE_ROWS, GLANCE_SECONDS = 200, 1
QUICK_SECONDS = 300
PRICED_STEPS = (1, 10, 30, 100, 200, 400, Settings.steps, 10_000, 100_000)


def inspect_prepared(
    prepared: MatchedSources,
    contract: Contract,
    settings: Settings,
    wait_for_forecast: bool,
    device: str | None,
    progress: Progress,
) -> dict[str, Any]:
    data, split = prepared.data, prepared.split
    verdict = flawless(contract, split.held_out, prepared.independent.groups)
    samples, slack, sampling = verdict.samples, verdict.bound, prepared.independent.sampling
    report: dict[str, Any] = {
        "data_name": data.name,
        "kind": str(data.kind),
        "rows": len(data),
        "classes": data.counts(),
        "skipped": data.skipped,
        "split": split.counts(),
        "boundary_samples": samples,
        "bound_slack": slack,
        "notes": prepared.all_notes,
        "copies": sampling.copies,
        "warnings": doubts_about(sampling, None),
    }
    if not split.is_enough:
        report["warnings"].append("There are too few rows to split. Bring a few thousand.")
    elif slack >= contract.epsilon:
        report["warnings"].append(
            f"With {samples:,} boundary samples the bound is at least {slack:.1%}, so even perfect "
            f"agreement cannot pass at {contract.epsilon:.0%}. Bring more rows, or widen the "
            "boundary set."
        )
    inputs = len(data) - (prepared.held_out_from or 0) - sampling.copies
    unjudged = unjudged_rows(data.skipped, len(split.held_out), inputs)
    if slack < contract.epsilon < replace(verdict, skipped=unjudged).bound_with_skipped:
        report["warnings"].append(
            "So many rows were skipped that no verdict on the others can pass. Fill in what they "
            "lack, or take them out of the data if the model never meets such rows."
        )
    if prepared.model and len(split.held_out):
        require_class_order(prepared, device)
        accuracy, measured = _measure(
            prepared, verdict, settings, wait_for_forecast, device, progress
        )
        if not (prepared.model.training_rows_known or prepared.is_vouched_for):
            report["warnings"] += doubts_about(Sampling(), accuracy)
        report |= measured | {"warnings": report["warnings"] + near_chance(accuracy)}
    return report


def warn_if_near_chance(prepared: MatchedSources, device: str | None) -> None:
    """Before the long work, and on fit rows, so that it is no look at the held-out set."""
    from saved_engine.devices import pick_device

    assert prepared.model is not None
    require_class_order(prepared, device)
    rows = np.random.default_rng(0).permutation(prepared.split.train)[:GLANCE_ROWS]
    sample = prepared.data.subset(rows)
    accuracy = _accuracy(prepared.model.to(pick_device(device)), sample, GLANCE_SECONDS, silent)
    for warning in near_chance(accuracy):
        warnings.warn(warning, InputWarning, stacklevel=3)


def _accuracy(model: "Model", sample: Dataset, seconds: float, progress: Progress) -> Accuracy:
    """On as many rows as the time allows."""
    from saved_engine.models.inputs import Inputs

    answers, start = list[int](), time.perf_counter()
    for part in np.array_split(np.arange(len(sample)), math.ceil(len(sample) / 50)):
        progress("Checking accuracy", len(answers), len(sample))
        logits = Inputs(model, sample.subset(part)).logits(np.arange(len(part)))
        answers += logits.argmax(1).tolist()
        if time.perf_counter() - start > seconds:
            break
    return Accuracy.of(np.array(answers), sample.label_indices(model.classes)[: len(answers)])


def _measure(
    prepared: MatchedSources,
    verdict: Verdict,
    settings: Settings,
    wait_for_forecast: bool,
    device: str | None,
    progress: Progress,
) -> tuple[Accuracy, dict[str, Any]]:
    from saved_engine.devices import pick_device
    from saved_engine.masks.given import by_layer

    assert prepared.model is not None
    model = prepared.model.to(pick_device(device))
    rows = np.random.default_rng(0).permutation(prepared.split.held_out)[:ACCURACY_ROWS]
    accuracy = _accuracy(model, prepared.data.subset(rows), ACCURACY_SECONDS, progress)
    shown, column = prepared.data.subset(rows[:SAMPLES]), "image" if model.kind.is_drawn else "text"
    as_read = (model.kind.shown_encoded(model, raw) for raw in model.encoded(shown))
    network, layout = model.network, model.network.layout
    every_unit = np.ones((1, layout.units), bool)
    return accuracy, {
        "model_name": model.name,
        "device": str(network.device),
        "accuracy": accuracy.share,
        "accuracy_rows": accuracy.rows,
        "units": {group.name: group.count for group in layout.groups},
        "layers": {name: mask.shape[1] for name, mask in by_layer(network, every_unit).items()},
        "parameters": network.parameter_count(),
        "unit_parameters": layout.total,
        "shared_parameters": network.parameter_count() - layout.total,
        "samples": [{"label": label, column: next(as_read)} for label in shown.rows["label"]],
        **_cost(replace(prepared, model=model), verdict, settings, wait_for_forecast),
    }


def _cost(
    prepared: MatchedSources, verdict: Verdict, settings: Settings, wait_for_forecast: bool
) -> dict[str, Any]:
    from saved_engine.estimates.budget import expected, least_budget, within
    from saved_engine.estimates.costs import Rates, Workload, trial_pool
    from saved_engine.estimates.spare_capacity import forecast
    from saved_engine.masks.compensation.calibration import memory_needed
    from saved_engine.masks.decomposition import RESIDENT_BYTES
    from saved_engine.masks.pool import fitting_batch

    assert prepared.model is not None
    data, counts, contract = prepared.data, prepared.split.counts(), verdict.contract
    pool = trial_pool(prepared.model, data, prepared.split.held_out)
    batch, activations = fitting_batch(pool.inputs, pool.sources, settings.batch)
    size = Plan.cold(Subject("", ""), settings, contract).size(pool.classes)
    rates = Rates.measure(pool, size, min(batch, Settings.batch))
    work = Workload(counts["fit"], counts["held_out"], replace(settings, batch=batch))
    quick = within(QUICK_SECONDS, work, rates, verdict)
    components = min(RESIDENT_BYTES, 4 * size * pool.classes * pool.network.layout.total)
    resident = 3 * settings.useful_points + len(data) * data.kind.has_pixels
    memory = max(activations, components) + resident * math.prod(pool.inputs.shape)
    memory += settings.refits * memory_needed(pool.network)
    return {
        **forecast(prepared, contract, rates.reference, wait_for_forecast),
        "input_shape": pool.inputs.shape,
        "seconds_estimate": expected(work, rates, contract.kappa),
        "seconds_by_steps": [
            (steps, expected(work.changed(steps=steps), rates, contract.kappa))
            for steps in PRICED_STEPS
        ],
        "least_budget": least_budget(verdict, work, rates),
        "seconds_by_stage": rates.stages(work, contract.kappa),
        "memory_estimate": psutil.Process().memory_info().rss + int(memory),
        "five_minutes": {
            "whole_run": quick == work,
            "fit_rows": quick.fit,
            "held_out_rows": quick.held_out,
            "boundary_samples": int(contract.kappa * quick.held_out),
            "points": quick.settings.useful_points,
            "steps": quick.settings.steps,
            "batch": quick.settings.batch,
        },
    }
