"""The learning rates and schedule that suit a model and a length of run."""

import math
from dataclasses import dataclass, replace

import numpy as np

from saved_engine.masks.pool import TrainingPool

STEPS_A_PROBE = 9  # so that the first ranking stays a small part of a short run
SCORE_TRAVEL, HIGHEST_RATE = 2.8, 0.07  # steps × score rate, in a short cold run on text
FULL_STEPS, MOST_PENALTY = 300, 8
WARM_TRAVEL, HIGHEST_WARM_RATE, WARM_PROBE_STEPS = 4.0, 0.04, 6


@dataclass(frozen=True)
class Recipe:
    score_rate: float = 0.03  # scores start spread over [0, 2]
    head_rate: float = 0.006
    multiplier_rate: float = 0.5
    stiffness: float = 10.0  # of the overlap penalty; it damps the multipliers' swings
    noise: float = 0.1
    probe_steps: int = 12  # batches that the first scores are measured on
    full_pace_share: float = 0.5  # of the steps; the learning rates then fall to zero
    floor_below_pace: float = 0.0  # the second-moment floor applies below this pace: see `Learner`

    def pace(self, done: int, steps: int) -> float:
        """The share of the full learning rates."""
        return min(1.0, (1 - done / steps) / (1 - self.full_pace_share))

    def with_overlap_penalty_times(self, times: float) -> "Recipe":
        """Harder on overlap. What is still over γ at the end is dropped, which costs more."""
        return replace(
            self, stiffness=times * self.stiffness, multiplier_rate=times * self.multiplier_rate
        )

    @classmethod
    def suiting(
        cls, pool: TrainingPool, steps: int, gamma: float, start_overlap: float | None
    ) -> "Recipe":
        """`start_overlap` is that of a warm start's masks.

        The second-moment floor helps convolutional networks and MLPs from the first step.

        A transformer's scores must first move freely, to share its units out among the classes.
        It gains from the floor once the learning rate decays, or if it starts within γ already.
        On text, a higher learning rate makes up for fewer steps. On images it does harm.
        A warm start, or a short run on text, has few steps in which to reach γ.
        """
        within_gamma = start_overlap is not None and start_overlap <= gamma
        from_the_start = within_gamma or not pool.network.has_attention
        usual = cls(
            probe_steps=probe_steps(steps), floor_below_pace=math.inf if from_the_start else 1.0
        )
        if start_overlap is not None:
            rate = float(np.clip(WARM_TRAVEL / steps, cls.score_rate, HIGHEST_WARM_RATE))
            probes = min(usual.probe_steps, WARM_PROBE_STEPS)
            return replace(usual, score_rate=rate, probe_steps=probes).with_overlap_penalty_times(2)
        if pool.inputs.kind.has_tokens:
            rate = float(np.clip(SCORE_TRAVEL / steps, cls.score_rate, HIGHEST_RATE))
            penalty = float(np.clip((FULL_STEPS / steps) ** 1.5, 1, MOST_PENALTY))
            return replace(
                usual, score_rate=rate, full_pace_share=0, floor_below_pace=0.8
            ).with_overlap_penalty_times(penalty)
        return usual


def probe_steps(steps: int) -> int:
    return min(Recipe.probe_steps, 1 + steps // STEPS_A_PROBE)
