"""Training the lesson's networks and learning their masks, with the engine that runs use."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from saved_engine.boundary.points import default_ball, generate
from saved_engine.contract import Contract, boundary_set, margins
from saved_engine.data import Dataset
from saved_engine.lesson import prepared
from saved_engine.lesson.prepared import Lesson, LessonRecord
from saved_engine.lesson.toys import Toy
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import Heads
from saved_engine.masks.lbmask import Learner, LearnerState
from saved_engine.masks.learning import learn
from saved_engine.masks.pool import TrainingPool
from saved_engine.masks.recipe import Recipe
from saved_engine.models.graph import GraphNetwork
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.network import Network
from saved_engine.models.tracing import trace
from saved_engine.pipeline.finding import MaskSearch, find_masks
from saved_engine.progress import silent
from saved_engine.runs.plan import Plan, Settings, Subject
from saved_engine.storage.arrays import write_arrays
from saved_engine.training.architectures import mlp
from saved_engine.training.loop import Schedule, fit, seeded

WIDTHS = (24, 24)  # as many neurons as can be drawn and clicked
TRAINING_POINTS = 100  # a class
SCHEDULE = Schedule(epochs=400, learning_rate=0.02, batch=500)
SETTINGS = Settings(steps=600, batch=128, points=1024)
REFINEMENT_STEPS = 300
MOMENTS = (0, 10, 20, 30, 50, 80, 120, 200, 300, 400, 500, SETTINGS.steps)
STATE = ("scores", "weight", "bias", "multipliers")


def prepare(toy: Toy, folder: Path) -> LessonRecord:
    """Write all that `Lesson` reads."""
    networks = [train(toy, seed) for seed in range(1 + prepared.TWINS)]
    reference, pool = networks[0], pool_of(toy, networks[0])
    film, state = _filmed(pool)
    deep = find_masks(MaskSearch(pool, _plan(prepared.DEEP_CUT, REFINEMENT_STEPS), state))
    arrays = {
        f"network:{name}": np.stack([network.tensors[name].numpy() for network in networks])
        for name in reference.tensors
    }
    arrays |= _stacked(film, "film:masks", "film:weight", "film:bias")
    arrays |= _stacked([deep.decomposition], "deep:masks", "deep:weight", "deep:bias")
    parts = (state.scores, state.heads.weight, state.heads.bias, state.multipliers)
    arrays |= {f"state:{name}": part for name, part in zip(STATE, parts, strict=True)}
    write_arrays(folder / prepared.ARRAYS, arrays)
    hidden = [node["name"] for node in reference.config["nodes"] if node["op"] == "linear"]
    return LessonRecord(toy, reference.config, [*hidden, "head"], reference.layout, list(MOMENTS))


def train(toy: Toy, seed: int) -> Network:
    sample, labels = toy.sample(TRAINING_POINTS * toy.classes, seed)
    points, lengths = torch.as_tensor(sample), np.ones(len(labels), int)
    with seeded(seed):
        module = mlp(2, toy.classes, WIDTHS)
    fit(module, lambda rows: module(points[rows]), labels, lengths, SCHEDULE, silent, seed)
    return trace(module.requires_grad_(False), (2,), {})


def pool_of(toy: Toy, network: Network) -> TrainingPool:
    """Fit points, and boundary points that PGD and bisection made from the closest calls."""
    data = Dataset.from_arrays(toy.sample(prepared.FIT, prepared.FIT_SEED)[0])
    inputs = Inputs(Model(toy.shape, network, tuple(toy.names), features=("", "")), data)
    rows, rng = np.arange(len(data)), np.random.default_rng(SETTINGS.seed)
    logits = inputs.logits(rows)
    tau = boundary_set(margins(logits), Contract.kappa)[1]
    sources = np.resize(rows[margins(logits) < tau], SETTINGS.points)
    ball = default_ball(inputs, rows)
    points = generate(
        inputs, sources, logits[sources], tau=tau, ball=ball, rng=rng, progress=silent, stage=""
    )
    return TrainingPool(inputs, rows, logits, Contract.kappa, points)


@cache
def network_of(lesson: Lesson) -> Network:
    """The stored reference, as the engine's network."""
    tensors = {
        name.removeprefix("network:"): torch.tensor(values[0])
        for name, values in lesson.arrays.items()
        if name.startswith("network:")
    }
    return GraphNetwork(lesson.record.config, tensors)


def prepare_refinements(lesson: Lesson, folder: Path) -> dict[str, str]:
    """Write the masks for every stop of the sliders. Stops that ask for one size share theirs."""
    pool = pool_of(lesson.toy, network_of(lesson))
    scores, weight, bias, multipliers = (lesson.arrays[f"state:{name}"] for name in STATE)
    start = LearnerState(scores, Heads(weight, bias), multipliers)
    made: dict[tuple[float, float], Decomposition] = {}
    table = []
    for gamma, eta in prepared.STOPS:
        plan = _plan(Contract(gamma=gamma, eta=eta), REFINEMENT_STEPS)
        if (limits := (gamma, plan.size(lesson.toy.classes))) not in made:
            made[limits] = find_masks(MaskSearch(pool, plan, start)).decomposition
        table.append(made[limits])
    write_arrays(folder / prepared.ARRAYS, _stacked(table, "masks", "head_weight", "head_bias"))
    return {"lesson": lesson.id}


def _stacked(found: list[Decomposition], *names: str) -> dict[str, np.ndarray]:
    """Their masks, head weights and head biases, under these three names."""
    parts = zip(*((each.masks, each.heads.weight, each.heads.bias) for each in found), strict=True)
    return dict(zip(names, map(np.stack, parts), strict=True))


def _plan(contract: Contract, steps: int) -> Plan:
    return Plan.cold(Subject("toy", "toy"), replace(SETTINGS, steps=steps), contract)


def _filmed(pool: TrainingPool) -> tuple[list[Decomposition], LearnerState]:
    """LBMask seen at each of MOMENTS, with its heads refitted. Only the last masks are repaired.

    It starts from random scores: a run's own start is so good on a toy that nothing would move.
    """
    plan, rng = _plan(prepared.FILMED, SETTINGS.steps), np.random.default_rng(SETTINGS.seed)
    scores = rng.uniform(0, 2, (pool.classes, pool.network.layout.units))
    start = LearnerState(scores, Heads.of(pool.network), np.zeros((pool.classes, pool.classes)))
    learner = Learner(pool.inputs, start, plan.size(pool.classes), plan.gamma, Recipe())
    film = []

    def watch(stage: str, done: int, total: int, **metrics: float) -> None:
        if done in MOMENTS:
            masks = learner.masks() if done == total else learner.gates().detach().numpy() > 0.5
            film.append(Decomposition(masks, learner.state().heads))

    learn(learner, pool, steps=SETTINGS.steps, batch=SETTINGS.batch, rng=rng, progress=watch)
    return list(map(MaskSearch(pool, plan).finished, film)), learner.state()
