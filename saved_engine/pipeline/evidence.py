"""Cutting the components, scoring them on held-out inputs, and writing the run's folder."""

import hashlib
import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from saved_engine.contract import Contract, margins
from saved_engine.devices import exact_float32
from saved_engine.masks.baselines import weight_statistics
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import Heads
from saved_engine.masks.overlap import jaccard, shared_costs, worst_pair
from saved_engine.masks.pool import Pool
from saved_engine.masks.selection import random_masks
from saved_engine.models.network import Network
from saved_engine.pipeline import scoring
from saved_engine.pipeline.methods import Outcome, refitted
from saved_engine.pipeline.study import Study
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.catalogue import record_scoring
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import EVIDENCE, MASKS, STRESS
from saved_engine.storage.tables import write_columns

SURGERY_INPUTS = 8
CALIBRATION_INPUTS = 1_000
CONTROL_INPUTS = 1_000
LIBRARIES = ("torch", "numpy", "tokenizers", "safetensors")


@dataclass(eq=False)
class Recorder:
    """Turns the outcome of one plan into a run's files and manifest."""

    study: Study
    plan: Plan
    contract: Contract
    progress: Progress
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start

    def write(self, folder: Path, pool: Pool, outcome: Outcome) -> dict[str, Any]:
        study, found = self.study, outcome.decomposition
        reference, arrays = study.model.network, found.to_arrays()
        if found.weight_masks:
            arrays |= weight_statistics(reference, found.weight_masks)
        if outcome.state:
            arrays |= {"scores": outcome.state.scores, "multipliers": outcome.state.multipliers}
        with exact_float32():
            with self.timed("surgery"):
                components = found.components(reference)
                sample = study.inputs.batch(study.split.train[:SURGERY_INPUTS])
                error = scoring.surgery_error(found, components, reference, sample)
                counts = self._counts(found, components)
            with self.timed("evidence"):
                self._held_out(folder, components, self._structure(arrays, counts))
                arrays["thresholds"] = self._thresholds(components)
            with self.timed("stress"):
                searches = self._stress(folder, components)
            with self.timed("controls"):
                controls = self._controls(pool)
        packed = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
        (folder / MASKS).write_bytes(safetensors.numpy.save(packed))
        measured = {"surgery_error": error, "counts": counts, "controls": controls}
        return self._description() | measured | {"searches": searches, "curve": outcome.curve}

    def _counts(self, found: Decomposition, components: Sequence[Network]) -> dict[str, Any]:
        inputs, train = self.study.inputs, self.study.split.train
        typical = train[np.argsort(inputs.lengths[train], kind="stable")][[len(train) // 2]]
        example, names = inputs.batch(typical), inputs.network.unit_tensors()
        counts = [scoring.count(component, names, example) for component in components]
        for index, count in enumerate(counts):
            zeroed = sum(int((~keep[index]).sum()) for keep in found.weight_masks.values())
            count["unit_parameters"] -= zeroed
        return {"reference": scoring.count(inputs.network, names, example), "components": counts}

    def _structure(self, arrays: dict[str, np.ndarray], counts: dict[str, Any]) -> dict[str, float]:
        layout = self.study.model.network.layout
        shared = arrays["shared"] if "shared" in arrays else shared_costs(arrays["masks"], layout)
        overlaps = jaccard(shared.sum(0))
        largest = max(count["unit_parameters"] for count in counts["components"])
        return {"overlap": float(overlaps[worst_pair(overlaps)]), "size": largest / layout.total}

    def _held_out(
        self, folder: Path, components: Sequence[Network], structure: dict[str, float]
    ) -> None:
        """The lowest margins come first, and their result is reported before the rest is done."""
        study, logits = self.study, self.study.logits()
        rows = study.split.held_out
        rows = rows[np.argsort(margins(logits[rows]), kind="stable")]
        near, far = np.split(rows, [len(study.low_margin(rows, self.plan.kappa))])
        record_scoring(study.store, self._held_out_id(), self.plan.id)
        first = self._score(components, near, "Scoring the boundary set")
        disagreeing = int((first.argmax(1) != logits[near].argmax(1)).sum())
        stage = "Scoring the other inputs"
        self.progress(stage, 0, len(far), disagreeing=disagreeing, samples=len(near), **structure)
        scores = np.concatenate([first, self._score(components, far, stage)])
        self._write_evidence(folder / EVIDENCE, rows, logits[rows], scores)

    def _stress(self, folder: Path, components: Sequence[Network]) -> dict[str, Any]:
        study = self.study
        stress = study.stress_points(self.plan, self.progress)
        scores = scoring.score_points(components, study.inputs, stress)
        self._write_evidence(folder / STRESS, stress.sources, stress.logits, scores)
        sets = {"stress": stress, "training": study.training_points(self.plan, self.progress)}
        tallies = {name: {"found": len(p), "failed": p.failed} for name, p in sets.items()}
        return tallies | {"ball": asdict(stress.ball)}

    def _thresholds(self, components: Sequence[Network]) -> np.ndarray:
        rng, split = np.random.default_rng(0), self.study.split
        fit = np.concatenate([rng.permutation(split.validation), rng.permutation(split.train)])
        rows = fit[:CALIBRATION_INPUTS]
        scores = self._score(components, rows, "Calibrating detectors")
        return scoring.detector_thresholds(scores, self.study.logits()[rows].argmax(1))

    def _controls(self, pool: Pool) -> dict[str, dict[str, float]]:
        """The disagreement of random masks of the same size, and of no units at all."""
        study, network = self.study, pool.network
        rng = np.random.default_rng([self.plan.settings.seed, 1])
        rows = rng.permutation(study.low_margin(study.split.held_out, self.plan.kappa))
        rows = rows[:CONTROL_INPUTS]
        chance = random_masks(network.layout, pool.classes, self.plan.size(pool.classes), rng)
        controls, progress = {}, prefixed(self.progress, "Controls")
        for name, masks in (("random", chance), ("no_units", np.zeros_like(chance))):
            found = refitted(
                pool, Decomposition(masks, Heads.of(network)), self.plan, rng, progress
            )
            scores = self._score(found.components(network), rows, "Controls: scoring")
            differs = scores.argmax(1) != study.logits()[rows].argmax(1)
            controls[name] = {
                "disagreement": differs.sum() / max(1, len(rows)),
                "samples": len(rows),
            }
        return controls

    def _score(self, components: Sequence[Network], rows: np.ndarray, stage: str) -> np.ndarray:
        return scoring.score_rows(components, self.study.inputs, rows, self.progress, stage)

    def _write_evidence(
        self, path: Path, rows: np.ndarray, logits: np.ndarray, scores: np.ndarray
    ) -> None:
        labels = self.study.labels[rows].astype(np.int32)
        write_columns(path, rows=rows.astype(np.int32), labels=labels, logits=logits, scores=scores)

    def _held_out_id(self) -> str:
        keys = np.sort(self.study.keys[self.study.split.held_out])
        return hashlib.sha256(keys.tobytes()).hexdigest()[:16]

    def _description(self) -> dict[str, Any]:
        study, model = self.study, self.study.model
        return {
            "kind": "run",
            "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "plan": self.plan.to_json(),
            "contract": asdict(self.contract),
            "model": study.subject.model,
            "data": study.subject.data,
            "held_out": self._held_out_id(),
            "model_name": model.name,
            "data_name": study.data.name,
            "inputs": model.kind,
            "classes": model.classes,
            "split": study.split.counts(),
            "training_rows_known": model.training_rows_known,
            "layout": model.network.layout.to_json(),
            "device": str(model.network.device),
            "versions": {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
            "seconds": {stage: round(seconds, 2) for stage, seconds in self.seconds.items()},
        }
