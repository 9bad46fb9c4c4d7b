"""The units that two components share."""

import streamlit as st

from pages.common.unit_card import select_unit, unit_card
from pages.diagnose_sections import actions
from pages.diagnose_sections.where import pick_pair
from saved_engine.diagnosis.entanglement import shared_units
from saved_engine.diagnosis.inquiry import Diagnosis

LISTED_UNITS = 30


def draw(diagnosis: Diagnosis) -> None:
    run, survey = diagnosis.run, diagnosis.survey
    st.markdown("Units that two components both keep, starting with those that both rely on most.")
    if survey is None:
        actions.unmeasured(run)
        return
    with st.container(horizontal=True):
        units = shared_units(run.masks, survey.attribution, pick_pair(run), LISTED_UNITS).tolist()
        st.selectbox(
            "Unit",
            units,
            None,
            format_func=run.layout.unit_name,
            key="shared-unit",
            on_change=lambda: select_unit(st.session_state["shared-unit"]),
            placeholder="Choose one to open it" if units else "They share no unit",
            width=420,
        )
    unit_card(run)
