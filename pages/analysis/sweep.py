"""Filling in the trade-off curve."""

import streamlit as st

from pages.common import job_panel, read_only, submit
from saved_engine.runs.plan import METHODS
from saved_engine.runs.run import Run
from saved_engine.runs.sweeps import DEFAULT_SIZES

SIZES = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)


def draw(run: Run) -> None:
    if read_only():
        return
    st.subheader("Sweep", anchor=False)
    with st.form("sweep"):
        first, second, third = st.columns([3, 3, 1])
        sizes = first.multiselect("Sizes", SIZES, DEFAULT_SIZES, format_func="{:.0%}".format)
        methods = second.multiselect(
            "Methods", METHODS, ["lbmask"], format_func=METHODS.__getitem__
        )
        seeds = third.number_input("Seeds", 1, 10, 2)
        st.caption(
            "Runs that are stored are skipped, so a cancelled sweep resumes where it stopped."
        )
        if st.form_submit_button("Run the sweep"):
            grid = {"sizes": sizes, "methods": methods, "seeds": list(range(seeds))}
            params = {"run": run.root.id, "gamma": run.contract.gamma, **grid}
            submit("sweep", params, label="Sweep", slot="sweep")
    job_panel("sweep")
