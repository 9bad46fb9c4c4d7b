"""The glossary. `term=KEY` in the URL puts that entry first."""

import streamlit as st

from saved_engine.glossary import TERMS

COLUMNS = 3


def draw() -> None:
    if asked := TERMS.get(st.query_params.get("term", "")):
        st.info(f"**{asked.title}**  \n{asked.text}", icon=":material/menu_book:")
    terms = sorted(TERMS.values(), key=lambda term: term.title.lower())
    for first in range(0, len(terms), COLUMNS):
        for column, term in zip(st.columns(COLUMNS, gap="medium"), terms[first:], strict=False):
            column.markdown(f"**{term.title}**  \n{term.text}")
