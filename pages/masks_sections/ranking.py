"""Each class's units by importance, so that a visitor knows which to open."""

from typing import Any

import streamlit as st

from pages.common.quick import unit_survey
from pages.common.unit_card import select_unit, unit_table
from saved_engine.runs.run import StoredRun

LISTED = 200
COLUMNS: dict[str, Any] = {
    "importance": st.column_config.NumberColumn(
        format="%.3f", help="Roughly how far the score moves without it"
    ),
    "kept_by": "kept by",
}


def draw(run: StoredRun) -> None:
    """Closed at first, because a new run's units have to be measured."""
    panel = st.expander("Each class's most important units", key="ranking", on_change="rerun")
    if not panel.open:
        return
    with panel:
        with st.container(horizontal=True):
            index = st.selectbox(
                "Class", range(len(run.classes)), format_func=run.classes.__getitem__, width=260
            )
            st.number_input(
                "Or open a unit by its number",
                0,
                run.layout.units - 1,
                None,
                key="unit-number",
                on_change=lambda: select_unit(st.session_state["unit-number"]),
                width=260,
            )
        table = unit_survey(run).ranking(run, index).head(LISTED).set_index("unit", drop=False)
        unit_table(table.rename_axis(None), "ranked", column_config=COLUMNS, height=250)
        st.caption("Tick one to open it.")
