"""What the page's buttons do: open a section, start a job, lead to a comparison."""

from functools import partial
from typing import Any

import streamlit as st

from pages.common import is_visitor, plain, view
from pages.common.display import bring_into_view, in_view
from saved_engine.aware.feature import AwareJob
from saved_engine.diagnosis.feature import DiagnoseJob, FollowUpJob, RestoreLayerJob
from saved_engine.diagnosis.follow_ups import follow_up, restoration
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.feature import JobRequest
from saved_engine.runs.catalogue import made
from saved_engine.runs.jobs import Job
from saved_engine.runs.run import StoredRun

TAB, ANCHOR, PROGRESS = "section", "evidence", "progress"
TITLES = {
    "where": "Where",
    "layer": "Which layer",
    "shared": "Shared units",
    "controls": "Model, method or settings",
    "aware": "Aware training",
}
JOBS = (RestoreLayerJob, FollowUpJob, AwareJob)  # a slot each, as the trials have
READ_ONLY = "Visitors make no further runs. `saved diagnose` does."


def open_section(section: str) -> None:
    st.session_state[TAB] = TITLES[section]
    bring_into_view(ANCHOR)


def watch(diagnosis: Diagnosis) -> None:
    def show_new_results(_: Job) -> None:
        now = Diagnosis.read(diagnosis.run)
        if (len(now.trials), now.searched) != (len(diagnosis.trials), diagnosis.searched):
            st.rerun()

    with in_view(PROGRESS):
        view.watch(DiagnoseJob.task, show_new_results)
        for job in JOBS:
            view.watch(job.task)


def measure_button(run: StoredRun, key: str, *, primary: bool = True) -> None:
    request = DiagnoseJob(run.id, run.contract)
    run_button("Run the trials", request, "Diagnosing", key=key, primary=primary)


def unmeasured(run: StoredRun) -> None:
    st.info("This needs trials on the model itself, which have not been run for these masks.")
    measure_button(run, "measure-here")


def restore_button(run: StoredRun, layer: str) -> None:
    title = f"{plain(layer)} restored"
    if other := made(run, restoration(run, layer)):
        _result_link(run, other, title)
    else:
        request = RestoreLayerJob(run.id, layer)
        run_button(f"Make a run with {title}", request, f"Restoring {layer}")


def follow_button(
    run: StoredRun, name: str, *, key: str | None = None, primary: bool = False
) -> None:
    wanted = follow_up(run, name)
    if other := made(run, wanted.plan):
        _result_link(run, other, wanted.title)
    else:
        request = FollowUpJob(run.id, name)
        run_button(f"Full run: {wanted.title}", request, wanted.title, key=key, primary=primary)


def _result_link(run: StoredRun, other: StoredRun, title: str) -> None:
    verdict = other.verdict()
    result = f"{verdict.disagreement:.1%}, {verdict.status}"
    view.compare_link(f"Compare with {title} ({result})", run, other.id)


def run_button(
    label: str, request: JobRequest, job_label: str, key: str | None = None, primary: bool = False
) -> None:
    look: dict[str, Any] = {"key": key, "type": "primary" if primary else "secondary"}
    look["help"] = READ_ONLY if is_visitor() else None
    look["on_click"] = partial(bring_into_view, PROGRESS)
    view.button(label, request, job_label, disabled=is_visitor(), **look)
