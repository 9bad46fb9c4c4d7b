"""The jobs that have not finished, whichever tab started them, each with Resume or Cancel."""

import streamlit as st

from pages.common import jobs
from pages.common.display import guard, plain
from pages.common.services import load, queue, store
from saved_engine.core_jobs import InspectJob, RefineJob
from saved_engine.registry import job_request
from saved_engine.runs.catalogue import name_of
from saved_engine.runs.jobs import Job

POLL_SECONDS, MOST_LISTED = 2, 10


def notice() -> None:
    """On any page, of work that a restart or a crash cut short."""
    if lost := _listed(queue().lost()):
        label = f"**{plain(lost[0].label)}** was interrupted. Resume it"
        st.page_link("pages/setup.py", label=label, icon=":material/warning:")


def draw(shown_in: str) -> None:
    """All but the one that the page shows anyway, in the slot `shown_in`."""
    own = jobs.claimed(shown_in)
    if listed := [job for job in _listed(queue().unfinished()) if not (own and own.id == job.id)]:
        st.subheader("Unfinished jobs", anchor=False)
    for job in listed:
        st.fragment(_row, run_every=POLL_SECONDS if job.active else None)(job)


def _listed(found: list[Job]) -> list[Job]:
    """A slider that moves on cancels its job, and a check is simply made again."""
    return [
        job
        for job in found
        if job.task != InspectJob.task and (job.task, job.state) != (RefineJob.task, "cancelled")
    ][:MOST_LISTED]


def _row(drawn: Job) -> None:
    if not (job := queue().get(drawn.id)) or job.active != drawn.active:
        st.rerun()
    with st.container(border=True, horizontal=True, vertical_alignment="center"), guard():
        with st.container(gap=None):
            state = jobs.status(job) if job.active else f"{job.state}. {plain(job.error)}"
            st.markdown(f"**{plain(job.label)}** · {state}")
            st.caption(plain(_settings(job)))
        if not job.active and st.button("Resume", key=f"resume-{job.id}", type="primary"):
            jobs.resume(job)
            st.rerun()
        if st.button("Cancel" if job.active else "Dismiss", key=f"end-{job.id}"):
            (queue().cancel if job.active else queue().forget)(job.id)
            st.rerun()


def _settings(job: Job) -> str:
    chosen = job_request(job.task, job.params).choices()
    if store().find("runs", chosen.get("run", "")):
        chosen["run"] = name_of(load(chosen["run"]))
    return " · ".join(f"{name.replace('_', ' ')}: {value}" for name, value in chosen.items())
