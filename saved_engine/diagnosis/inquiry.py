"""The experiments of a diagnosis, in order: what limits the run, what would pass, and where.

Each choice follows from the results before it. So the same steps, taken over stored results,
rebuild a diagnosis without torch, as far as it has come.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from saved_engine.contract import Contract
from saved_engine.diagnosis.blame import Blame
from saved_engine.diagnosis.results import (
    Experiment,
    NotMeasured,
    StoredResults,
    Survey,
    Trial,
    TrialKind,
)
from saved_engine.masks.overlap import FLOOR_SHARE, overlap_floor
from saved_engine.runs.catalogue import refinement
from saved_engine.runs.methods import LBMASK, OBS
from saved_engine.runs.plan import COLD_STEPS, WARM_STEPS, Plan
from saved_engine.runs.run import StoredRun
from saved_engine.verdict import Verdict

SIZES = (*(step / 20 for step in range(1, 20)), 0.97, 0.98, 0.99, 1.0)
SEARCH_TRIALS, CONFIRMATIONS = 3, 3
SMOOTHING = 0.02  # keeps the ratio of two rates near 1 where both are near 0
# Boundary samples that a user could plausibly have: so many, or so many times the present ones.
PLAUSIBLE_SAMPLES, PLAUSIBLE_GROWTH = 2_000, 4


@dataclass(eq=False)
class Diagnosis:
    """Trials read fit inputs only. `refitted` and `passes_at` are runs, judged on held-out ones."""

    run: StoredRun
    trials: list[Trial] = field(default_factory=list)  # the run's own masks come first
    refitted: StoredRun | None = None  # the best search at the run's own limits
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
    def allowed(self) -> float:
        """About the most disagreement that passes: ε less what the bound adds."""
        epsilon = self.run.contract.epsilon
        return 2 * epsilon - self.run.verdict().bound_at(epsilon)

    def scale(self, kind: TrialKind) -> float:
        """Disagreement is lower on fit inputs. A run of like weights, on both, says by how much."""
        run, trial = self._anchor(kind)
        return (run.verdict().disagreement + SMOOTHING) / (trial.disagreement + SMOOTHING)

    def forecast(self, trial: Trial) -> float:
        """The trial's disagreement, as held-out inputs show it or probably would."""
        run, own = self._anchor(trial.kind)
        if trial is own:
            return run.verdict().disagreement
        return min(1.0, trial.disagreement * self.scale(trial.kind))

    @property
    def forecasts(self) -> dict[TrialKind, float]:
        return {trial.kind: self.forecast(trial) for trial in self.trials}

    @property
    def refitting_passes(self) -> bool:
        return bool(self.refitted and self.refitted.verdict().status == "pass")

    def of_kind(self, kind: TrialKind) -> Trial | None:
        return next((trial for trial in self.trials if trial.kind == kind), None)

    def _anchor(self, kind: TrialKind) -> tuple[StoredRun, Trial]:
        if kind not in ("run", "longer") and self.refitted and (own := self.of_kind("refitted")):
            return self.refitted, own
        return self.run, self.trials[0]


def investigate(
    results: StoredResults, on_progress: Callable[[Diagnosis], None] = lambda _: None
) -> Diagnosis:
    """As far as `results` can go. `on_progress` is called with each new result."""
    run, found, stored = results.run, Diagnosis(results.run), StoredResults(results.run)
    can_blame = run.structured and not run.plan.settings.refits

    def add(experiment: Experiment) -> None:
        found.trials.append(results.trial(experiment))
        on_progress(found)

    with suppress(NotMeasured):
        found.survey = stored.survey()
    with suppress(NotMeasured):
        found.blame = stored.blame() if can_blame else None
    with suppress(NotMeasured):
        if run.verdict().samples:
            add(Experiment("run", "This run", run))
            found.refitted = results.made(best_search(run, run.contract), run.contract)
            add(Experiment("refitted", "A fresh search, with refitted weights", found.refitted))
            if run.verdict().status != "pass":
                if not run.plan.settings.refits:
                    add(_longer(run, found.refitted))
                free = best_search(run, run.contract.changed(gamma=1))
                add(Experiment("overlap", "Refitted, with no limit on overlap", free))
            found.smallest_size = _smallest_size(results, found, add)
            found.smallest_epsilon, found.searched = _smallest_epsilon(run, found.refitted), True
            on_progress(found)
            found.blame = results.blame() if can_blame else None
        found.survey, found.finished = found.survey or results.survey(), True
    return found


def best_search(run: StoredRun, contract: Contract) -> Plan:
    """It owes nothing to the run's masks, and is calibrated in full even if the run was quick."""
    root, classes = run.root.plan, len(run.classes)
    full = root.changed(steps=max(COLD_STEPS, root.settings.steps)).settings
    was_quick = root.settings.calibration_inputs(classes) < full.calibration_inputs(classes)
    return refinement(run, contract, full.steps if was_quick else None, method=OBS.name)


def could_pass(verdict: Verdict, rate: float, growth: float = PLAUSIBLE_GROWTH) -> bool:
    """Whether that rate would, with as many samples as anyone could have."""
    times = max(growth, PLAUSIBLE_SAMPLES / verdict.inputs.effective_samples)
    return verdict.bound_at(rate, times) <= verdict.contract.epsilon


def _longer(run: StoredRun, refitted: StoredRun) -> Experiment:
    """Frozen weights do worse than refitted ones, so a long trial pays only if those could pass."""
    root = run.root.plan
    steps = max(WARM_STEPS, root.settings.steps // 3)
    if could_pass(run.verdict(), refitted.verdict().disagreement):
        steps = max(steps, COLD_STEPS - root.steps_taken)
    plan = root.derived(run.contract, steps=steps, method=LBMASK.name, shrink=1.0, compensate=False)
    return Experiment("longer", f"{steps:,} more steps of LBMask", plan)


def _smallest_epsilon(*runs: StoredRun) -> StoredRun | None:
    loosened = [
        run.under(run.contract.changed(epsilon=_rounded_up(run.verdict().least_epsilon)))
        for run in runs
    ]
    passing = [run for run in loosened if run.verdict().status == "pass"]
    return min(passing, key=lambda run: run.contract.epsilon, default=None)


def _smallest_size(
    results: StoredResults, found: Diagnosis, add: Callable[[Experiment], None]
) -> StoredRun | None:
    """Trials with no limit on overlap close in on it. Real runs then confirm it, or step back.

    A run that does not pass is offered no smaller a size than it asked for.
    """
    run, contract, allowed = results.run, results.run.contract, max(0.0, found.allowed)
    verdict = run.verdict()
    if verdict.doubts or verdict.bound_at(0) > contract.epsilon:
        return None  # even the whole network could not pass
    if verdict.status != "pass" and found.refitting_passes:
        return found.refitted
    guide, asked = found.trials[-1], round(1 - contract.eta, 6)
    failing, passing, overlap = (0.0, 1.0), (1.0, 0.0), 1.0  # each a size and its forecast
    if verdict.status == "pass":
        passing = (asked, min(allowed, verdict.disagreement))
    elif found.forecast(guide) > allowed:
        failing = (asked, found.forecast(guide))
    else:
        passing, overlap = (asked, found.forecast(guide)), guide.overlap
    for tried in range(SEARCH_TRIALS):
        least = failing[0] if verdict.status == "pass" else max(asked, failing[0])
        if not (between := [size for size in SIZES if least < size < passing[0]]):
            break
        sizes, rates = np.array([passing, failing]).T
        aim = np.interp(allowed**0.5, rates**0.5, sizes)
        if tried:  # the curve has bent away from the first guess
            aim = (aim + sizes.mean()) / 2
        size = between[int(np.abs(between - aim).argmin())]
        plan = best_search(run, contract.changed(gamma=1, eta=round(1 - size, 2)))
        add(Experiment("size", f"Refitted, size {size:.0%}, no limit on overlap", plan))
        if (rate := found.forecast(found.trials[-1])) <= allowed:
            passing, overlap = (size, rate), found.trials[-1].overlap
        else:
            failing = (size, rate)
    larger = [passing[0], *(size for size in SIZES if size > passing[0])]
    for size in dict.fromkeys([*larger[:CONFIRMATIONS], 1.0]):
        if verdict.status == "pass" and size >= asked:
            return run
        gamma = _overlap_needed(size, overlap + size - passing[0], len(run.classes))
        limits = contract.changed(gamma=gamma, eta=round(1 - size, 6))
        if (candidate := results.made(best_search(run, limits), limits)).verdict().status == "pass":
            return candidate
    return None


def _overlap_needed(size: float, measured: float, classes: int) -> float:
    """What free masks of this size settled at, or more if that γ would make the masks smaller."""
    return min(1.0, _rounded_up(max(measured + 0.01, overlap_floor(size, classes) / FLOOR_SHARE)))


def _rounded_up(value: float) -> float:
    return math.ceil(100 * value) / 100
