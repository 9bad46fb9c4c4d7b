"""Rough times for a diagnosis and its remedies, from how long the run's own scoring took."""

from saved_engine.diagnosis.inquiry import SEARCH_TRIALS, Diagnosis
from saved_engine.diagnosis.results import trial_inputs
from saved_engine.runs.plan import REFIT_PASSES, WARM_STEPS, Settings
from saved_engine.runs.run import StoredRun

# In passes of one input through one component.
STEP_PASSES, CALIBRATION_PASSES = 12, 10  # for each of their inputs
SURVEY_PASSES = 20_000


def learning_seconds(run: StoredRun, steps: float) -> float:
    """For so many steps of LBMask, with a refit and all the evidence."""
    passes = steps * STEP_PASSES * run.plan.settings.batch + REFIT_PASSES
    return passes * _pass_seconds(run) + run.seconds.get("evidence", 0)


def seconds_left(diagnosis: Diagnosis) -> float:
    run, classes = diagnosis.run, len(diagnosis.run.classes)
    passes = 0 if diagnosis.finished else SURVEY_PASSES
    if run.verdict().samples and not diagnosis.searched:
        trial = REFIT_PASSES + classes * trial_inputs(classes)
        passes += trial * max(1, 5 + SEARCH_TRIALS - len(diagnosis.trials))
        if not (diagnosis.refitted or run.plan.settings.refits):
            passes += CALIBRATION_PASSES * Settings().calibration_inputs(classes)
        learns_on = run.verdict().status != "pass" and not run.plan.settings.refits
        if learns_on and not diagnosis.of_kind("longer"):
            steps = max(WARM_STEPS, run.root.plan.settings.steps // 3)
            passes += steps * STEP_PASSES * run.plan.settings.batch
    return passes * _pass_seconds(run)


def _pass_seconds(run: StoredRun) -> float:
    scoring = sum(run.seconds.get(stage, 0) for stage in ("verdict", "evidence"))
    return max(scoring, 0.01) / (run.record.split["held_out"] * len(run.classes))
