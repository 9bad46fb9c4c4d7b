"""This tab's view. Every change goes through `dispatch`, and ends in the URL."""

import threading
from dataclasses import replace
from urllib.parse import urlencode

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from pages.common import jobs
from pages.common.services import load, note_as_own, store
from pages.common.url_controls import write_query
from pages.common.view_model import URL_KEYS, Event, GaveUp, Opened, Redrawn, Selected, View, change
from saved_engine.core_jobs import RefineJob
from saved_engine.errors import InputError
from saved_engine.runs.catalogue import FIRST_EXAMPLE
from saved_engine.runs.run import StoredRun

VIEW, HELD, OPENED, REFUSAL = "view", "held-urls", "opened", "refusal"
AGAIN = "again"  # makes a link differ from a URL that this tab has had before

# An interrupted script runs on beside its successor for a moment, and must not overtake it.
_ONE_AT_A_TIME = threading.RLock()


def now() -> View:
    return st.session_state[VIEW]


def dispatch(event: Event) -> None:
    with _ONE_AT_A_TIME:
        result = change(st.session_state.get(VIEW), event, load)
        st.session_state[VIEW] = result.view
        note_as_own(result.view.run)
        if result.drop and not result.start:
            jobs.release(refine_slot(result.drop))
        if result.start:
            _keep_going(result.start, result.view)
        elif isinstance(event, Opened):
            _forget_finished(load(result.view.run))


def select(name: str, value: object) -> None:
    dispatch(Selected(name, value))


def view_of(run: StoredRun) -> View:
    """The run under its contract. On the same model and data, the selection stays."""
    view, before = View.of(run), st.session_state.get(VIEW)
    if before and store().find("runs", before.run):
        same_subject = load(before.run).plan.subject == run.plan.subject
        return replace(view, selection=before.selection) if same_subject else view
    return view


def show(run: StoredRun) -> None:
    open_view(view_of(run))


def open_view(view: View) -> None:
    st.session_state[OPENED] = True  # it outranks the URL that this rerun came with
    dispatch(Opened(view))


def refine_slot(job: RefineJob) -> str:
    return jobs.slot_for("refine", job.run)


def _forget_finished(run: StoredRun) -> None:
    slot = jobs.slot_for("refine", run.plan.root or run.id)
    if (job := jobs.claimed(slot)) and job.result.get("run") == run.id:
        jobs.release(slot)


def _keep_going(request: RefineJob, view: View) -> None:
    job, contract = jobs.claimed(refine_slot(request)), view.contract
    if job and job.id == request.id and job.state != "cancelled":
        return
    label = f"Refining for overlap {contract.gamma:g} and sparsity {contract.eta:g}, {view.weights}"
    try:
        jobs.submit(request, label=label, slot=refine_slot(request), origin=("overview", view))
    except InputError as error:
        st.session_state[REFUSAL] = error
        dispatch(GaveUp())


def follow_url(page: str) -> None:
    """Read the URL if the visitor has gone to it, and then write the view back.

    A busy browser goes on sending a URL after we have replaced it. So one that this tab has held
    before counts only if Back or Forward led to it; links avoid such URLs (see `page_link`).
    """
    with _ONE_AT_A_TIME:
        url = {key: to for key, to in st.query_params.items() if key in (*URL_KEYS, AGAIN)}
        held, context = st.session_state.setdefault(HELD, set()), get_script_run_ctx()
        went_there = _address(page, url) not in held or (context and context.is_history_navigation)
        opened = st.session_state.pop(OPENED, False)
        if VIEW in st.session_state and "run" not in url and not store().find("runs", now().run):
            del st.session_state[VIEW]
            st.toast("Your last run has been deleted. Here is an example.", duration="infinite")
        if VIEW not in st.session_state or (url and went_there and not opened):
            last = st.session_state.pop(VIEW, None)  # so that a bad link shows no other run
            default = last.run if last else f"example:{FIRST_EXAMPLE}"
            dispatch(Opened(View.from_url(url, default, _linked)))
        dispatch(Redrawn())
        wanted = now().to_url()
        held |= {_address(page, url), _address(page, wanted)}
        if url != wanted:
            write_query(dict.fromkeys(url) | wanted)


def _linked(name: str) -> StoredRun:
    if not (name.startswith("example:") or store().find("runs", name)):
        raise InputError(
            f"There is no run '{name}' here. It may have been deleted, or the link may be from "
            "another installation. Open another run below."
        )
    return load(name)


def page_link(page: str, label: str, query: dict[str, str]) -> None:
    held = st.session_state.get(HELD, ())
    again = {AGAIN: str(len(held))} if _address(page, query) in held else {}
    arrow = ":material/arrow_forward:"
    st.page_link(f"pages/{page}.py", label=label, icon=arrow, query_params=query | again)


def _address(page: str, query: dict[str, str]) -> str:
    own = sorted((key, to) for key, to in query.items() if key in (*URL_KEYS, AGAIN))
    return f"{page}?{urlencode(own)}"
