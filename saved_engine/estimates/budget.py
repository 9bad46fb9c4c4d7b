"""Fitting a run into a number of seconds.

Every choice follows from sizes and measured rates, before any held-out input is scored, so the
bound holds as for any other run.
"""

import math
import time
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from saved_engine.contract import Contract, boundary_count
from saved_engine.devices import pick_device
from saved_engine.errors import InputWarning
from saved_engine.estimates.costs import PASSES_A_SEARCH, Rates, Workload, trial_pool
from saved_engine.estimates.wording import too_short
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.plan import REFIT_PASSES, Plan, Settings
from saved_engine.storage.folders import digest
from saved_engine.storage.records import Record, identity
from saved_engine.storage.store import Store
from saved_engine.verdict import Verdict

# Shares of the time. What a part cannot use goes to the others.
HELD_OUT_SHARE, FIT_SHARE, POINTS_SHARE, CONTROLS_SHARE, LEARNING_SHARE = 0.2, 0.08, 0.1, 0.07, 0.55
WANTED_STEPS = 200  # the batch shrinks for the sake of so many
LEAST_ROWS, LEAST_CONTROLS, LEAST_BATCH = 50, 20, 8


class BudgetRecord(Record, frozen=True):
    """Rates vary from one try to the next, so the choices are stored for the same request."""

    plan: Plan
    seconds: float  # expected in all
    least_budget: float | None = None  # that would allow a pass, if this one does not


def within(
    seconds: float, wanted: Workload, rates: Rates, verdict: Verdict, *, warm: bool = False
) -> Workload:
    """The most of `wanted` that fits. A warm start has its rows and its boundary inputs already.

    The rows that allow `verdict` to be a pass come first, within half the time.
    """
    kappa = verdict.contract.kappa

    def cost(work: Workload) -> float:
        return expected(work, rates, kappa, prepared=warm)

    def scaled(time: float) -> Workload:
        settings, scoring = wanted.settings, rates.classes * rates.component
        row = _row_seconds(rates, warm)
        first = min(rows_to_pass, seconds / 2 / row)
        held_out = _between(max(first, HELD_OUT_SHARE * time / row), LEAST_ROWS, wanted.judged)
        drawn = LEARNING_SHARE * time / rates.of_a_draw(settings)
        batch = _between(drawn / WANTED_STEPS, LEAST_BATCH, settings.batch)
        control = 2 * scoring + REFIT_PASSES / Settings.controls * rates.component
        settings = replace(
            settings,
            batch=batch,
            steps=_between(drawn / batch, 1, settings.steps),
            controls=_between(CONTROLS_SHARE * time / control, LEAST_CONTROLS, settings.controls),
        )
        if warm:
            judged = held_out if held_out < wanted.held_out else None
            return replace(wanted, settings=replace(settings, judged_rows=judged))
        point = 1.5 * PASSES_A_SEARCH * rates.reference + scoring / 2  # and half a stress input
        points = _between(POINTS_SHARE * time / point, 0, settings.useful_points)
        fit = _between(FIT_SHARE * time / rates.reference, LEAST_ROWS, wanted.fit)
        return Workload(fit, held_out, replace(settings, points=points))

    rows_to_pass = _rows_to_pass(verdict, wanted)
    if cost(wanted) <= seconds:
        return wanted
    times = seconds * np.geomspace(1e-3, 1e3, 1_000)
    return scaled(times[max(0, bisect_right(times, seconds, key=lambda t: cost(scaled(t))) - 1)])


def least_budget(verdict: Verdict, wanted: Workload, rates: Rates, *, warm: bool = False) -> float:
    """The seconds that buy enough held-out rows to allow a pass."""
    return 2 * _rows_to_pass(verdict, wanted) * _row_seconds(rates, warm)


def _rows_to_pass(verdict: Verdict, wanted: Workload) -> int:
    """With which a disagreement of half the limit passes; or else all that there are."""
    epsilon, every = verdict.contract.epsilon, wanted.held_out

    def passes(rows: int) -> bool:
        times = boundary_count(rows, verdict.contract.kappa) / max(1, verdict.samples)
        return verdict.bound_at(epsilon / 2, times) <= epsilon

    return min(wanted.judged, 1 + bisect_left(range(1, every), True, key=passes))


def _row_seconds(rates: Rates, warm: bool) -> float:
    return rates.classes * rates.component + (0 if warm else rates.reference)


def expected(work: Workload, rates: Rates, kappa: float, *, prepared: bool = False) -> float:
    """Seconds. If `prepared`, the reference's pass and the boundary searches are done."""
    stages = rates.stages(work, kappa)
    if prepared:
        stages["stress"] = replace(rates, reference=0).stages(work, kappa)["stress"]
        del stages["reference"], stages["boundary"]
    return sum(stages.values())


@dataclass(frozen=True)
class Budget:
    seconds: float
    started: float  # by `time.monotonic`
    contract: Contract

    @property
    def left(self) -> float:
        return max(1e-3, self.seconds - (time.monotonic() - self.started))

    def fit(
        self, store: Store, plan: Plan, device: str | None, progress: Progress
    ) -> tuple[Plan, list[str]]:
        """The plan cut down to the time, and notes on what was cut.

        Rows and boundary inputs are chosen first. Once those stages have run, the steps take
        whatever time is really left.
        """
        request = (plan.id, self.seconds, identity(self.contract), str(pick_device(device)))

        def stored(part: str, choose: Callable[[], BudgetRecord]) -> BudgetRecord:
            entry = store.ensure("stages", digest("budget", part, *request), lambda _: choose())
            return entry.record(BudgetRecord)

        rows = stored("rows", lambda: self._rows(store, plan, device, progress))
        if rows.plan == plan:
            return plan, []
        notes = too_short(self.seconds, rows.least_budget)
        for note in notes:
            warnings.warn(note, InputWarning, stacklevel=4)
        final = stored(
            "steps", lambda: self._steps(store, rows.plan, plan.settings.steps, device, progress)
        )
        classes = len(store.get("models", plan.subject.model).manifest["classes"])
        return final.plan, [*notes, *self._notes(final, plan, classes)]

    def _rows(
        self, store: Store, plan: Plan, device: str | None, progress: Progress
    ) -> BudgetRecord:
        progress("Measuring this machine", 0, 1)
        loaded, warm = LoadedSubject.open(store, plan.subject, device), plan.parent is not None
        counts = loaded.split.counts()
        pool = trial_pool(loaded.model, loaded.data, loaded.split.train)
        rates = Rates.measure(
            pool, plan.size(pool.classes), min(plan.settings.batch, 2 * LEAST_BATCH)
        )
        wanted = Workload(counts["fit"], counts["held_out"], plan.settings)
        verdict, left = loaded.next_verdict(self.contract), self.left
        work = within(left, wanted, rates, verdict, warm=warm)
        least, later = (  # a run with a larger budget comes after this one, and is a later try
            least_budget(replace(verdict, try_number=number), wanted, rates, warm=warm)
            for number in (verdict.try_number, (verdict.try_number or 1) + 1)
        )
        subject = plan.subject
        if (work.fit, work.held_out) != (wanted.fit, wanted.held_out):
            subject = replace(subject, fit_rows=work.fit, held_out_rows=work.held_out)
        return self._record(
            replace(plan, subject=subject, settings=work.settings),
            expected(work, rates, plan.kappa, prepared=warm),
            later + self.seconds - left if least > left and work.judged < wanted.judged else None,
        )

    def _steps(
        self, store: Store, plan: Plan, most: int, device: str | None, progress: Progress
    ) -> BudgetRecord:
        if plan.root:  # it is to use the boundary inputs that its root has
            plan = plan.changed(points=stored_run(plan.root, store).plan.settings.useful_points)
        loaded, settings = LoadedSubject.open(store, plan.subject, device), plan.settings
        pool, counts = loaded.pool(plan, progress), loaded.split.counts()
        loaded.stress_points(plan, progress)
        progress("Measuring this machine", 0, 1)
        rates = Rates.measure(pool, plan.size(pool.classes), settings.batch)
        work = Workload(counts["fit"], counts["held_out"], settings)

        def cost(steps: int) -> float:
            return expected(work.changed(steps=steps), rates, plan.kappa, prepared=True)

        # Fewer steps would call for fewer boundary inputs, and so for another search.
        least = 1 if plan.parent else max(1, math.ceil(3 * settings.points / settings.batch))
        steps = max(least, bisect_right(range(1, most + 1), self.left, key=cost))
        return self._record(plan.changed(steps=steps), cost(steps))

    def _record(self, plan: Plan, to_come: float, least: float | None = None) -> BudgetRecord:
        return BudgetRecord(plan, time.monotonic() - self.started + to_come, least)

    def _notes(self, chosen: BudgetRecord, asked: Plan, classes: int) -> list[str]:
        settings, subject = chosen.plan.settings, chosen.plan.subject
        cuts = {
            "steps": (asked.settings.steps, settings.steps),
            "inputs a step": (asked.settings.batch, settings.batch),
        }
        if not asked.method.learns:
            each = (one.calibration_inputs(classes) for one in (asked.settings, settings))
            cuts = {"calibration inputs": (next(each), next(each))} if settings.refits else {}
        cuts["generated inputs"] = (asked.settings.useful_points, settings.useful_points)
        notes = [
            f"To fit {self.seconds:g} s, {wanted:,} {what} became {taken:,}."
            for what, (wanted, taken) in cuts.items()
            if taken != wanted
        ]
        if judged := settings.judged_rows or subject.held_out_rows:
            notes.append(f"They are judged on {judged:,} held-out rows, drawn at random.")
        if chosen.seconds > 1.2 * self.seconds:
            notes.append(f"Even so it takes about {chosen.seconds:.0f} s. Give a larger budget.")
        return notes


def _between(value: float, least: int, most: int) -> int:
    return min(most, max(least, int(value)))
