"""Cutting the components and scoring the boundary set: all that a verdict needs."""

import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy

from saved_engine.contract import Contract, boundary_count
from saved_engine.data.copies import plain_keys
from saved_engine.devices import exact_float32
from saved_engine.masks.baselines import weight_statistics
from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.network import Network
from saved_engine.pipeline import scoring
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.methods import MethodResult
from saved_engine.progress import Progress
from saved_engine.runs.looks import now, rows_digest, sketch
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import MASKS, Counts, RunRecord
from saved_engine.runs.stored_run import BOUNDARY
from saved_engine.storage.checkpoints import Checkpoint
from saved_engine.storage.tables import write_columns

SURGERY_INPUTS = 8
LIBRARIES = ("torch", "numpy", "tokenizers", "safetensors")


@dataclass(eq=False)
class EvidenceWriter:
    """What both halves of the evidence share: scoring rows, timing stages and writing files."""

    loaded: LoadedSubject
    plan: Plan
    progress: Progress
    checkpoint: Checkpoint
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + time.perf_counter() - start, 2)

    def score(self, components: Sequence[Network], rows: np.ndarray, stage: str) -> np.ndarray:
        inputs = self.loaded.inputs
        return scoring.score_rows(components, inputs, rows, self.progress, stage, self.checkpoint)

    def write_scores(
        self, path: Path, rows: np.ndarray, logits: np.ndarray, scores: np.ndarray
    ) -> None:
        labels = self.loaded.labels[rows].astype(np.int32)
        columns = {
            "rows": rows.astype(np.int32),
            "labels": labels,
            "logits": logits,
            "scores": scores,
        }
        groups = self.loaded.independent.groups
        write_columns(path, **columns, **({} if groups is None else {"groups": groups[rows]}))


def write_masks(folder: Path, arrays: dict[str, np.ndarray]) -> None:
    packed = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    (folder / MASKS).write_bytes(safetensors.numpy.save(packed))


def write_verdict(
    folder: Path, writer: EvidenceWriter, result: MethodResult, contract: Contract
) -> RunRecord:
    loaded, plan, found = writer.loaded, writer.plan, result.decomposition
    model, reference, arrays = loaded.model, loaded.model.network, found.to_arrays()
    if found.weight_masks:
        arrays |= weight_statistics(reference, found.weight_masks)
    if result.state:
        arrays |= {"scores": result.state.scores, "multipliers": result.state.multipliers}
    write_masks(folder, arrays)
    held_out, all_held_out = loaded.judged_rows(plan), loaded.whole_split.held_out
    with exact_float32():
        with writer.timed("surgery"):
            writer.progress("Cutting the components", 0, 1)
            components = found.components(reference)
            sample = loaded.inputs.batch(loaded.split.train[:SURGERY_INPUTS])
            error = scoring.surgery_error(found, components, reference, sample)
            counts = _counts(loaded, found, components)
        with writer.timed("evidence"):
            rows = held_out[: boundary_count(len(held_out), plan.kappa) + 1]  # the last is at τ
            scores = writer.score(components, rows, "Scoring the boundary set")
            writer.write_scores(folder / BOUNDARY, rows, loaded.logits()[rows], scores)
    return RunRecord(
        created=now(),
        plan=plan,
        contract=contract,
        model=loaded.subject.model,
        data=loaded.subject.data,
        held_out=rows_digest(loaded.keys[all_held_out]),
        sketch=sketch(plain_keys(loaded.data.subset(all_held_out))),
        sampling=loaded.independent.sampling,
        model_name=model.name,
        data_name=loaded.data.name,
        inputs=model.kind,
        classes=list(model.classes),
        split=loaded.split.counts() | {"held_out": len(held_out)},
        training_rows_known=model.training_rows_known,
        layout=reference.layout,
        device=str(reference.device),
        versions={"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
        seconds=writer.seconds,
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
