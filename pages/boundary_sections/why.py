"""Why this answer: attributions, and the cut units to blame."""

from typing import Any

import streamlit as st

from pages.common import chart, guard, plain
from pages.common.inputs import show_answers
from pages.common.quick import Given, specimen
from pages.common.services import cached
from pages.common.unit_card import select_unit
from saved_engine.explaining.explanation import Explanation
from saved_engine.runs.run import StoredRun

LISTED_UNITS = 6


def draw(run: StoredRun, given: Given) -> None:
    """Closed at first, because it needs the model. For a row, the URL says if it is open."""
    place: Any = {"key": "why", "bind": "query-params"} if isinstance(given, tuple) else {}
    panel = st.expander("Why this answer?", on_change="rerun", **{"key": "why-own"} | place)
    if not panel.open:
        return
    with panel, guard():
        found = _explained(run, given)
        if run.kind.has_pixels:
            reading = "Each region was covered in turn, to see how the lead changes."
            figure = found.figure().update_layout(template="streamlit")
            chart(figure, reading, key=f"regions-{bool(place)}")
        else:
            st.html(found.html(units=0))
        if found.scored.differs[0] and len(found.units):
            _put_back(run, found, given, f"{run.key}-{found.input.rows['key'][0]}-{bool(place)}")


@st.fragment
def _put_back(run: StoredRun, found: Explanation, given: Given, key: str) -> None:
    left, right = st.columns(2, gap="large")
    left.markdown("**The cut units to blame.** Tick some to put them back. No run changes.")
    restore = []
    for unit in found.units.head(LISTED_UNITS).to_dict("records"):
        owner, own_key = run.classes.index(unit["class"]), f"{key}-{unit['class']}-{unit['unit']}"
        with left.container(horizontal=True, vertical_alignment="center", wrap=False):
            title = f"**{unit['gain']:+.2f}** {plain(unit['class'])}: {plain(unit['name'])}"
            if st.checkbox(title, key=f"restore-{own_key}", width="stretch", wrap=True):
                restore.append((owner, unit["unit"]))
            if st.button("Open", key=f"open-{own_key}", type="tertiary"):
                select_unit(unit["unit"])
                st.rerun()
    with right:
        show_answers(run.classes, specimen(run, given).what_if(restore), f"what-if-chart-{key}")


@cached(64, "Explaining…")
def _explained(run: StoredRun, given: Given) -> Explanation:
    return Explanation.of(specimen(run, given))
