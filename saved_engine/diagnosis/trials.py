"""Experiments on a run: restore one layer, learn for longer, start afresh, share one mask."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from saved_engine.devices import exact_float32
from saved_engine.diagnosis.restoring import restored
from saved_engine.diagnosis.stored import Trial, TrialKind
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.pool import TrainingPool
from saved_engine.models.network import Network
from saved_engine.pipeline.execute import start_of
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.methods import find_masks
from saved_engine.pipeline.scoring import score_rows
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.plan import Plan
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint

SCORING_PASSES = 10_000  # a trial, shared by all classes
LEAST_INPUTS, MOST_INPUTS = 300, 1_000
FRESH_SHARE, LONGER_SHARE = 1 / 6, 1 / 3  # of the root run's steps
FRESH_SEEDS = 2


@dataclass(eq=False)
class TrialScorer:
    """A run's masks, and the fit inputs on which they and their rivals are scored."""

    run: StoredRun
    loaded: LoadedSubject
    checkpoint: Checkpoint = NO_CHECKPOINT

    @cached_property
    def found(self) -> Decomposition:
        return Decomposition.from_arrays(self.run.learned, self.network)

    @property
    def network(self) -> Network:
        return self.loaded.model.network

    @cached_property
    def rows(self) -> np.ndarray:
        """The validation slice's low margins; that being few, the training rows' fill them up."""
        rng, split = np.random.default_rng(0), self.loaded.split
        parts = [part for part in (split.validation, split.train) if len(part)]
        low = [rng.permutation(self.loaded.low_margin(part, self.run.plan.kappa)) for part in parts]
        count = np.clip(SCORING_PASSES // len(self.run.classes), LEAST_INPUTS, MOST_INPUTS)
        return np.concatenate(low)[:count]

    def score(self, kind: TrialKind, name: str, found: Decomposition, progress: Progress) -> Trial:
        components = found.components(self.network)
        with exact_float32():
            scores = score_rows(
                components,
                self.loaded.inputs,
                self.rows,
                progress,
                "Scoring",
                self.checkpoint.part(kind, name),
            )
        differs = scores.argmax(1) != self.loaded.logits()[self.rows].argmax(1)
        return Trial(kind, name, *found.size_and_overlap(self.network), differs)


def run_trials(scorer: TrialScorer, pool: TrainingPool, progress: Progress) -> Iterator[Trial]:
    """The run's own masks, then each layer restored, then the masks learned in other ways."""
    run, layers = scorer.run, [None, *scorer.network.layout.layers]
    plans = list(_plans(run))
    total, checkpoint = len(layers) + len(plans), scorer.checkpoint
    reports = (prefixed(progress, f"Trial {number + 1} of {total}") for number in range(total))
    yield scorer.score("run", "This run", scorer.found, progress)
    for layer, report in zip(layers, reports, strict=False):
        found = restored(run, pool, layer, report, checkpoint.part("layer", layer))
        yield scorer.score("layer" if layer else "unrestored", layer or "No layer", found, report)
    for (kind, name, plan), report in zip(plans, reports, strict=True):
        result = find_masks(pool, plan, start_of(run.store, plan), report, checkpoint.part(name))
        yield scorer.score(kind, name, result.decomposition, report)


def _plans(run: StoredRun) -> Iterator[tuple[TrialKind, str, Plan]]:
    """Short, to keep a diagnosis near the cost of a run. `follow_ups` has the full-length ones."""
    settings, steps = run.plan.settings, run.root.plan.settings.steps
    more, few = (max(1, round(steps * share)) for share in (LONGER_SHARE, FRESH_SHARE))

    def plan(parent: str | None = None, **changes: Any) -> Plan:
        return replace(run.plan, settings=replace(settings, **changes), parent=parent)

    if run.record.has_scores:
        yield "longer", f"{more:,} more steps", plan(run.id, steps=more)
    for seed in range(settings.seed + 1, settings.seed + 1 + FRESH_SEEDS):
        name = f"LBMask, seed {seed}, {few:,} steps"
        yield "seed", name, plan(method="lbmask", steps=few, seed=seed)
    yield "common", f"One common mask, {few:,} steps", plan(method="common", steps=few)
