"""Compare: the paper's three questions, and any runs side by side."""

import streamlit as st

from pages.common import guard, setup
from pages.compare_sections import capacity, paper_questions, runs

SECTIONS = {
    "The paper's questions": paper_questions.draw,
    "Why vision?": capacity.draw,
    "Runs side by side": runs.draw,
}

setup(
    "Compare",
    "Components have to be **faithful** and **distinct** at once. Each chart here shows both.",
)
first = "Runs side by side" if "runs" in st.query_params else None
tabs = st.tabs(list(SECTIONS), default=first, key="comparison", on_change="rerun")
for tab, section in zip(tabs, SECTIONS.values(), strict=True):
    if tab.open:
        with tab, guard():
            section()
