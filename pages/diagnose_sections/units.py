"""The units that two components share."""

import streamlit as st

from pages.common.unit_card import unit_card, unit_picker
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
        hint = "Choose one to open it" if units else "They share no unit"
        unit_picker(run, "Unit", units, placeholder=hint, width=420)
    unit_card(run)
