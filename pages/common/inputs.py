"""Showing an input, and what the reference and the components make of it."""

import streamlit as st

from pages.common.display import chart, plain
from saved_engine.analysis.samples import who_is_right
from saved_engine.contract import margins
from saved_engine.data import Dataset
from saved_engine.figures import boundary
from saved_engine.runs.evidence import Evidence

LONGEST = 600


def show_input(data: Dataset, row: int, side: int = 140) -> None:
    """A sentence, a thumbnail or a row of numbers."""
    shown = data.shown(row, side)
    if data.kind.is_drawn:
        st.image(shown)
    else:
        st.text(shown if len(shown) <= LONGEST else shown[:LONGEST] + "…")


def show_answers(classes: list[str], one: Evidence, key: str) -> None:
    reference, rival, decomposed = (
        plain(classes[index[0]]) for index in (one.reference, one.runner_up, one.decomposed)
    )
    outcome = f":red[**disagree**]: they say **{decomposed}**" if one.differs[0] else "**agree**"
    labelled = plain(who_is_right(classes, one))
    st.markdown(
        f"The reference says **{reference}**, ahead of **{rival}** by {one.margins[0]:.2f}. "
        f"The components {outcome}, by {margins(one.scores)[0]:.2f}. {labelled}"
    )
    reading = "Each dot should lie in its ring. The highest score wins."
    chart(boundary.scores(classes, one), reading, key=key)
