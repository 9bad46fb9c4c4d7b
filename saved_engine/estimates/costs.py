"""What a run will cost: its passes are counted, and priced at rates measured on this machine."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch

from saved_engine.data.dataset import Dataset
from saved_engine.devices import abilities, exact_float32, halving
from saved_engine.masks.compensation.calibration import flops_needed
from saved_engine.masks.heads import Heads, inputs_a_head
from saved_engine.masks.lbmask import Learner, LearnerState
from saved_engine.masks.pool import TrainingPool, fitting_batch
from saved_engine.masks.recipe import Recipe, probe_steps
from saved_engine.masks.selection import random_masks
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.network import Batch, Network
from saved_engine.pipeline.evidence import SURGERY_INPUTS
from saved_engine.replay import replayed
from saved_engine.runs.methods import METHODS
from saved_engine.runs.plan import Settings

TIMED_SECONDS = 0.6  # for each rate, unless one batch takes longer
TIMED_STEPS = 16
TRIAL_ROWS = 512
PASSES_A_SEARCH = 16  # of PGD and bisection together, in passes of the reference

PASSES_A_CALIBRATION, TUNING_TRIALS, TIMED_SIDE = 3.5, 5, 768
# Refitted components keep the layers of most arithmetic, and are rebuilt for each part of the
# evidence. This factor is DistilBERT's; a ResNet-18 needs none.
UNCOUNTED_IF_REFITTING = 1.35

T = TypeVar("T")


@dataclass(frozen=True)
class Workload:
    fit: int  # rows
    held_out: int
    settings: Settings

    @property
    def judged(self) -> int:
        return min(self.held_out, self.settings.judged_rows or self.held_out)

    def changed(self, **settings: Any) -> "Workload":
        return replace(self, settings=replace(self.settings, **settings))


@dataclass(frozen=True)
class Rates:
    """Seconds for one input of average length."""

    reference: float
    component: float
    learning: float  # under its three masks, forward and back
    cut: float  # for one component, whatever the inputs
    classes: int
    no_units: float = 0.15  # a component without any, against one of the usual size
    calibration: float = 0.0
    refit: float = 0.0  # of one component's kept weights, whatever the inputs

    @classmethod
    def measure(cls, pool: TrainingPool, size: float, batch: int) -> "Rates":
        """`size` is the share of units that a component keeps."""
        network, rng = pool.network, np.random.default_rng(0)
        start = time.perf_counter()
        (mask,) = random_masks(network.layout, 1, size, rng)
        component = Heads.of(network).on(network, 0).cut(mask)
        cut = time.perf_counter() - start
        with exact_float32():
            passes = _pass_seconds(pool, network), _pass_seconds(pool, component)
            empty = _pass_seconds(pool, network.cut(np.zeros(network.layout.units, bool)))
        batch, _ = fitting_batch(pool.inputs, pool.sources, batch)
        learning = halving(partial(_learning_seconds, pool, size), batch)
        square = torch.ones(TIMED_SIDE, TIMED_SIDE)
        a_flop = _timed([square] * 4, square.mm, lambda _: 2 * TIMED_SIDE**3, square.device)
        gram, solve = (a_flop * flops for flops in flops_needed(network))
        calibration = PASSES_A_CALIBRATION * passes[0] + gram
        return cls(*passes, learning, cut, pool.classes, empty / passes[1], calibration, solve)

    def of_a_draw(self, settings: Settings) -> float:
        """Seconds for each of steps × batch inputs, which also sizes the calibration and heads."""
        learning = METHODS[settings.method].learns * self.learning
        return learning + settings.refits * self.calibration / 2 + 2 * self.component

    def stages(self, work: Workload, kappa: float) -> dict[str, float]:
        """Seconds, by the stages that a run records."""
        settings, classes = work.settings, self.classes
        all_components, cutting = classes * self.component, classes * self.cut
        search = PASSES_A_SEARCH * self.reference
        points = min(settings.useful_points, 4 * work.fit)
        stress = min(settings.useful_points // 2, kappa * work.held_out)
        steps = METHODS[settings.method].learns * (settings.steps + probe_steps(settings.steps))
        refitting = settings.refits * classes * self.refit
        calibrated = settings.calibration_inputs(classes)
        tuning = TUNING_TRIALS * (refitting + cutting + calibrated / 6 * self.component)

        def refit(passes: int) -> float:
            heads = min(inputs_a_head(passes, classes), work.fit + points)
            return heads * all_components + cutting + refitting

        near = kappa * work.judged
        scored = work.judged - near + min(settings.controls, work.fit)
        control = refit(settings.control_refit_passes) + cutting
        control += (
            min(settings.control_samples, near)
            + min(settings.control_samples / 2, work.judged - near)
        ) * all_components
        calibration = {"calibration": calibrated * self.calibration + tuning}
        rest = {
            "masks": steps * settings.batch * self.learning + refit(settings.refit_passes),
            **(calibration if settings.refits else {}),
            "surgery": cutting + SURGERY_INPUTS * (all_components + classes * self.reference),
            "verdict": near * all_components,
            "evidence": scored * all_components + cutting,
            "stress": stress * (search + all_components * work.judged / work.held_out),
            "controls": (1 + self.no_units) * control,
        }
        more = UNCOUNTED_IF_REFITTING if settings.refits else 1
        return {
            "reference": (work.fit + work.held_out) * self.reference,
            "boundary": points * search,
        } | {stage: more * seconds for stage, seconds in rest.items()}


def _pass_seconds(pool: TrainingPool, network: Network) -> float:
    inputs, rows = pool.inputs, pool.sources[: pool.natural]

    def per_position(chunk: int) -> float:
        inputs.chunk = chunk
        chunks = list(inputs.chunks(rows))
        order = np.random.default_rng(0).permutation(len(chunks))
        batches = (inputs.batch(rows[chunks[at]]) for at in order)
        return _timed(batches, lambda batch: network(batch).cpu(), _positions, network.device)

    with torch.no_grad():
        return halving(per_position, inputs.chunk) * float(inputs.lengths[rows].mean())


def _learning_seconds(pool: TrainingPool, size: float, batch: int) -> float:
    rng, network = np.random.default_rng(0), pool.network
    scores = rng.uniform(0, 2, (pool.classes, network.layout.units))
    start = LearnerState(scores, Heads.of(network), np.zeros((pool.classes, pool.classes)))
    learner = Learner(pool.inputs, start, size, 1.0, Recipe())
    step = replayed(learner.step, network.device) if network.can_be_recorded else learner.step
    draws = list(pool.draws(TIMED_STEPS, max(2, batch), rng))
    per_position = _timed(
        draws, lambda one: step(one, 1.0).cpu(), lambda one: _positions(one.batch), network.device
    )
    return per_position * float(np.mean([_positions(one.batch) / len(one.batch) for one in draws]))


def _timed(
    batches: Iterable[T],
    work: Callable[[T], object],
    positions: Callable[[T], int],
    device: torch.device,
) -> float:
    """Seconds a position, after a warm-up. A device that records steps needs one for each shape."""
    timings: list[tuple[float, int]] = []
    for batch in batches:
        if not timings or abilities(device).records_steps:
            work(batch)
        start = time.perf_counter()
        work(batch)
        timings.append((time.perf_counter() - start, positions(batch)))
        seconds, count = np.sum(timings, axis=0)
        if len(timings) > 1 and seconds > TIMED_SECONDS:
            break
    return float(seconds / count)


def _positions(batch: Batch) -> int:
    """Tokens with their padding; an image or a row of numbers is one position."""
    return len(batch) if batch.present is None else batch.present.numel()


def trial_pool(model: Model, data: Dataset, rows: np.ndarray) -> TrainingPool:
    """A sample of `rows` to time passes on. Its targets are random: time ignores them."""
    rng = np.random.default_rng(0)
    sample = data.subset(rng.permutation(rows)[:TRIAL_ROWS])
    logits = rng.standard_normal((len(sample), len(model.classes)), np.float32)
    return TrainingPool(Inputs(model, sample), np.arange(len(sample)), logits, 1.0, None)
