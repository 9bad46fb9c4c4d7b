"""One unit, opened. The choice is in the URL, and follows the visitor from page to page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
import streamlit as st

from pages.common import session
from pages.common.display import bring_into_view, chart, in_view, plain, ticked_table
from pages.common.quick import loaded_run, unit_survey
from pages.common.services import cached
from pages.common.url_controls import showing_one_of
from saved_engine.figures.attribution import attribution_html
from saved_engine.figures.masks import unit_activity
from saved_engine.runs.run import StoredRun

if TYPE_CHECKING:
    from saved_engine.explaining.unit_probes import Driver

MOST_KEEPERS = 20
LOSS_COLUMNS: dict[str, Any] = {
    "class": "Component",
    "inputs": "Inputs",
    "score_change": st.column_config.NumberColumn("Score moves by", format="%.2f"),
    "answers_changed": "Answers changed",
}


def select_unit(unit: Any) -> None:
    session.select("unit", None if unit is None else int(unit))
    bring_into_view("unit-card")


def unit_table(table: pd.DataFrame, key: str) -> None:
    """Its index is of units. A tick opens one."""
    ticked_table(table, session.now().selection.unit, select_unit, key=key)


def unit_picker(run: StoredRun, label: str, units: Sequence[int], **more: Any) -> None:
    chosen = session.now().selection.unit
    choice = showing_one_of(
        units, "picked-unit", chosen if chosen in units else None, select_unit, run.layout.unit_name
    )
    st.selectbox(label, **choice, **more)


def unit_card(run: StoredRun) -> None:
    if (unit := session.now().selection.unit) is None:
        return
    with in_view("unit-card", border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            title = f"Unit {unit}: {plain(run.layout.unit_name(unit))}"
            st.subheader(title, anchor=False, width="stretch")
            st.button("Close", on_click=select_unit, args=(None,))
        keepers = [name for name, kept in zip(run.classes, run.masks[:, unit], strict=True) if kept]
        names = plain(", ".join(keepers[:MOST_KEEPERS])) + (", …" if keepers[MOST_KEEPERS:] else "")
        st.markdown(f"**Kept by {len(keepers)} of {len(run.classes)}** components. {names}")
        survey = unit_survey(run)
        strongest, losses = _closely(unit, run)
        left, right = st.columns(2, gap="large")
        with left:
            reading = "How strongly it fires in the reference, on the inputs given to each class."
            chart(unit_activity(run, survey.activity[:, unit], unit), reading, key="unit-activity")
        if len(losses):
            right.dataframe(losses, column_config=LOSS_COLUMNS, hide_index=True)
            right.caption("Without it, on a sample of the boundary inputs that each competes for.")
        _strongest_inputs(run, strongest)


def _strongest_inputs(run: StoredRun, strongest: "list[Driver]") -> None:
    if not strongest:
        st.caption("It never fired on the inputs that were sampled.")
        return
    st.markdown("**Its strongest inputs.** Blue drives it, and orange holds it back.")
    images = run.kind.is_drawn
    with st.container(horizontal=images, gap="small" if images else "xxsmall"):
        for one in strongest:
            with st.container(width=145 if images else "stretch", gap="xxsmall"):
                if images:
                    st.image(one.seen.shown(0, 224))
                st.html(attribution_html(one.seen, one.parts, one.attribution))


@cached(64, "Looking at the unit…")
def _closely(unit: int, run: StoredRun) -> "tuple[list[Driver], pd.DataFrame]":
    from saved_engine.explaining.unit_probes import drivers, losses_without

    loaded, rows = loaded_run(run), unit_survey(run).top_rows[:, unit]
    return drivers(loaded, unit, rows), losses_without(loaded, unit)
