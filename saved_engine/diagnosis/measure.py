"""Making the experiments of a diagnosis that the store lacks. This needs torch."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from saved_engine.contract import Contract, boundary_set, margins
from saved_engine.diagnosis import results, surveying
from saved_engine.diagnosis.blame import Blame
from saved_engine.diagnosis.entanglement import layer_members
from saved_engine.diagnosis.inquiry import Diagnosis, investigate
from saved_engine.diagnosis.results import Experiment, NotMeasured, StoredResults, write_result
from saved_engine.errors import DamagedError
from saved_engine.explaining.blame import unit_gains
from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.network import Batch
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.finding import find_masks
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.runs.catalogue import keep
from saved_engine.runs.parts import Part
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import StoredRun, Workspace
from saved_engine.storage.records import Record

BLAMED_INPUTS, MIDPOINTS = 300, 4


def diagnose(
    run: StoredRun,
    device: str | None = None,
    progress: Progress = silent,
    budget: float | None = None,
    on_progress: Callable[[Diagnosis], None] = lambda _: None,
) -> Diagnosis:
    """The run's diagnosis. What the store lacks is measured, until `budget` seconds are over."""
    deadline = time.monotonic() + (budget or math.inf)

    def in_time(stage: str, done: int, total: int, **metrics: float) -> None:
        progress(stage, done, total, **metrics)
        if time.monotonic() > deadline:
            raise NotMeasured

    keep(run)
    return investigate(Laboratory(run, device, in_time), on_progress)


@dataclass(eq=False)
class Laboratory(StoredResults):
    device: str | None
    progress: Progress

    @cached_property
    def loaded(self) -> LoadedSubject:
        return LoadedSubject.of(self.run, self.device, self.progress)

    @cached_property
    def found(self) -> Decomposition:
        return self.loaded.decomposition(self.run)

    @cached_property
    def rows(self) -> np.ndarray:
        """Fit inputs as near the boundary as the held-out ones; the validation slice's first."""
        split, kappa = self.loaded.split, self.run.contract.kappa
        margin, fit = margins(self.loaded.logits()), split.fit_shuffled
        least = boundary_set(margin[fit], min(results.LEAST_INPUTS / len(fit), kappa))[1]
        tau = max(least, boundary_set(margin[split.held_out], kappa)[1])
        return fit[margin[fit] <= tau][: results.trial_inputs(len(self.run.classes))]

    def trial(self, experiment: Experiment) -> results.Trial:
        masks, progress = experiment.masks, prefixed(self.progress, experiment.name)

        def build(space: Workspace, *_: Any) -> results.TrialRecord:
            loaded, network = self.loaded, self.loaded.model.network
            if isinstance(masks, Plan):
                found = find_masks(loaded.search(masks, progress, space.checkpoint)).decomposition
            else:
                found = loaded.decomposition(masks)
            scored = loaded.scored(found.components(network), self.rows, progress, space.checkpoint)
            write_result(space.folder, differs=scored.differs, groups=scored.groups)
            size, overlap = found.size_and_overlap(network)
            return results.TrialRecord(experiment.kind, experiment.name, size, overlap)

        with suppress(NotMeasured, DamagedError):
            return super().trial(experiment)
        owner, key = self.trial_place(experiment)
        owner.ensure(results.TRIAL, *key, build=build, again=True)
        return super().trial(experiment)

    def made(self, plan: Plan, contract: Contract) -> StoredRun:
        progress = prefixed(self.progress, f"A refitted run of size {1 - contract.eta:.0%}")
        return execute(self.run.store, plan, contract, self.device, progress, verdict_only=True)

    def blame(self) -> Blame:
        def build(space: Workspace, kappa: float) -> Record:
            network, rows = self.loaded.model.network, self.rows[:BLAMED_INPUTS]
            scored = self.loaded.scored(self.found.components(network), rows, self.progress)
            members = torch.tensor(layer_members(self.run.layout).T, device=network.device).float()
            by_unit = np.zeros(self.found.masks.shape, np.float32)

            def by_layer(batch: Batch, at: np.ndarray) -> torch.Tensor:
                gains = unit_gains(network, self.found, batch, scored.rivals[at], MIDPOINTS)
                flips = scored.differs[at]
                np.add.at(by_unit, scored.rivals[at][flips], gains.cpu().numpy()[flips])
                return gains.sum(1) @ members

            stage, own = "Blaming the cut units", space.checkpoint.part(by_unit=by_unit)
            terms = self.loaded.inputs.map(by_layer, scored.rows, self.progress, stage, own)
            first, second = np.take_along_axis(scored.logits - scored.scores, scored.rivals, 1).T
            blame = Blame(terms, first - second, by_unit, scored.differs, scored.groups)
            return write_result(space.folder, **vars(blame))

        with suppress(NotMeasured, DamagedError):
            return super().blame()
        self.run.ensure(results.BLAME, self.run.contract.kappa, build=build, again=True)
        return super().blame()

    def survey(self) -> results.Survey:
        self._ensure(results.SURVEY, surveying.measure_survey)
        return super().survey()

    def map_layers(self) -> None:
        """Store a UMAP of every layer. It is a stage apart because UMAP is slow to start."""
        self._ensure(results.LAYER_MAPS, surveying.lay_out)

    def _ensure(self, part: Part, measure: Callable[..., NamedTuple]) -> None:
        def build(space: Workspace) -> Record:
            arrays = measure(self.loaded, self.found, self.progress)._asdict()
            return write_result(space.folder, **arrays)

        self.run.ensure(part, build=build)
