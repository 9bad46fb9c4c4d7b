"""Filling in the trade-off curve."""

import streamlit as st

from pages.common import is_visitor, view
from pages.common.url_controls import KEPT
from saved_engine.core_jobs import SweepJob
from saved_engine.runs.methods import method_title, searching_methods
from saved_engine.runs.run import StoredRun
from saved_engine.runs.sweeps import DEFAULT_SIZES

SIZES = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)


def draw(run: StoredRun) -> None:
    if is_visitor():
        return
    st.subheader("Sweep", anchor=False)
    known = {method_title(name): name for name in searching_methods()}
    own = [title for title, name in known.items() if name == run.plan.method.name]
    percents = {f"{size:.0%}": size for size in SIZES}
    usual = [text for text, size in percents.items() if size in DEFAULT_SIZES]
    with st.container(border=True):
        first, second, third = st.columns([3, 3, 1])
        sizes = first.multiselect("Sizes", percents, usual, key="sizes", **KEPT)
        methods = second.multiselect("Methods", known, own, key="methods", **KEPT)
        seeds = third.number_input("Seeds", 1, 10, 2, key="seeds", **KEPT)
        st.caption(
            "Runs that are stored are skipped, so a cancelled sweep resumes where it stopped."
        )
        request = SweepJob(
            run.root.id,
            run.contract.gamma,
            [percents[text] for text in sizes],
            list(range(seeds)),
            [known[title] for title in methods],
        )
        view.button("Run the sweep", request, "Sweep", disabled=not (sizes and methods))
    view.watch(SweepJob.task)
