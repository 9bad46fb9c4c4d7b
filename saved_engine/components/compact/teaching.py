"""What a compact network learns from: inputs near its own boundary, answered by the reference."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from saved_engine.contract import boundary_set, margins
from saved_engine.masks.pool import TrainingPool
from saved_engine.models.network import Batch
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress
from saved_engine.runs.plan import Plan
from saved_engine.training.loop import divergence

BATCH = 48
NEVER = -1e4  # the score of "none of these" when every class is chosen
BLEND = 0.5  # the most that an input is moved towards another
TEMPERATURE = 2.0


def answer_scores(logits: Tensor, chosen: list[int]) -> Tensor:
    """[input, answer] the chosen classes' logits, and then the highest of the others'."""
    others = [at for at in range(logits.shape[1]) if at not in chosen]
    rest = logits[:, others].amax(1, keepdim=True) if others else logits[:, :1] * 0 + NEVER
    return torch.cat([logits[:, chosen], rest], 1)


def as_answer_scores(logits: np.ndarray, chosen: list[int]) -> np.ndarray:
    return answer_scores(torch.tensor(logits), chosen).numpy()


@dataclass(frozen=True, eq=False)
class Teacher:
    pool: TrainingPool
    chosen: list[int]

    @classmethod
    def of(
        cls, loaded: LoadedSubject, plan: Plan, chosen: list[int], progress: Progress
    ) -> "Teacher":
        """Of the run's generated inputs, those count that lie between two of the answers."""
        train, points = loaded.split.train, loaded.training_points(plan, progress)
        own = as_answer_scores(loaded.logits(progress)[train], chosen)
        generated = as_answer_scores(points.logits, chosen)
        near = margins(generated) < boundary_set(margins(own), plan.kappa)[1]
        parts = {name: getattr(points, name)[near] for name in ("sources", "directions", "weights")}
        points = replace(points, logits=generated[near], **parts)
        return cls(TrainingPool(loaded.inputs, train, own, plan.kappa, points), chosen)

    def batches(
        self, steps: int, seed: int, skip: int = 0, size: int = BATCH
    ) -> Iterator[tuple[Batch, Tensor]]:
        """Batches with the reference's scores. Half the inputs are blended, so that few repeat."""
        draws = self.pool.draws(steps, size, np.random.default_rng(seed), skip)
        for step, drawn in enumerate(draws, skip):
            points, rng = drawn.batch.points, np.random.default_rng([seed, step])
            shares = points.new_tensor(rng.uniform(-BLEND, BLEND, len(points)).clip(0))
            batch = drawn.batch.moved(
                points.lerp(points.roll(1, 0), shares.view(-1, *[1] * (points.dim() - 1)))
            )
            with torch.no_grad(), self.pool.inputs.precision():
                logits = self.pool.network(batch)
            yield batch, answer_scores(logits.float(), self.chosen)

    def loss(self, logits: Tensor, wanted: Tensor) -> Tensor:
        return divergence(answer_scores(logits.float(), self.chosen), wanted, TEMPERATURE)
