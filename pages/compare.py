"""Compare: the paper's three questions, and any runs side by side."""

import streamlit as st

from pages.common import guard, setup
from pages.common.url_controls import read, write_query
from pages.compare_sections import runs, studies

SECTIONS = {
    "The paper's questions": studies.paper_questions,
    "Why vision?": studies.capacity,
    "Runs side by side": runs.draw,
}

setup(
    "Compare",
    "Components have to be **faithful** and **distinct** at once. Each chart here shows both.",
)
if "comparison" not in st.session_state:  # a default that changed would make them other tabs
    linked = "Runs side by side" if "runs" in st.query_params else next(iter(SECTIONS))
    st.session_state["comparison"] = read("comparison", list(SECTIONS), linked)
tabs = st.tabs(
    list(SECTIONS),
    key="comparison",
    on_change=lambda: write_query({"comparison": st.session_state["comparison"]}),
)
for tab, section in zip(tabs, SECTIONS.values(), strict=True):
    if tab.open:
        with tab, guard():
            section()
