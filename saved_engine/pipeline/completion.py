"""The evidence that a verdict does not wait for: far inputs, the stress set and the controls."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import msgspec
import numpy as np

from saved_engine.devices import exact_float32
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import Heads
from saved_engine.masks.selection import random_masks
from saved_engine.models.network import Network
from saved_engine.pipeline import scoring
from saved_engine.pipeline.evidence import EvidenceWriter, write_masks
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.methods import refitted
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.plan import ENGINE
from saved_engine.runs.record import (
    BoundarySearches,
    Control,
    Controls,
    RunRecord,
    SearchTally,
    StageRecord,
)
from saved_engine.runs.stored_run import EVIDENCE, STRESS, WHOLE, StoredRun
from saved_engine.storage.checkpoints import Checkpoint
from saved_engine.storage.folders import Entry


def complete(run: StoredRun, *, device: str | None = None, progress: Progress = silent) -> Entry:
    """The run with all its evidence, computed and stored if need be."""
    if EVIDENCE in run.entry.files:
        return run.entry

    def build(folder: Path) -> RunRecord:
        progress("Loading the model and the data", 0, 1)
        loaded = LoadedSubject.open(run.store, run.plan.subject, device)
        loaded.logits(progress)
        writer = EvidenceWriter(loaded, run.plan, progress, checkpoint, dict(run.record.seconds))
        network = loaded.model.network
        with exact_float32():
            with writer.timed("evidence"):
                components = Decomposition.from_arrays(run.learned, network).components(network)
                _held_out(folder, writer, components, run.nearest)
                write_masks(folder, run.learned | {"thresholds": _thresholds(writer, components)})
            with writer.timed("stress"):
                searches = _stress(folder, writer, components)
            with writer.timed("controls"):
                controls = _controls(writer)
        return msgspec.structs.replace(
            run.record, controls=controls, searches=searches, seconds=writer.seconds
        )

    with run.store.checkpoint(WHOLE, run.entry_key) as checkpoint:
        return run.store.ensure(WHOLE, run.entry_key, build, of=run.id)


def _held_out(
    folder: Path, writer: EvidenceWriter, components: Sequence[Network], near: Evidence
) -> None:
    """The boundary set keeps the scores that gave the verdict."""
    rows = writer.loaded.judged_rows(writer.plan)
    far = rows[~np.isin(rows, near.rows)]
    writer.write_scores(
        folder / EVIDENCE,
        np.concatenate([near.rows, far]),
        np.concatenate([near.logits, writer.loaded.logits()[far]]),
        np.concatenate([near.scores, writer.score(components, far, "Scoring the other inputs")]),
    )


def _thresholds(writer: EvidenceWriter, components: Sequence[Network]) -> np.ndarray:
    rng, split = np.random.default_rng(0), writer.loaded.split
    fit = np.concatenate([rng.permutation(split.validation), rng.permutation(split.train)])
    rows = fit[: writer.plan.settings.controls]
    scores = writer.score(components, rows, "Calibrating detectors")
    return scoring.detector_thresholds(scores, writer.loaded.logits()[rows].argmax(1))


def _stress(
    folder: Path, writer: EvidenceWriter, components: Sequence[Network]
) -> BoundarySearches:
    loaded, plan, progress = writer.loaded, writer.plan, writer.progress
    made = loaded.stress_points(plan, progress)
    stress = made.from_sources(loaded.judged_rows(plan))
    scores = scoring.score_points(components, loaded.inputs, stress, progress, writer.checkpoint)
    writer.write_scores(folder / STRESS, stress.sources, stress.logits, scores)
    training = loaded.training_points(plan, progress)
    return BoundarySearches(
        SearchTally(len(training), training.failed), SearchTally(len(made), made.failed), made.ball
    )


def _controls(writer: EvidenceWriter) -> Controls:
    """The disagreement of random masks of the same size, and of no units at all."""
    size = writer.plan.size(len(writer.loaded.model.classes))
    return Controls(
        random=_control(writer, "Random masks", size), no_units=_control(writer, "No units", 0.0)
    )


class _ControlRecord(StageRecord, frozen=True):
    control: Control


def _control(writer: EvidenceWriter, name: str, size: float) -> Control:
    """A cached stage, since γ matters to it only through the size, and η not at all at size 0."""
    loaded, plan, settings = writer.loaded, writer.plan, writer.plan.settings

    def build(folder: Path, checkpoint: Checkpoint) -> _ControlRecord:
        pool, rng = loaded.pool(plan, writer.progress), np.random.default_rng([settings.seed, 1])
        network, progress = pool.network, prefixed(writer.progress, name)
        rows = rng.permutation(loaded.low_margin(loaded.judged_rows(plan), plan.kappa))
        rows = rows[: settings.control_samples]
        found = Decomposition(
            random_masks(network.layout, pool.classes, size, rng), Heads.of(network)
        )
        found = refitted(pool, found, settings.control_refit_passes, rng, progress, checkpoint)
        scores = scoring.score_rows(
            found.components(network), loaded.inputs, rows, progress, "Scoring", checkpoint
        )
        differs = scores.argmax(1) != loaded.logits()[rows].argmax(1)
        control = Control(float(differs.sum() / max(1, len(rows))), len(rows))
        return _ControlRecord("control", loaded.subject.id, control)

    key = [ENGINE, size, plan.kappa, plan.root, asdict(settings)]
    return loaded.stage("control", key, build).record(_ControlRecord).control
