"""What surrounds every page: the menu, the sidebar, and a word to visitors."""

import streamlit as st

from pages.common import sidebar, unfinished
from pages.common.display import guard
from pages.common.evidence import awaited
from pages.common.navigation import ANALYSIS, navigate
from pages.common.services import is_visitor, keep_names, run_script, worker
from pages.common.url_controls import PAGE
from saved_engine.paths import ASSETS
from saved_engine.serving.access import is_read_only

SIGN_IN = (
    ":material/lock: You are a visitor, and see only the examples and what was shared. To sign in, "
    "open the address with `?token=` that the server printed when it started."
)


def draw() -> None:
    page = navigate()
    with guard():
        worker().ensure_running()
        keep_names()
        run_script((ASSETS / "saving.js").read_text("utf-8"), "saving")
        if is_visitor() and not is_read_only():
            st.caption(SIGN_IN)
        path = st.session_state[PAGE] = page.url_path or "overview"
        if path != "setup" and not is_visitor():
            with st.container():  # one fixed slot, so that nothing below is redrawn when it fills
                unfinished.notice()
        if path not in ANALYSIS or sidebar.draw(path):
            with awaited():
                page.run()
