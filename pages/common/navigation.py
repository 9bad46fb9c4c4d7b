"""The pages, in the order a visitor meets them."""

import streamlit as st
from streamlit.navigation.page import Page

from saved_engine.paths import ASSETS

# Section → URL path (and file name) → title.
SECTIONS = {
    "": {
        "overview": "Verdict",
        "boundary": "Boundary",
        "masks": "Masks",
        "overlap": "Overlap",
        "tradeoff": "Trade-off",
    },
    "Tools": {
        "diagnose": "Diagnose",
        "compare": "Compare",
        "components": "Components",
        "setup": "Your model and data",
    },
    "Learn": {"learn": "Ten-minute lesson", "kernel": "Kernel lab", "logpool": "Log-pool lab"},
}
ANALYSIS = (*SECTIONS[""], "diagnose", "components")  # these look at one run


def navigate() -> Page:
    st.set_page_config(page_icon=str(ASSETS / "icon.svg"), layout="wide")
    st.logo(str(ASSETS / "logo.svg"), size="large")
    st.html(ASSETS / "style.css")
    pages = {
        section: [
            st.Page(f"pages/{path}.py", title=title, default=path == "overview")
            for path, title in titles.items()
        ]
        for section, titles in SECTIONS.items()
    }
    return st.navigation(pages, position="top")
