"""Starting a job from a page, and watching it.

A visitor has one job per named slot. It is found again after a reload, and a new request in the
same slot replaces it.
"""

from collections.abc import Callable

import streamlit as st

from pages.common.display import plain
from pages.common.services import queue, read_only, room, visitor, worker
from saved_engine.classroom import require_allowed
from saved_engine.feature import JobRequest
from saved_engine.progress import LEARNING, duration
from saved_engine.runs.jobs import Job

POLL_SECONDS = 0.5
STOPPABLE = ("decompose", "refine")


def submit(request: JobRequest, *, label: str, slot: str) -> None:
    """Queue a job, or raise InputError: a classroom refuses some, and caps its queue and disk."""
    if read_only():
        require_allowed(request)
        room().make_space(queue())
    worker().ensure_running()
    queue().submit(request.task, request.params, label=label, visitor=visitor(), slot=slot)


def claimed(slot: str) -> Job | None:
    name = queue().claims(visitor()).get(slot)
    return queue().get(name) if name else None


def release(slot: str) -> None:
    queue().release(visitor=visitor(), slot=slot)


def job_panel(
    slot: str, live: Callable[[Job], None] | None = None, *, cancel: bool = True
) -> Job | None:
    """Show the slot's job with its progress and Cancel, or why it failed.

    `live` draws more from `job.report` on each poll. The page reruns when the job ends; the job
    is then returned once, with its `result`, and the slot is free again.
    """
    job = claimed(slot)
    if job is None:
        return None
    if job.active:
        st.fragment(_watch, run_every=POLL_SECONDS)(slot, live, cancel)
        return None
    if job.state == "failed":
        with st.container(border=True):
            st.error(f"**{plain(job.label)} failed.** {plain(job.error)}", icon=":material/error:")
            st.button("Dismiss", key=f"dismiss-{slot}", on_click=release, args=(slot,))
        return None
    release(slot)
    return job if job.state == "done" else None


def _watch(slot: str, live: Callable[[Job], None] | None, cancel: bool) -> None:
    worker().ensure_running()
    job = claimed(slot)
    if job is None or not job.active:
        st.rerun()
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(job.label)}** · {_status(job)}", width="stretch")
            if job.task in STOPPABLE and job.report.stage == LEARNING and not read_only():
                st.button(
                    "Stop and judge",
                    key=f"stop-{slot}",
                    on_click=queue().ask_to_stop,
                    args=(job.id,),
                    help="Score the masks as they are now.",
                )
            if cancel and st.button("Cancel", key=f"cancel-{slot}"):
                release(slot)
                st.rerun()
        st.progress(min(1.0, job.report.done / max(1, job.report.total)))
        if live and job.state == "running":
            live(job)


def _status(job: Job) -> str:
    if job.state == "queued":
        others = "another job" if job.ahead == 1 else f"{job.ahead} other jobs"
        return f"waiting behind {others}" if job.ahead else "starting"
    left = job.report.seconds_left
    if left is None:
        return plain(job.report.stage)
    return f"{plain(job.report.stage)}, {duration(left)} left"
