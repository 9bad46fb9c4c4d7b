"""Cutting the components, scoring them on held-out inputs, and writing the run's folder."""

import hashlib
import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy

from saved_engine.contract import Contract, margins
from saved_engine.devices import exact_float32
from saved_engine.masks.baselines import weight_statistics
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import Heads
from saved_engine.masks.pool import TrainingPool
from saved_engine.masks.selection import random_masks
from saved_engine.models.network import Network
from saved_engine.pipeline import scoring
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.methods import MethodResult, refitted
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.catalogue import record_scoring
from saved_engine.runs.plan import Plan
from saved_engine.runs.record import (
    BoundarySearches,
    Control,
    Controls,
    Counts,
    RunRecord,
    SearchTally,
)
from saved_engine.runs.stored_run import EVIDENCE, MASKS, STRESS
from saved_engine.storage.tables import write_columns

SURGERY_INPUTS = 8
CALIBRATION_INPUTS = 1_000
CONTROL_INPUTS = 1_000
LIBRARIES = ("torch", "numpy", "tokenizers", "safetensors")


@dataclass(eq=False)
class EvidenceWriter:
    """Turns the outcome of one plan into a run's files and manifest."""

    loaded: LoadedSubject
    plan: Plan
    contract: Contract
    progress: Progress
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start

    def write(self, folder: Path, pool: TrainingPool, result: MethodResult) -> RunRecord:
        loaded, found = self.loaded, result.decomposition
        reference, arrays = loaded.model.network, found.to_arrays()
        if found.weight_masks:
            arrays |= weight_statistics(reference, found.weight_masks)
        if result.state:
            arrays |= {"scores": result.state.scores, "multipliers": result.state.multipliers}
        with exact_float32():
            with self.timed("surgery"):
                components = found.components(reference)
                sample = loaded.inputs.batch(loaded.split.train[:SURGERY_INPUTS])
                error = scoring.surgery_error(found, components, reference, sample)
                counts = self._counts(found, components)
            with self.timed("evidence"):
                self._held_out(folder, components, *found.size_and_overlap(reference))
                arrays["thresholds"] = self._thresholds(components)
            with self.timed("stress"):
                searches = self._stress(folder, components)
            with self.timed("controls"):
                controls = self._controls(pool)
        packed = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
        (folder / MASKS).write_bytes(safetensors.numpy.save(packed))
        model = loaded.model
        return RunRecord(
            created=datetime.now(UTC).isoformat(timespec="milliseconds"),
            plan=self.plan,
            contract=self.contract,
            model=loaded.subject.model,
            data=loaded.subject.data,
            held_out=self._held_out_id(),
            model_name=model.name,
            data_name=loaded.data.name,
            inputs=model.kind,
            classes=list(model.classes),
            split=loaded.split.counts(),
            training_rows_known=model.training_rows_known,
            layout=reference.layout,
            device=str(reference.device),
            versions={"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
            seconds={stage: round(seconds, 2) for stage, seconds in self.seconds.items()},
            surgery_error=error,
            counts=counts,
            controls=controls,
            searches=searches,
            curve=result.curve,
            has_scores=result.state is not None,
            batch=result.batch,
        )

    def _counts(self, found: Decomposition, components: Sequence[Network]) -> Counts:
        inputs, train = self.loaded.inputs, self.loaded.split.train
        typical = train[np.argsort(inputs.lengths[train], kind="stable")][[len(train) // 2]]
        example, names = inputs.batch(typical), inputs.network.unit_tensors()
        counts = [scoring.count(component, names, example) for component in components]
        counts = [
            msgspec.structs.replace(count, unit_parameters=count.unit_parameters - int(zeroed))
            for count, zeroed in zip(counts, found.zeroed_weights, strict=True)
        ]
        return Counts(scoring.count(inputs.network, names, example), counts)

    def _held_out(
        self, folder: Path, components: Sequence[Network], size: float, overlap: float
    ) -> None:
        """The lowest margins come first, and their result is reported before the rest is done."""
        loaded, logits = self.loaded, self.loaded.logits()
        rows = loaded.split.held_out
        rows = rows[np.argsort(margins(logits[rows]), kind="stable")]
        near, far = np.split(rows, [len(loaded.low_margin(rows, self.plan.kappa))])
        record_scoring(loaded.store, self._held_out_id(), self.plan.id)
        first = self._score(components, near, "Scoring the boundary set")
        disagreeing = int((first.argmax(1) != logits[near].argmax(1)).sum())
        stage = "Scoring the other inputs"
        self.progress(
            stage,
            0,
            len(far),
            disagreeing=disagreeing,
            samples=len(near),
            size=size,
            overlap=overlap,
        )
        scores = np.concatenate([first, self._score(components, far, stage)])
        self._write_evidence(folder / EVIDENCE, rows, logits[rows], scores)

    def _stress(self, folder: Path, components: Sequence[Network]) -> BoundarySearches:
        loaded = self.loaded
        stress = loaded.stress_points(self.plan, self.progress)
        scores = scoring.score_points(components, loaded.inputs, stress)
        self._write_evidence(folder / STRESS, stress.sources, stress.logits, scores)
        training = loaded.training_points(self.plan, self.progress)
        return BoundarySearches(
            SearchTally(len(training), training.failed),
            SearchTally(len(stress), stress.failed),
            stress.ball,
        )

    def _thresholds(self, components: Sequence[Network]) -> np.ndarray:
        rng, split = np.random.default_rng(0), self.loaded.split
        fit = np.concatenate([rng.permutation(split.validation), rng.permutation(split.train)])
        rows = fit[:CALIBRATION_INPUTS]
        scores = self._score(components, rows, "Calibrating detectors")
        return scoring.detector_thresholds(scores, self.loaded.logits()[rows].argmax(1))

    def _controls(self, pool: TrainingPool) -> Controls:
        """The disagreement of random masks of the same size, and of no units at all."""
        loaded, network = self.loaded, pool.network
        rng = np.random.default_rng([self.plan.settings.seed, 1])
        rows = rng.permutation(loaded.low_margin(loaded.split.held_out, self.plan.kappa))
        rows = rows[:CONTROL_INPUTS]
        chance = random_masks(network.layout, pool.classes, self.plan.size(pool.classes), rng)
        controls, progress = {}, prefixed(self.progress, "Controls")
        for name, masks in (("random", chance), ("no_units", np.zeros_like(chance))):
            found = refitted(
                pool, Decomposition(masks, Heads.of(network)), self.plan, rng, progress
            )
            scores = self._score(found.components(network), rows, "Controls: scoring")
            differs = scores.argmax(1) != loaded.logits()[rows].argmax(1)
            controls[name] = Control(float(differs.sum() / max(1, len(rows))), len(rows))
        return Controls(**controls)

    def _score(self, components: Sequence[Network], rows: np.ndarray, stage: str) -> np.ndarray:
        return scoring.score_rows(components, self.loaded.inputs, rows, self.progress, stage)

    def _write_evidence(
        self, path: Path, rows: np.ndarray, logits: np.ndarray, scores: np.ndarray
    ) -> None:
        labels = self.loaded.labels[rows].astype(np.int32)
        write_columns(path, rows=rows.astype(np.int32), labels=labels, logits=logits, scores=scores)

    def _held_out_id(self) -> str:
        keys = np.sort(self.loaded.keys[self.loaded.split.held_out])
        return hashlib.sha256(keys.tobytes()).hexdigest()[:16]
