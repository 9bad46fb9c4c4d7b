"""Starting a job from a page, and watching it.

A browser tab has one job per named slot. It is found again after a reload, and a new request in the
same slot replaces it. A job about a run has a slot for that run's line, so no other run shows it.
"""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, urlencode

import streamlit as st

from pages.common.display import guard, plain, show_error
from pages.common.services import is_visitor, queue, room, tab, worker
from pages.common.view_model import View
from saved_engine.feature import JobRequest
from saved_engine.progress import LEARNING, duration
from saved_engine.registry import job_request
from saved_engine.runs.jobs import Job
from saved_engine.serving.classroom import require_allowed

POLL_SECONDS = 0.5
STOPPABLE = ("decompose", "refine", "finish")


def slot_for(name: str, root: str) -> str:
    return f"{name}:{root}"


def submit(
    request: JobRequest, *, label: str, slot: str, origin: tuple[str, View] | None = None
) -> None:
    """Queue a job, or raise InputError: a classroom refuses some, and caps its queue and disk.

    `origin` is the page and the view that it is asked from.
    """
    url = f"{origin[0]}?{urlencode(origin[1].to_url())}" if origin else ""
    _submit(request, label, slot, url)


def _submit(request: JobRequest, label: str, slot: str, origin: str) -> None:
    if is_visitor():
        require_allowed(request)
        room().make_space(queue())
    worker().ensure_running()
    queue().submit(
        request.task, request.params, label=label, visitor=tab(), slot=slot, origin=origin
    )


def resume(job: Job, place: tuple[str, str] | None = None) -> None:
    """Ask for it again in this tab. `place` is a slot and an origin, by default its last."""
    _submit(job_request(job.task, job.params), job.label, *(place or queue().place(job.id)))


def origin_of(slot: str) -> tuple[str, dict[str, str]]:
    """The page and the query that the slot's job was asked from."""
    page, _, query = queue().origin(visitor=tab(), slot=slot).partition("?")
    return page, dict(parse_qsl(query))


def claimed(slot: str) -> Job | None:
    name = queue().claims(tab()).get(slot)
    return queue().get(name) if name else None


def result_of(request: JobRequest) -> dict[str, Any] | None:
    """Of the last time that this very request was done. It cannot be another's."""
    job = queue().get(request.id)
    return job.result if job and job.state == "done" else None


def release(slot: str) -> None:
    queue().release(visitor=tab(), slot=slot)


def job_panel(
    slot: str,
    live: Callable[[Job], None] | None = None,
    *,
    cancel: bool = True,
    gave_up: Callable[[], None] | None = None,
) -> Job | None:
    """Show the slot's job with its progress and Cancel, or why it failed.

    `live` draws more from `job.report` on each poll. The page reruns when the job ends; the job
    is then returned once, with its `result`, and the slot is free again. `gave_up` is called on
    Cancel, and when a failure is dismissed.
    """

    def give_up() -> None:
        release(slot)
        if gave_up:
            gave_up()

    job = claimed(slot)
    if job is None:
        return None
    if job.active:
        st.fragment(_watch, run_every=POLL_SECONDS)(slot, live, give_up if cancel else None)
        return None
    if job.state == "failed":
        _failure(job, slot, give_up)
        return None
    release(slot)
    return job if job.state == "done" else None


def _failure(job: Job, slot: str, give_up: Callable[[], None]) -> None:
    with st.container(border=True):
        show_error(f"{job.label} failed. {job.error}")
        with st.container(horizontal=True), guard():
            st.button("Dismiss", key=f"dismiss-{slot}", on_click=give_up)
            if st.button("Try again", key=f"again-{slot}", type="primary"):
                resume(job, (slot, queue().origin(visitor=tab(), slot=slot)))
                st.rerun()


def _watch(
    slot: str, live: Callable[[Job], None] | None, cancel: Callable[[], None] | None
) -> None:
    worker().ensure_running()
    job = claimed(slot)
    if job is None or not job.active:
        st.rerun()
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(job.label)}** · {status(job)}", width="stretch")
            if job.task in STOPPABLE and job.report.stage == LEARNING and not is_visitor():
                st.button(
                    "Stop and judge",
                    key=f"stop-{slot}",
                    on_click=queue().ask_to_stop,
                    args=(job.id,),
                    help="Score the masks as they are now.",
                )
            if cancel and st.button("Cancel", key=f"cancel-{slot}"):
                cancel()
                st.rerun()
        st.progress(min(1.0, job.report.done / max(1, job.report.total)))
        if live and job.state == "running":
            live(job)


def status(job: Job) -> str:
    if job.state == "queued":
        others = "another job" if job.ahead == 1 else f"{job.ahead} other jobs"
        return f"waiting behind {others}" if job.ahead else "starting"
    left = job.report.seconds_left
    return plain(job.report.stage) + ("" if left is None else f", {duration(left)} left")
