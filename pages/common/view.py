"""The current run, for the pages that look at one: its header, links to runs, and its jobs."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from pages.common import jobs, refinement, session
from pages.common.display import guard, plain
from pages.common.glossary import explain
from pages.common.services import load, may_see, store
from pages.common.url_controls import PAGE
from pages.common.view_model import View, contract_to_url
from saved_engine.feature import JobRequest
from saved_engine.runs import catalogue
from saved_engine.runs.jobs import Job
from saved_engine.runs.run import StoredRun

BADGES: dict[str, Any] = {"pass": "green", "fail": "red", "inconclusive": "orange"}


def current() -> StoredRun:
    return session.now().shown(load)


def runs(*named: str) -> list[StoredRun]:
    return [run for run in catalogue.listed_runs(store(), *named) if may_see(run.entry)]


def siblings(run: StoredRun) -> list[StoredRun]:
    return [other for other in catalogue.siblings(run) if may_see(other.entry)]


def header(run: StoredRun) -> None:
    about, name = run.record, catalogue.name_of(run)
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        badges(run)
        st.badge(
            f"{run.plan.weights.capitalize()} weights",
            color="gray",
            help=explain("refitted-weights"),
        )
        st.caption(
            f"{plain(name)} · {len(run.classes)} classes · {about.split['held_out']:,} "
            f"held-out inputs · made on {plain(about.device.upper())}"
        )
    with st.container():  # one fixed slot, so that nothing below is redrawn when it fills
        refinement.banner(run)


def badges(run: StoredRun) -> None:
    if not run.can_judge:
        st.badge("No verdict yet", color="gray")
        return
    verdict = run.verdict()
    st.badge(verdict.status.capitalize(), color=BADGES[verdict.status])
    if run.is_complete and (found := verdict.warnings):
        title = "1 warning" if len(found) == 1 else f"{len(found)} warnings"
        about = "\n\n".join(map(plain, found))
        st.badge(title, icon=":material/warning:", color="orange", help=about)


def warnings(run: StoredRun) -> None:
    with st.container(gap="xsmall"):
        if not run.is_complete:
            st.caption("The controls are still to come. They cannot change the verdict.")
            return
        for warning in run.verdict().warnings:
            st.warning(plain(warning), icon=":material/warning:")


def link(
    run: StoredRun, page: str = "overview", label: str = "Open this run", **query: object
) -> None:
    """To `run` under its contract. On the same model and data, the selection comes along."""
    wanted = session.view_of(run).to_url() | {key: str(value) for key, value in query.items()}
    session.page_link(page, label, wanted)


def compare_link(label: str, run: StoredRun, *others: str) -> None:
    query = contract_to_url(run.contract) | {"runs": ",".join([run.id, *others])}
    st.page_link("pages/compare.py", label=label, icon=":material/compare:", query_params=query)


def start(request: JobRequest, label: str, name: str) -> None:
    """Start a job about the run on screen, and draw the page anew with it."""
    run = current()
    with guard():
        origin = (st.session_state[PAGE], View.of(run))
        jobs.submit(request, label=label, slot=jobs.slot_for(name, run.root.id), origin=origin)
        st.rerun()


def button(
    label: str, request: JobRequest, job_label: str, *, disabled: bool = False, **look: Any
) -> None:
    """It starts a job in the slot of its task, and is disabled while that very job runs."""
    job = jobs.claimed(jobs.slot_for(request.task, current().root.id))
    is_going = bool(job and job.active and job.id == request.id)
    if st.button(label, disabled=disabled or is_going, **look):
        start(request, job_label, request.task)


def watch(name: str, live: Callable[[Job], None] | None = None) -> Job | None:
    """`job_panel` for a job that `start` began on this run, or on another of its line."""
    return jobs.job_panel(jobs.slot_for(name, current().root.id), live)


def follow(name: str, label: str) -> None:
    """Watch a job that names a run. That run opens only if the visitor has not moved on."""
    run = current()
    slot = jobs.slot_for(name, run.root.id)
    job, asked_from = jobs.claimed(slot), jobs.origin_of(slot)[1]
    if not (job and job.state == "done" and store().find("runs", job.result["run"])):
        watch(name)
        return
    asked = (
        View.from_url(asked_from, run.id, load) if store().find("runs", asked_from["run"]) else None
    )
    made, now = load(job.result["run"]), session.now()
    if made.id == run.id or (asked and (asked.run, asked.contract) == (now.run, now.contract)):
        jobs.release(slot)
        if made.id != run.id:
            session.show(made.under(run.contract))
            st.rerun()
        return
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.markdown(f"**{plain(job.label)}** has ended. You have changed the view since.")
        link(made.under(asked.contract) if asked else made, st.session_state[PAGE], label)
        st.button("Dismiss", key=f"dismiss-{slot}", on_click=jobs.release, args=(slot,))
