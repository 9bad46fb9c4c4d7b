"""Cutting the components and scoring the boundary set: all that a verdict waits for."""

import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import msgspec

from saved_engine.contract import Contract, boundary_count, boundary_set, margins
from saved_engine.data.skipping import unjudged_rows
from saved_engine.devices import exact_float32
from saved_engine.masks.baselines import weight_statistics
from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.network import Network
from saved_engine.pipeline import scoring
from saved_engine.pipeline.finding import MethodResult
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress
from saved_engine.runs.evidence import Accuracy
from saved_engine.runs.judging import needed
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import BOUNDARY, CHANGES, MASKS, Counts, RunRecord, components_digest
from saved_engine.runs.tries import now
from saved_engine.storage.arrays import write_arrays
from saved_engine.storage.checkpoints import Checkpoint

SURGERY_INPUTS = 8
LIBRARIES = ("torch", "numpy", "tokenizers", "safetensors")


class Stopwatch(dict[str, float]):
    """Seconds by stage."""

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self[stage] = round(time.perf_counter() - start, 2)


def write_run(
    folder: Path,
    loaded: LoadedSubject,
    plan: Plan,
    contract: Contract,
    result: MethodResult,
    seconds: Stopwatch,
    progress: Progress,
    checkpoint: Checkpoint,
) -> RunRecord:
    found, model, reference = result.decomposition, loaded.model, loaded.model.network
    arrays = found.to_arrays()
    if found.weight_masks:
        arrays |= weight_statistics(reference, found.weight_masks)
    if result.state:
        arrays |= {"scores": result.state.scores, "multipliers": result.state.multipliers}
    write_arrays(folder / MASKS, arrays)
    if changes := found.changes_to_arrays():
        write_arrays(folder / CHANGES, changes)

    held_out = loaded.judged_rows(plan)
    logits, sampling = loaded.logits()[held_out], loaded.independent.sampling
    with exact_float32():
        with seconds.timing("surgery"):
            progress("Cutting the components", 0, 1)
            components = found.components(reference)
            sample = loaded.inputs.batch(loaded.split.train[:SURGERY_INPUTS])
            error = scoring.surgery_error(found, components, reference, sample)
            counts = _counts(loaded, found, components)
        with seconds.timing("verdict"):
            chosen = needed(logits, boundary_set(margins(logits), plan.kappa)[0], len(held_out))
            chosen[: boundary_count(len(held_out), plan.kappa) + 1] = True  # the last is at τ
            stage = "Scoring the boundary set"
            scored = loaded.scored(components, held_out[chosen], progress, checkpoint, stage)
            scored.write(folder / BOUNDARY)
    inputs = len(loaded.data) - (plan.subject.held_out_from or 0) - sampling.copies
    return RunRecord(
        created=now(),
        plan=plan,
        contract=contract,
        digest=components_digest(arrays | changes),
        model=loaded.subject.model,
        data=loaded.subject.data,
        held_out=loaded.first_try.held_out,
        sketch=loaded.first_try.sketch,
        model_name=model.name,
        data_name=loaded.data.name,
        inputs=str(model.kind),
        classes=model.classes,
        split=loaded.split.counts() | {"held_out": len(held_out)},
        sampling=sampling,
        skipped=loaded.data.skipped,
        unjudged=unjudged_rows(loaded.data.skipped, len(held_out), inputs),
        accuracy=Accuracy.of(logits.argmax(1), loaded.labels[held_out]),
        training_rows_known=model.training_rows_known,
        layout=reference.layout,
        device=str(reference.device),
        versions={"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
        seconds=dict(seconds),
        surgery_error=error,
        counts=counts,
        curve=result.curve,
        has_scores=result.state is not None,
        batch=result.batch,
    )


def _counts(loaded: LoadedSubject, found: Decomposition, components: Sequence[Network]) -> Counts:
    example, reference = loaded.inputs.typical(loaded.split.train), loaded.model.network
    counts = [scoring.count(component, reference, example) for component in components]
    counts = [
        msgspec.structs.replace(count, unit_parameters=count.unit_parameters - int(zeroed))
        for count, zeroed in zip(counts, found.zeroed_weights, strict=True)
    ]
    return Counts(
        scoring.count(reference, reference, example), counts, reference.embedding_parameters()
    )
