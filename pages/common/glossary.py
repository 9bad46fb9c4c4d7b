"""Help texts that lead to the glossary."""

from pathlib import PurePosixPath

import streamlit as st

from saved_engine.glossary import TERMS


def explain(key: str) -> str:
    """Markdown for a widget's `help=`: the term in plain words, and a link to its entry."""
    learn = PurePosixPath("/", st.get_option("server.baseUrlPath").strip("/"), "learn")
    return f"{TERMS[key].text} [Glossary]({learn}?step=glossary&term={key})"
