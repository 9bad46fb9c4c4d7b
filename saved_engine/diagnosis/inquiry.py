"""The experiments of a diagnosis, in order: what limits the run, what would pass, and where.

Each choice follows from the results before it. So the same steps, taken over stored results,
rebuild a diagnosis without torch, as far as it has come.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from saved_engine.contract import Contract
from saved_engine.diagnosis.blame import Blame
from saved_engine.diagnosis.entanglement import Entanglement
from saved_engine.diagnosis.results import Experiment, NotMeasured, StoredResults
from saved_engine.diagnosis.survey import Survey
from saved_engine.diagnosis.trials import Trial, TrialKind
from saved_engine.masks.overlap import FLOOR_SHARE, overlap_floor
from saved_engine.runs.catalogue import refinement
from saved_engine.runs.methods import LBMASK, MAGNITUDE
from saved_engine.runs.plan import WARM_STEPS, Plan
from saved_engine.runs.run import StoredRun

SIZES = (*(step / 20 for step in range(1, 20)), 0.97, 0.98, 0.99, 1.0)
SEARCH_TRIALS, CONFIRMATIONS = 4, 3
SMOOTHING = 0.02  # keeps the ratio of two rates near 1 where both are near 0
TRIAL_INPUTS, TRIAL_PASSES = (300, 1_000), 10_000  # the least and the most; shared by all classes


@dataclass(eq=False)
class Diagnosis:
    """Trials read fit inputs only. A promise in `passes_at` is a real run, scored on held-out."""

    run: StoredRun
    trials: list[Trial] = field(default_factory=list)  # the run's own masks come first
    smallest_size: StoredRun | None = None  # each under the contract that it meets
    smallest_epsilon: StoredRun | None = None
    searched: bool = False
    blame: Blame | None = None
    survey: Survey | None = None
    finished: bool = False

    @classmethod
    def read(cls, run: StoredRun) -> "Diagnosis":
        return investigate(StoredResults(run))

    @property
    def passes_at(self) -> list[StoredRun]:
        return [run for run in (self.smallest_size, self.smallest_epsilon) if run]

    @property
    def entanglement(self) -> Entanglement | None:
        return self.survey.entanglement if self.survey else None

    @property
    def slack(self) -> float:
        """What the bound adds to a rate near ε."""
        verdict, epsilon = self.run.verdict(), self.run.contract.epsilon
        return verdict.bound_at(epsilon) - epsilon

    @property
    def scale(self) -> float:
        """Disagreement is lower on fit inputs. The run, scored on both, says by how much."""
        return (self.run.verdict().disagreement + SMOOTHING) / (
            self.trials[0].disagreement + SMOOTHING
        )

    def forecast(self, trial: Trial) -> float:
        """The trial's disagreement, as held-out inputs would probably show it."""
        if trial.kind == "run":
            return self.run.verdict().disagreement
        return min(1.0, trial.disagreement * self.scale)

    def of_kind(self, kind: TrialKind) -> Trial | None:
        return next((trial for trial in self.trials if trial.kind == kind), None)


def investigate(
    results: StoredResults, on_progress: Callable[[Diagnosis], None] = lambda _: None
) -> Diagnosis:
    """As far as `results` can go. `on_progress` is called with each new result."""
    run, found = results.run, Diagnosis(results.run)
    with suppress(NotMeasured):
        found.survey = StoredResults(run).survey()
    with suppress(NotMeasured):
        if run.verdict().samples:
            for experiment in relaxations(run):
                found.trials.append(results.trial(experiment))
                on_progress(found)
            found.smallest_epsilon = _smallest_epsilon(results)
            found.smallest_size, found.searched = _smallest_size(results, found), True
            on_progress(found)
            found.blame = (
                results.blame() if run.structured and not run.plan.settings.refits else None
            )
        found.survey, found.finished = found.survey or results.survey(), True
    return found


def relaxations(run: StoredRun) -> Iterator[Experiment]:
    """The run, then one thing relaxed after another: the learning, the overlap and the size."""
    root, contract = run.root.plan, run.contract
    steps = max(WARM_STEPS, root.settings.steps // 3)

    def lbmask(contract: Contract) -> Plan:
        return root.derived(contract, steps=steps, method=LBMASK.name, shrink=1.0)

    yield Experiment("run", "This run")
    if run.verdict().status != "pass":
        yield Experiment("longer", f"{steps:,} more steps of LBMask", lbmask(contract))
        yield Experiment(
            "overlap", "The same with no limit on overlap", lbmask(contract.changed(gamma=1))
        )
        whole = root.derived(
            contract.changed(gamma=1, eta=0), steps=1, method=MAGNITUDE.name, shrink=1.0
        )
        yield Experiment("whole", "Every unit kept", whole)


def trial_inputs(classes: int) -> int:
    return int(np.clip(TRIAL_PASSES // classes, *TRIAL_INPUTS))


def estimate_seconds(run: StoredRun) -> float:
    """Roughly, for the whole diagnosis, from the time that its root run took to learn."""
    root = run.root
    steps = root.plan.settings.stopped_at or root.plan.settings.steps
    overhead = 60  # steps' worth of refitting and scoring, for a trial or a run
    learned = sum(
        experiment.plan.settings.steps + overhead
        for experiment in relaxations(run)
        if experiment.plan
    )
    learned += (SEARCH_TRIALS + CONFIRMATIONS - 1) * (min(WARM_STEPS, steps) + overhead)
    return root.record.seconds["masks"] * learned / (steps + overhead / 2)


def _smallest_epsilon(results: StoredResults) -> StoredRun | None:
    run = results.refined(results.run.contract)
    run = run.under(run.contract.changed(epsilon=_rounded_up(run.verdict().least_epsilon)))
    return run if run.verdict().status == "pass" else None


def _smallest_size(results: StoredResults, found: Diagnosis) -> StoredRun | None:
    """Trials with no limit on overlap close in on it. Real runs then confirm it, or step back."""
    run, contract = results.run, results.run.contract
    if run.verdict().doubts or run.verdict().bound_at(0) > contract.epsilon:
        return None  # even the whole network could not pass
    allowed, overlap = max(0.0, contract.epsilon - found.slack), 1.0
    failing, passing = (0.0, 1.0), (1.0, 0.0)  # each a size and its forecast
    guide = found.of_kind("overlap") or found.trials[0]
    if found.forecast(guide) > allowed:
        failing = (round(guide.size, 2), found.forecast(guide))
    else:
        passing = (min(size for size in SIZES if size >= guide.size), found.forecast(guide))
        overlap = guide.overlap
    for tried in range(SEARCH_TRIALS):
        if not (between := [size for size in SIZES if failing[0] < size < passing[0]]):
            break
        sizes, rates = np.array([passing, failing]).T
        aim = np.interp(allowed**0.5, rates**0.5, sizes)
        if tried:  # the curve has bent away from the first guess
            aim = (aim + sizes.mean()) / 2
        size = between[int(np.abs(between - aim).argmin())]
        plan = refinement(run, contract.changed(gamma=1, eta=round(1 - size, 2)))
        trial = results.trial(Experiment("size", f"Size {size:.0%}, no limit on overlap", plan))
        found.trials.append(trial)
        if (rate := found.forecast(trial)) <= allowed:
            passing, overlap = (size, rate), trial.overlap
        else:
            failing = (size, rate)
    for size in dict.fromkeys(
        [*[size for size in SIZES if size >= passing[0]][:CONFIRMATIONS], 1.0]
    ):
        gamma = _overlap_needed(size, overlap + size - passing[0], len(run.classes))
        candidate = results.refined(contract.changed(gamma=gamma, eta=round(1 - size, 2)))
        if candidate.verdict().status == "pass":
            return candidate
    return None


def _overlap_needed(size: float, measured: float, classes: int) -> float:
    """What free masks of this size settled at, or more if that γ would make the masks smaller."""
    return min(1.0, _rounded_up(max(measured + 0.01, overlap_floor(size, classes) / FLOOR_SHARE)))


def _rounded_up(value: float) -> float:
    return math.ceil(100 * value) / 100
