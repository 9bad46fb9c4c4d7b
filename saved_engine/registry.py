"""Every feature. The command line, the worker and the builder of the examples read this list."""

from typing import Any

import msgspec

from saved_engine import core_jobs
from saved_engine.aware import feature as aware
from saved_engine.comparison import feature as comparison
from saved_engine.components import feature as components
from saved_engine.diagnosis import feature as diagnosis
from saved_engine.errors import InputError
from saved_engine.feature import JOBS, JobRequest
from saved_engine.labs.kernel import feature as kernel
from saved_engine.labs.logpool import feature as logpool
from saved_engine.lesson import feature as lesson
from saved_engine.reference_models import feature as reference_models
from saved_engine.report import feature as report

FEATURES = (
    core_jobs.FEATURE,
    reference_models.FEATURE,
    aware.FEATURE,
    comparison.FEATURE,
    diagnosis.FEATURE,
    components.FEATURE,
    report.FEATURE,
    kernel.FEATURE,
    logpool.FEATURE,
    lesson.FEATURE,
)
SPARE_TIME_TASKS = [task for task, job in JOBS.items() if job.in_spare_time]


def job_request(task: str, params: dict[str, Any]) -> JobRequest:
    """The request behind a row of the queue."""
    try:
        return msgspec.convert(params, JOBS[task])
    except (KeyError, msgspec.ValidationError) as error:
        raise InputError(
            f"This job was queued by another version of SAVED ({error}). Start it again."
        ) from error
