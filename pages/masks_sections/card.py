"""The rest of a class's card, under its network."""

import streamlit as st

from pages.common import chart, sample_list, view
from pages.common.evidence import in_background
from pages.common.unit_card import select_unit
from saved_engine.core_jobs import PartJob
from saved_engine.explaining.class_card import ClassCard
from saved_engine.figures.top_units import top_units
from saved_engine.runs.run import StoredRun


def draw(run: StoredRun, index: int) -> None:
    card = ClassCard(run, index)
    flipped = card.flipped
    left, right = st.columns([5, 2], gap="large")
    with left:
        if survey := card.survey:
            chart(top_units(run, index, survey), titled=True, key="top-units", on_click=select_unit)
            st.markdown(card.check)
        else:
            in_background(PartJob(run.id, "class", (index,)), "Measuring what this class relies on")
    with right:
        for title, (value, about) in card.facts.items():
            st.metric(title, value, about, delta_color="off", delta_arrow="off")
        st.markdown("**It shares most with**")
        st.dataframe(card.neighbours.round(3).reset_index().iloc[:, ::-1], hide_index=True)
    st.subheader("The inputs that it loses or gains", anchor=False)
    sample_list.table(run, flipped, hidden=("differs", "runner-up"), height=250)
    view.link(run, "boundary", "See the ticked one at the boundary")
