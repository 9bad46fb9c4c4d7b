"""Filling in the trade-off curve."""

import streamlit as st

from pages.common import is_visitor, view, widgets
from saved_engine.core_jobs import SweepJob
from saved_engine.runs.methods import method_title, searching_methods
from saved_engine.runs.run import StoredRun
from saved_engine.runs.sweeps import DEFAULT_SIZES

SIZES = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)


def draw(run: StoredRun) -> None:
    if is_visitor():
        return
    st.subheader("Sweep", anchor=False)
    known, percent = searching_methods(), "{:.0%}".format
    own = [name for name in known if name == run.plan.method.name]
    with st.container(border=True):
        first, second, third = st.columns([3, 3, 1])
        with first:
            sizes = widgets.select_many("Sizes", SIZES, "sizes", list(DEFAULT_SIZES), percent)
        with second:
            methods = widgets.select_many("Methods", known, "methods", own, method_title)
        seeds = widgets.number(third.number_input, "Seeds", (1, 10), "seeds", 2)
        st.caption(
            "Runs that are stored are skipped, so a cancelled sweep resumes where it stopped."
        )
        request = SweepJob(run.root.id, run.contract.gamma, sizes, list(range(seeds)), methods)
        view.button("Run the sweep", request, "Sweep", disabled=not (sizes and methods))
    view.watch(SweepJob.task)
