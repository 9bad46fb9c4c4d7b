"""Diagnose: where a run misses its contract, why, and what to try next."""

import streamlit as st

from pages.common import setup, view
from pages.diagnose_sections import actions, aware, controls, layers, summary, units, where
from saved_engine.diagnosis.stored import find_diagnosis

SECTIONS = {
    "where": where.draw,
    "layer": layers.restorations,
    "entanglement": units.entanglement,
    "shared": units.shared,
    "drift": layers.drift,
    "controls": controls.draw,
    "aware": lambda run, _: aware.draw(run),
}

setup("Why this verdict, and what to try")
run = view.current()
view.header(run)
diagnosis = find_diagnosis(run)
summary.draw(run, diagnosis)
with st.container(key=actions.ANCHOR):
    actions.watch()
    titles = list(actions.TITLES.values())
    tabs = st.tabs(titles, key=actions.TAB, on_change="rerun", bind="query-params")
for tab, section in zip(tabs, actions.TITLES, strict=True):
    if tab.open:
        with tab:
            SECTIONS[section](run, diagnosis)
actions.scroll()
