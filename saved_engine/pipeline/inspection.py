"""The check before a long job: what was read, how the model does on it, and what a run costs."""

import math
import time
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

from saved_engine.contract import Contract, rate_bounds
from saved_engine.data.pictures import data_url
from saved_engine.data.splits import LEAST_ROWS
from saved_engine.pipeline.sources import MatchedSources
from saved_engine.progress import Progress
from saved_engine.runs.plan import Settings

if TYPE_CHECKING:
    from saved_engine.models.inputs import Inputs

SAMPLES = 6
ACCURACY_ROWS = 1_000
ACCURACY_SECONDS = 15
PASSES_A_SEARCH = 16  # of PGD and bisection together, in forward passes
CUT_COST = 0.6  # of a component at the default size, against the reference


def inspect_prepared(
    prepared: MatchedSources,
    contract: Contract,
    settings: Settings,
    device: str | None,
    progress: Progress,
) -> dict[str, Any]:
    data, split = prepared.data, prepared.split
    samples = int(contract.kappa * len(split.held_out))
    slack = rate_bounds(0, samples, contract.delta, contract.bound)[1]
    report: dict[str, Any] = {
        "data_name": data.name,
        "kind": data.kind,
        "rows": len(data),
        "classes": data.counts(),
        "skipped": data.skipped,
        "split": split.counts(),
        "boundary_samples": samples,
        "bound_slack": slack,
        "notes": prepared.notes,
        "warnings": [],
    }
    if min(len(split.train), len(split.held_out)) < LEAST_ROWS:
        report["warnings"].append("There are too few rows to split. Bring a few thousand.")
    elif slack >= contract.epsilon:
        report["warnings"].append(
            f"With {samples:,} boundary samples the bound is at least {slack:.1%}, so even perfect "
            f"agreement cannot pass at {contract.epsilon:.0%}. Bring more rows, or widen the "
            "boundary set."
        )
    if prepared.model and len(split.held_out):
        report |= _measure(prepared, settings, device, progress)
        chance = max(data.counts().values()) / len(data)
        if report["accuracy"] < chance + 0.15 * (1 - chance):
            report["warnings"].append(
                f"The model's accuracy, {report['accuracy']:.0%}, is near chance ({chance:.0%}). "
                "Check its weights, its normalisation and how labels map to its classes."
            )
    return report


def _measure(
    prepared: MatchedSources, settings: Settings, device: str | None, progress: Progress
) -> dict[str, Any]:
    from saved_engine.devices import pick_device
    from saved_engine.models.inputs import Inputs

    assert prepared.model is not None
    model = prepared.model.to(pick_device(device))
    rows = np.random.default_rng(0).permutation(prepared.split.held_out)[:ACCURACY_ROWS]
    sample, correct, start = prepared.data.subset(rows), list[bool](), time.perf_counter()
    busy = 0.0
    for part in np.array_split(np.arange(len(rows)), math.ceil(len(rows) / 50)):
        progress("Checking accuracy", len(correct), len(rows))
        data = sample.subset(part)
        inputs, before = Inputs(model, data), time.perf_counter()
        predicted = inputs.logits(np.arange(len(part))).argmax(1)
        busy += time.perf_counter() - before
        correct += list(predicted == data.label_indices(model.classes))
        if time.perf_counter() - start > ACCURACY_SECONDS:
            break
    network, layout = model.network, model.network.layout
    return {
        "model_name": model.name,
        "device": str(network.device),
        "accuracy": float(np.mean(correct)),
        "accuracy_rows": len(correct),
        "input_shape": inputs.shape,
        "units": {group.name: group.count for group in layout.groups},
        "parameters": network.parameter_count(),
        "unit_parameters": layout.total,
        "shared_parameters": network.parameter_count() - layout.total,
        "samples": _samples(inputs, data.rows["label"].tolist(), model.tokenizer),
        **_cost(prepared, settings, inputs, busy / len(correct)),
    }


def _samples(inputs: "Inputs", labels: list[str], tokenizer: Any) -> list[dict[str, Any]]:
    """A few inputs as the model sees them."""

    def seen(raw: np.ndarray) -> dict[str, str]:
        if inputs.kind == "image":
            return {"image": data_url(raw / 255, side=96)}
        if inputs.kind == "text":
            return {"text": " ".join(tokenizer.id_to_token(token) for token in raw[raw >= 0])}
        return {"text": ", ".join(f"{value:g}" for value in raw[:16])}

    shown = zip(labels, inputs.raw[:SAMPLES].cpu().numpy(), strict=False)
    return [{"label": label, **seen(raw)} for label, raw in shown]


def _cost(
    prepared: MatchedSources, settings: Settings, inputs: "Inputs", pass_seconds: float
) -> dict[str, float]:
    """Passes are counted, and priced at the measured rate."""
    from saved_engine.masks.decomposition import RESIDENT_BYTES
    from saved_engine.masks.heads import PASSES
    from saved_engine.masks.pool import CLASSES_A_STEP, fitting_batch

    batch, activations = fitting_batch(inputs, np.arange(len(inputs.lengths)), settings.batch)
    data, classes = prepared.data, len(prepared.data.classes)
    drawn = settings.steps * batch
    points = min(1.5 * settings.useful_points, 5 * len(prepared.split.train))
    scored = len(prepared.split.held_out) + min(3_000, len(data))
    passes = len(data) + PASSES_A_SEARCH * points + 2.2 * CLASSES_A_STEP * drawn
    passes += CUT_COST * (classes * scored + 2 * min(PASSES, 2 * drawn))
    components = min(RESIDENT_BYTES, 4 * classes * inputs.network.layout.total // 2)
    stored = (len(data) * (inputs.kind == "image") + 2 * points) * math.prod(inputs.shape)
    memory = psutil.Process().memory_info().rss + max(activations, components) + stored
    return {"seconds_estimate": passes * pass_seconds, "memory_estimate": memory}
