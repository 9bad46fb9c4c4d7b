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
tabs = st.tabs(list(TOOLS), key="tool", on_change="rerun", bind="query-params")
for tab, draw in zip(tabs, TOOLS.values(), strict=True):
    if tab.open:
        with tab, guard():
            draw(run)
