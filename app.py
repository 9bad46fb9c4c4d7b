"""The dashboard's entry point: `streamlit run app.py`."""

import streamlit as st

from pages.common import guard, sidebar
from pages.common.evidence import awaited
from pages.common.navigation import ANALYSIS, navigate
from pages.common.services import keep_names, worker
from pages.common.url_controls import PAGE

page = navigate()
with guard():
    worker().ensure_running()
    keep_names()
    path = st.session_state[PAGE] = page.url_path or "overview"
    if path not in ANALYSIS or sidebar.draw(path):
        st.session_state["through_app"] = True  # see `setup`
        with awaited():
            page.run()
