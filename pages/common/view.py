"""The current run, for the pages that look at one."""

from dataclasses import asdict
from typing import Any

import streamlit as st

from pages.common import refinement
from pages.common.display import plain
from pages.common.services import is_prepared, read_only, store
from pages.common.state import load, show, state
from saved_engine.contract import Contract
from saved_engine.runs import catalogue
from saved_engine.runs.plan import METHODS
from saved_engine.runs.stored_run import StoredRun

__all__ = ["current", "header", "link", "runs", "show", "siblings"]

BADGES: dict[str, Any] = {"pass": "green", "fail": "red", "inconclusive": "orange"}


def current() -> StoredRun:
    """The run on screen. While new masks are on their way, it keeps its own γ and η."""
    run = load(state().run_id)
    return run.under(state().contract.changed(gamma=run.plan.gamma, eta=run.plan.eta))


def runs() -> list[StoredRun]:
    """The runs that this visitor may see: in a classroom, the prepared ones and their own."""
    visited, everything = st.session_state.get("visited", set()), catalogue.all_runs(store())
    return [run for run in everything if not read_only() or is_prepared(run) or run.id in visited]


def siblings(run: StoredRun) -> list[StoredRun]:
    """Those of `runs` that are on the same model and data."""
    return [other for other in runs() if other.plan.subject == run.plan.subject]


def header(run: StoredRun) -> None:
    status, about = run.verdict().status, run.record
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        st.badge(status.capitalize(), color=BADGES[status])
        if run.is_whole and (found := run.verdict().warnings):
            title = "1 warning" if len(found) == 1 else f"{len(found)} warnings"
            st.badge(
                title,
                icon=":material/warning:",
                color="orange",
                help="\n\n".join(map(plain, found)),
            )
        if (step := run.plan.settings.stopped_at) is not None:
            st.badge(f"Stopped at step {step:,}", color="gray")
        st.caption(
            f"{plain(about.model_name)} on {plain(about.data_name)} · {len(run.classes)} "
            f"classes · {METHODS[run.plan.settings.method]} · {about.split['held_out']:,} "
            f"held-out inputs · made on {plain(about.device.upper())}"
        )
    with st.container():  # one fixed slot, so that nothing below is redrawn when it fills
        refinement.banner(run)


def warnings(run: StoredRun) -> None:
    with st.container(gap="xsmall"):
        if not run.is_whole:
            st.caption("The checks behind this verdict's warnings are still to come.")
            return
        for warning in run.verdict().warnings:
            st.warning(plain(warning), icon=":material/warning:")


def contract_query(contract: Contract) -> dict[str, str]:
    return {name: str(value) for name, value in asdict(contract).items()}


def link(
    run: StoredRun, page: str = "overview", label: str = "Open this run", **query: object
) -> None:
    wanted = {"run": run.id, **contract_query(run.contract), **query}
    st.page_link(
        f"pages/{page}.py",
        label=label,
        icon=":material/arrow_forward:",
        query_params={key: str(value) for key, value in wanted.items()},
    )
