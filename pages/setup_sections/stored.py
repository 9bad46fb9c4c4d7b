"""The runs in the store, and the jobs in the queue."""

import pandas as pd
import streamlit as st

from pages.common import guard, plain, read_only, store, view
from pages.common.services import queue
from pages.common.uploads import keep
from saved_engine.runs import catalogue
from saved_engine.runs.exchange import import_zip
from saved_engine.runs.stored_run import StoredRun

COLUMNS = ("name", "status", "disagreement", "gamma", "eta", "created", "run")


def runs() -> None:
    st.subheader("Runs", anchor=False)
    listed = view.runs()[::-1]
    table = pd.DataFrame([catalogue.listing(run) for run in listed])
    picked = st.dataframe(
        table.assign(
            created=pd.to_datetime(table["created"]), disagreement=100 * table["disagreement"]
        ),
        column_order=COLUMNS,
        column_config={
            "disagreement": st.column_config.NumberColumn(format="%.1f%%"),
            "created": st.column_config.DatetimeColumn(format="distance"),
            "gamma": "overlap (γ)",
            "eta": "sparsity (η)",
        },
        hide_index=True,
        on_select="rerun",
        selection_mode="single-row",
    ).selection.rows
    if not picked:
        st.caption("Tick a run to open it" + ("." if read_only() else ", rename it or delete it."))
    for at in picked:
        _actions(listed[at])
    if not read_only():
        with st.expander("Open a zipped run from another installation"), guard():
            if upload := st.file_uploader("The run's zip", "zip"):
                view.link(import_zip(keep(upload), store()))


def _actions(run: StoredRun) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"), guard():
        view.link(run)
        if read_only():
            return
        name = st.text_input("Name", catalogue.name_of(run), key=f"name-{run.id}", width=360)
        if st.button("Rename"):
            catalogue.rename(run, name)
            st.rerun()
        with st.popover("Delete", disabled=store().is_shipped(run.entry)):
            others = len(catalogue.descendants(run))
            st.markdown(f"Delete **{plain(name)}** and the {others} runs that started from it?")
            if st.button("Delete for good", type="primary"):
                catalogue.delete(run)
                st.rerun()


def jobs() -> None:
    if recent := queue().recent():
        st.subheader("Jobs", anchor=False)
        rows = [
            {
                "job": job.label,
                "state": job.state,
                "detail": job.report.stage if job.active else job.error,
            }
            for job in recent
        ]
        st.dataframe(rows, hide_index=True)
