"""What a unit that two components share responds to."""

import streamlit as st

from pages.common import chart, plain
from pages.common.inputs import show_input
from pages.diagnose_sections import actions
from pages.diagnose_sections.where import pick_pair
from saved_engine.diagnosis import figures
from saved_engine.diagnosis.entanglement import classes_to_show, shared_units, unit_name
from saved_engine.diagnosis.inquiry import Diagnosis

LISTED_UNITS, SHOWN_CLASSES = 30, 4


def draw(diagnosis: Diagnosis) -> None:
    run, survey = diagnosis.run, diagnosis.survey
    st.markdown("Units that two components both keep, starting with those that both rely on most.")
    if survey is None:
        actions.unmeasured(run)
        return
    with st.container(horizontal=True):
        pair = pick_pair(run)
        units = shared_units(run.masks, survey.attribution, pair, LISTED_UNITS).tolist()
        unit = st.selectbox(
            "Unit", units, format_func=lambda u: unit_name(run.layout, u), width=420
        )
    if unit is None:
        st.info("These two components share no unit.")
        return
    chart(
        figures.unit_profile(run, survey, unit),
        "How strongly the unit fires on each class's inputs, as a share of its highest, and "
        "whether that class's component keeps it.",
    )
    st.markdown(
        "**The fit inputs that excite it most**, for the pair and the keenest other classes"
    )
    shown = classes_to_show(survey.activity[:, unit], pair, SHOWN_CLASSES)
    for index, column in zip(shown, st.columns(len(shown), border=True), strict=True):
        rows = [row for row in survey.top_rows[index, unit].tolist() if row >= 0]
        name = f"**{plain(run.classes[index])}**"
        column.caption(name if rows else f"{name}: it never fires")
        with column.container(horizontal=run.record.inputs == "image", gap="xsmall"):
            for row in rows:
                show_input(run.data, row, side=60)
