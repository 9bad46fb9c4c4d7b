"""The evidence beyond a run's boundary set. Each function builds one part."""

import time
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from saved_engine.contract import boundary_count
from saved_engine.data.copies import copy_keys
from saved_engine.data.independence import rows_as_they_come
from saved_engine.devices import exact_float32
from saved_engine.masks.selection import random_masks
from saved_engine.models.network import Network
from saved_engine.pipeline import scoring
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import prefixed
from saved_engine.runs import parts
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.parts import Control, SearchTally
from saved_engine.runs.plan import ENGINE
from saved_engine.runs.record import StageRecord
from saved_engine.runs.run import Workspace
from saved_engine.storage.arrays import read_columns, write_columns
from saved_engine.storage.checkpoints import Checkpoint
from saved_engine.storage.records import Record, identity

FLIPS = "flips.parquet"


def _builder(build: Callable[[Workspace, LoadedSubject], Record]) -> Callable[[Workspace], Record]:
    """Loads the model and the data for `build`, and times it."""

    @wraps(build)
    def timed(space: Workspace) -> Record:
        loaded = LoadedSubject.of(space.run, space.device, space.progress)
        start = time.perf_counter()
        with exact_float32():
            record = build(space, loaded)
        return replace(record, seconds=round(time.perf_counter() - start, 2))

    return timed


def _components(space: Workspace, loaded: LoadedSubject) -> Sequence[Network]:
    return loaded.decomposition(space.run).components(loaded.model.network)


@_builder
def score_held_out(space: Workspace, loaded: LoadedSubject) -> parts.EvidenceRecord:
    """The inputs that gave the verdict keep the scores that they had."""
    run, components = space.run, _components(space, loaded)

    def scored(rows: np.ndarray, stage: str) -> Evidence:
        return loaded.scored(components, rows, space.progress, space.checkpoint, stage)

    rows, near = loaded.judged_rows(run.plan), run.nearest
    others = scored(rows[~np.isin(rows, near.rows)], "Scoring the other inputs")
    every = loaded.evidence(near.rows, near.logits, near.scores) + others
    every.by_margin().write(space.folder / parts.EVIDENCE_FILE)
    fit = scored(loaded.split.fit_shuffled[: run.plan.settings.controls], "Calibrating detectors")
    return parts.EvidenceRecord(scoring.detector_thresholds(fit.scores, fit.reference).tolist())


@_builder
def score_stress_set(space: Workspace, loaded: LoadedSubject) -> parts.StressRecord:
    plan, progress = space.run.plan, space.progress
    made = loaded.stress_points(plan, progress)
    stress, components = made.from_sources(loaded.judged_rows(plan)), _components(space, loaded)
    stage = "Scoring the stress set"
    scores = scoring.score_rows(
        components,
        loaded.inputs,
        stress.sources,
        progress,
        stage,
        space.checkpoint,
        stress.displace,
    )
    loaded.evidence(stress.sources, stress.logits, scores).write(space.folder / parts.STRESS_FILE)
    training = loaded.training_points(plan, progress)
    return parts.StressRecord(
        SearchTally(len(training), training.failed), SearchTally(len(made), made.failed), made.ball
    )


@_builder
def score_repeats(space: Workspace, loaded: LoadedSubject) -> parts.RepeatsRecord:
    """Rows with copies are scored wherever the split put them: they will come again as they are."""

    def build(folder: Path, _: Checkpoint) -> StageRecord:
        write_columns(folder / "copies.parquet", keys=copy_keys(loaded.data, loaded.model.view))
        return StageRecord("copies", loaded.subject.id)

    copies = read_columns(loaded.stage("copies", [], build).file("copies.parquet"))["keys"]
    judged, start = loaded.judged_rows(space.run.plan), loaded.subject.held_out_from or 0
    repeats, singles = rows_as_they_come(copies, judged, start)
    _, first, places = np.unique(loaded.keys[repeats], return_index=True, return_inverse=True)
    components, stage = _components(space, loaded), "Scoring rows that have copies"
    logits = loaded.inputs.logits(repeats[first], space.progress, stage)
    scores = scoring.score_rows(components, loaded.inputs, repeats[first], space.progress, stage)
    repeated = loaded.evidence(repeats, logits[places], scores[places])
    repeated.write(space.folder / parts.REPEATS_FILE)
    write_columns(space.folder / parts.SINGLES_FILE, rows=singles, groups=loaded.groups_of(singles))
    return parts.RepeatsRecord()


@_builder
def score_controls(space: Workspace, loaded: LoadedSubject) -> parts.ControlsRecord:
    """Random masks of the run's size, and no units at all, on inputs in and out of the boundary
    set. Weighted by how many each stands for, those give a rate for any κ."""
    run, rng = space.run, np.random.default_rng(0)
    rows, count = loaded.judged_rows(run.plan), run.plan.settings.control_samples
    near, far = np.split(np.arange(len(rows)), [boundary_count(len(rows), run.plan.kappa)])
    drawn = [rng.permutation(near)[:count], rng.permutation(far)[: count // 2]]
    shares = [len(near) / max(1, len(drawn[0])), len(far) / max(1, len(drawn[1]))]
    places, size = np.concatenate(drawn), round(float(run.sizes.max()), 2)
    flips = {
        "random": _control(space, loaded, rows[places], "Random masks", size),
        "no_units": _control(space, loaded, rows[places], "No units", 0.0),
    }
    write_columns(
        space.folder / parts.CONTROLS_FILE,
        ranks=(places + 0.5) / len(rows),
        weights=np.repeat(shares, list(map(len, drawn))),
        **flips,
    )
    own = [one[: len(drawn[0])] for one in flips.values()]
    random, no_units = (Control(float(one.sum() / max(1, len(one))), len(one)) for one in own)
    return parts.ControlsRecord(random, no_units, run.plan.kappa)


def _control(
    space: Workspace, loaded: LoadedSubject, rows: np.ndarray, name: str, size: float
) -> np.ndarray:
    """Bool [row]. It is a cached stage, since γ and η matter to it only through the size."""
    plan, settings = space.run.plan, space.run.plan.settings

    def build(folder: Path, checkpoint: Checkpoint) -> StageRecord:
        search = loaded.search(plan, prefixed(space.progress, name), checkpoint)
        network, rng = loaded.model.network, np.random.default_rng([settings.seed, 1])
        masks = random_masks(network.layout, search.pool.classes, size, rng)
        unfitted = search.result(masks).decomposition
        found = search.finished(unfitted, settings.control_refit_passes, stream=1)
        scored = loaded.scored(found.components(network), rows, search.progress, checkpoint)
        write_columns(folder / FLIPS, differs=scored.differs)
        return StageRecord("control", loaded.subject.id)

    key = [ENGINE, size, plan.kappa, plan.root, identity(settings)]
    return read_columns(loaded.stage("control flips", key, build).file(FLIPS))["differs"]
