"""Making the experiments of a diagnosis that the store lacks."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from saved_engine.contract import Contract, margin_threshold, margins
from saved_engine.devices import exact_float32
from saved_engine.diagnosis.blame import Blame, BlameRecord
from saved_engine.diagnosis.drift import measure_similarity
from saved_engine.diagnosis.entanglement import layer_members
from saved_engine.diagnosis.inquiry import TRIAL_INPUTS, trial_inputs
from saved_engine.diagnosis.responses import measure_responses
from saved_engine.diagnosis.results import Experiment, StoredResults
from saved_engine.diagnosis.survey import Survey, SurveyRecord, entry_id
from saved_engine.diagnosis.trials import KIND, Trial, TrialRecord, write_arrays
from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.network import Batch
from saved_engine.pipeline.blame import unit_gains
from saved_engine.pipeline.execute import execute, start_of
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.methods import find_masks
from saved_engine.pipeline.scoring import score_rows
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.catalogue import refinement
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint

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
        return Decomposition.from_arrays(self.run.learned, self.loaded.model.network)

    @cached_property
    def rows(self) -> np.ndarray:
        """Fit inputs as near the boundary as the held-out ones; the validation slice's first."""
        loaded, rng = self.loaded, np.random.default_rng(0)
        margin = margins(loaded.logits())
        tau = margin_threshold(margin[loaded.split.held_out], self.run.contract.kappa)
        fit = np.concatenate(
            [rng.permutation(loaded.split.validation), rng.permutation(loaded.split.train)]
        )
        tau = max(
            tau,
            margin_threshold(
                margin[fit], min(1, TRIAL_INPUTS[0] / len(fit), self.run.contract.kappa)
            ),
        )
        return fit[margin[fit] <= tau][: trial_inputs(len(self.run.classes))]

    def trial(self, experiment: Experiment) -> Trial:
        name, progress = self.trial_id(experiment), prefixed(self.progress, experiment.name)

        def build(folder: Path, checkpoint: Checkpoint) -> TrialRecord:
            found, network = self.found, self.loaded.model.network
            if plan := experiment.plan:
                pool, start = self.loaded.pool(plan, progress), start_of(self.run.store, plan)
                found = find_masks(pool, plan, start, progress, checkpoint).decomposition
            differs = self._scored(found, self.rows, progress, checkpoint).differs
            return Trial(
                experiment.kind, experiment.name, *found.size_and_overlap(network), differs
            ).write(folder)

        return Trial.read(self.run.store.ensure_resumably(KIND, name, build))

    def refined(self, contract: Contract) -> StoredRun:
        progress = prefixed(self.progress, f"Confirming size {1 - contract.eta:.0%}")
        plan = refinement(self.run, contract)
        made = execute(
            self.run.store,
            plan,
            contract,
            device=self.device,
            progress=progress,
            verdict_only=contract.judged_on == "natural",
        )
        return self.run.of(made.entry, made.store).under(contract)

    def blame(self) -> Blame:
        def build(folder: Path, checkpoint: Checkpoint) -> BlameRecord:
            network, layout = self.loaded.model.network, self.run.layout
            scored = self._scored(self.found, self.rows[:BLAMED_INPUTS], self.progress)
            members = torch.tensor(
                layer_members(layout).T, dtype=torch.float32, device=network.device
            )
            by_unit = np.zeros(self.found.masks.shape, np.float32)

            def by_layer(batch: Batch, at: np.ndarray) -> torch.Tensor:
                gains = unit_gains(network, self.found, batch, scored.rivals[at], MIDPOINTS)
                flips = scored.differs[at]
                np.add.at(by_unit, scored.rivals[at][flips], gains.cpu().numpy()[flips])
                return gains.sum(1) @ members

            stage, own = "Blaming the cut units", checkpoint.part(by_unit=by_unit)
            terms = self.loaded.inputs.map(by_layer, scored.rows, self.progress, stage, own)
            first, second = np.take_along_axis(scored.logits - scored.scores, scored.rivals, 1).T
            write_arrays(
                folder,
                by_layer=terms,
                errors=first - second,
                by_unit=by_unit,
                flipped=scored.differs,
            )
            return BlameRecord(self.run.id)

        self.run.store.ensure_resumably(KIND, self.blame_id, build)
        return super().blame()

    def survey(self) -> Survey:
        def build(folder: Path) -> SurveyRecord:
            responses = measure_responses(self.loaded, self.progress)
            similarity = measure_similarity(self.loaded, self.found, self.progress)
            return Survey(self.run.layout, *responses, similarity).write(folder, self.run.id)

        return Survey.read(self.run.store.ensure(KIND, entry_id(self.run, "diagnosis"), build))

    def _scored(
        self,
        found: Decomposition,
        rows: np.ndarray,
        progress: Progress,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> Evidence:
        loaded = self.loaded
        components = found.components(loaded.model.network)
        with exact_float32():
            scores = score_rows(components, loaded.inputs, rows, progress, "Scoring", checkpoint)
        return Evidence(rows, loaded.labels[rows], loaded.logits()[rows], scores)
