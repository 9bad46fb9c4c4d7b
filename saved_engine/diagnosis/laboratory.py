"""Making the experiments of a diagnosis that the store lacks."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from saved_engine.contract import Contract, boundary_set, margins
from saved_engine.diagnosis.blame import BLAME, Blame
from saved_engine.diagnosis.drift import measure_similarity
from saved_engine.diagnosis.entanglement import layer_members
from saved_engine.diagnosis.responses import measure_responses
from saved_engine.diagnosis.results import (
    LEAST_INPUTS,
    Experiment,
    NotMeasured,
    StoredResults,
    trial_inputs,
)
from saved_engine.diagnosis.survey import SURVEY, Survey
from saved_engine.diagnosis.trials import ARRAYS, TRIAL, Trial, TrialRecord
from saved_engine.errors import DamagedError
from saved_engine.explaining.blame import unit_gains
from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.network import Batch
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.finding import find_masks
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import StoredRun, Workspace
from saved_engine.storage.arrays import write_arrays
from saved_engine.storage.records import Record

BLAMED_INPUTS, MIDPOINTS = 300, 4


@dataclass(eq=False)
class Laboratory(StoredResults):
    device: str | None
    progress: Progress

    @cached_property
    def loaded(self) -> LoadedSubject:
        self.progress("Loading the model and the data", 0, 1)
        loaded = LoadedSubject.open(self.run.store, self.run.plan.subject, self.device)
        loaded.logits(self.progress)
        return loaded

    @cached_property
    def found(self) -> Decomposition:
        return Decomposition.from_arrays(self.run.read_components(), self.loaded.model.network)

    @cached_property
    def rows(self) -> np.ndarray:
        """Fit inputs as near the boundary as the held-out ones; the validation slice's first."""
        split, kappa = self.loaded.split, self.run.contract.kappa
        margin, fit = margins(self.loaded.logits()), split.fit_shuffled
        least = boundary_set(margin[fit], min(LEAST_INPUTS / len(fit), kappa))[1]
        tau = max(least, boundary_set(margin[split.held_out], kappa)[1])
        return fit[margin[fit] <= tau][: trial_inputs(len(self.run.classes))]

    def trial(self, experiment: Experiment) -> Trial:
        progress = prefixed(self.progress, experiment.name)

        def build(space: Workspace, *_: Any) -> TrialRecord:
            masks, network, checkpoint = (
                experiment.masks,
                self.loaded.model.network,
                space.checkpoint,
            )
            if isinstance(masks, Plan):
                found = find_masks(self.loaded.search(masks, progress, checkpoint)).decomposition
            else:
                found = Decomposition.from_arrays(masks.read_components(), network)
            scored = self.loaded.scored(
                found.components(network), self.rows, progress, "Scoring", checkpoint
            )
            measured = (*found.size_and_overlap(network), scored.differs, scored.groups)
            return Trial(experiment.kind, experiment.name, *measured).write(space.folder)

        with suppress(NotMeasured, DamagedError):
            return super().trial(experiment)
        owner, key = self.trial_place(experiment)
        owner.ensure(TRIAL, *key, build=build, again=True)
        return super().trial(experiment)

    def made(self, plan: Plan, contract: Contract) -> StoredRun:
        progress = prefixed(self.progress, f"A refitted run of size {1 - contract.eta:.0%}")
        return execute(
            self.run.store,
            plan,
            contract,
            device=self.device,
            progress=progress,
            verdict_only=True,
        )

    def blame(self) -> Blame:
        def build(space: Workspace, kappa: float) -> Record:
            network, layout = self.loaded.model.network, self.run.layout
            scored = self.loaded.scored(
                self.found.components(network), self.rows[:BLAMED_INPUTS], self.progress
            )
            members = torch.tensor(
                layer_members(layout).T, dtype=torch.float32, device=network.device
            )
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
            write_arrays(space.folder / ARRAYS, vars(blame))
            return Record()

        with suppress(NotMeasured, DamagedError):
            return super().blame()
        self.run.ensure(BLAME, self.run.contract.kappa, build=build, again=True)
        return super().blame()

    def survey(self) -> Survey:
        def build(space: Workspace) -> Record:
            responses = measure_responses(self.loaded, self.progress)
            similarity = measure_similarity(self.loaded, self.found, self.progress)
            return Survey(self.run.layout, *responses, similarity).write(space.folder)

        return Survey.read(self.run.ensure(SURVEY, build=build), self.run.layout)
