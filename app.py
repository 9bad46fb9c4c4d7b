"""The dashboard's entry point: `streamlit run app.py`."""

import streamlit as st

from pages.common import guard, sidebar
from pages.common.evidence import awaited
from pages.common.navigation import ANALYSIS, navigate
from pages.common.services import visitor, worker

page = navigate()
with guard():
    worker().ensure_running()
    visitor(remember=True)
    if (page.url_path or "overview") in ANALYSIS:
        sidebar.draw(page.url_path)
    st.session_state["through_app"] = True  # see `setup`
    with awaited():
        page.run()
