"""Filling in the trade-off curve."""

import streamlit as st

from pages.common import is_visitor, view
from saved_engine.core_jobs import SweepJob
from saved_engine.runs.methods import method_title, searching_methods
from saved_engine.runs.run import StoredRun
from saved_engine.runs.sweeps import DEFAULT_SIZES

SIZES = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)


def draw(run: StoredRun) -> None:
    if is_visitor():
        return
    st.subheader("Sweep", anchor=False)
    with st.form("sweep"):
        first, second, third = st.columns([3, 3, 1])
        sizes = first.multiselect("Sizes", SIZES, DEFAULT_SIZES, format_func="{:.0%}".format)
        known = searching_methods()
        methods = second.multiselect(
            "Methods", known, {run.plan.method.name} & set(known), format_func=method_title
        )
        seeds = third.number_input("Seeds", 1, 10, 2)
        st.caption(
            "Runs that are stored are skipped, so a cancelled sweep resumes where it stopped."
        )
        if st.form_submit_button("Run the sweep"):
            request = SweepJob(run.root.id, run.contract.gamma, sizes, list(range(seeds)), methods)
            view.start(request, "Sweep", "sweep")
    view.watch("sweep")
