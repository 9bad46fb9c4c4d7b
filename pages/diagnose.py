"""Diagnose: what limits a run, what would pass, what to do, and where the error lies."""

import streamlit as st

from pages.common import setup, view
from pages.common.display import in_view
from pages.diagnose_sections import actions, aware, controls, layers, summary, units, where
from saved_engine.diagnosis.inquiry import Diagnosis

SECTIONS = {
    "where": where.draw,
    "layer": layers.draw,
    "shared": units.draw,
    "controls": controls.draw,
    "aware": aware.draw,
}

setup("Why this verdict, and what would pass")
run = view.current()
view.header(run)
diagnosis = Diagnosis.read(run)
actions.watch(diagnosis)
summary.draw(diagnosis)
with in_view(actions.ANCHOR):
    titles = list(actions.TITLES.values())
    tabs = st.tabs(titles, key=actions.TAB, on_change="rerun", bind="query-params")
for tab, section in zip(tabs, actions.TITLES, strict=True):
    if tab.open:
        with tab:
            SECTIONS[section](diagnosis)
