"""Put a run's components to work."""

import streamlit as st

from pages.common import guard, setup, view
from pages.components_sections import compact, export, repair, report, reuse, verify

TOOLS = {
    "Export": export.draw,
    "Reuse": reuse.draw,
    "Compact": compact.draw,
    "Repair": repair.draw,
    "Verify": verify.draw,
    "Report and gate": report.draw,
}

setup("Put the components to work")
run = view.current()
view.header(run)
linked = st.query_params.get("tool")
tabs = st.tabs(
    list(TOOLS),
    default=linked if linked in TOOLS else None,
    key="tool-tabs",
    on_change=lambda: st.query_params.update(tool=st.session_state["tool-tabs"]),
)
for tab, draw in zip(tabs, TOOLS.values(), strict=True):
    if tab.open:
        with tab, guard():
            draw(run)
