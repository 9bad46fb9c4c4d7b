"""One input under study: as it was given, or as the stress set moved it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from saved_engine.data.dataset import Dataset
from saved_engine.errors import InputError
from saved_engine.models.inputs import Inputs
from saved_engine.models.network import Batch
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.scoring import scores_of
from saved_engine.runs.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Specimen:
    loaded: LoadedRun
    source: Dataset  # of one row
    batch: Batch
    scored: Evidence

    @classmethod
    def of(cls, loaded: LoadedRun, one: Dataset) -> "Specimen":
        return cls(
            loaded, one, Inputs(loaded.model, one).batch(np.zeros(1, int)), loaded.score(one)
        )

    @classmethod
    def at(cls, loaded: LoadedRun, row: int, generated: bool) -> "Specimen":
        """A position in the run's data or, if `generated`, the stress set's point from there."""
        run = loaded.run
        found = cls.of(loaded, run.data.subset([row]))
        if not generated:
            return found
        points = LoadedSubject.open(run.store, run.plan.subject, "cpu").stress_points(run.plan)
        batch = points.displace(found.batch, np.flatnonzero(points.sources == row)[:1])
        scored = run.stress[run.stress.rows == row]
        if not np.allclose(loaded.model.network(batch).cpu(), scored.logits, atol=0.01):
            raise InputError(
                "This generated input is not stored, and cannot be made again on this machine. "
                "Judge on natural inputs to look at its source."
            )
        return cls(loaded, found.source, batch, scored)

    @property
    def gaps(self) -> dict[str, Callable[[Batch], Tensor]]:
        """For each model, the score of the reference's class less that of its rival."""
        pair, signs = self.scored.rivals[0].tolist(), self.batch.points.new_tensor([1, -1])
        components = [self.loaded.components[index] for index in pair]
        return {
            "reference": lambda batch: self.loaded.model.network(batch)[:, pair] @ signs,
            "components": lambda batch: scores_of(components, batch) @ signs,
        }

    def what_if(self, restore: Sequence[tuple[int, int]]) -> Evidence:
        """The scores with these (class, unit) put back. No run changes."""
        scores = self.scored.scores.copy()
        for index in {index for index, _ in restore}:
            units = [unit for owner, unit in restore if owner == index]
            scores[:, [index]] = scores_of([self.loaded.component(index, units)], self.batch).cpu()
        return replace(self.scored, scores=scores)
