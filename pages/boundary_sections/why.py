"""Why this answer: attributions, and the cut units to blame."""

import streamlit as st

from pages.common import guard, plain
from pages.common.inputs import show_answers
from pages.common.quick import loaded_run
from pages.common.services import cached
from pages.common.unit_card import select_unit
from saved_engine.data.dataset import Dataset
from saved_engine.explaining.explanation import Explanation
from saved_engine.runs.run import StoredRun

LISTED_UNITS = 6


def draw(run: StoredRun, one: Dataset, name: str, *, remembered: bool = False) -> None:
    """Closed at first, because it needs the model. If `remembered`, the URL says if it is open."""
    key = "why" if remembered else "why-own"
    panel = st.expander(
        "Why this answer?", key=key, on_change="rerun", bind="query-params" if remembered else None
    )
    if not panel.open:
        return
    with panel, guard():
        found = _explained(run, one)
        st.markdown(plain(found.in_words))
        for column, (title, picture) in zip(st.columns(3), found.pictures().items(), strict=True):
            column.caption(f"**{title}**")
            column.html(picture)
        st.html(f"<small>{found.legend()}</small>")
        if found.scored.differs[0] and len(found.units):
            _put_back(run, found, f"{run.key}-{name}")


@st.fragment
def _put_back(run: StoredRun, found: Explanation, key: str) -> None:
    left, right = st.columns(2, gap="large")
    left.markdown("**The cut units to blame.** Tick some to put them back. No run changes.")
    restore = []
    for unit in found.units.head(LISTED_UNITS).to_dict("records"):
        owner, own_key = run.classes.index(unit["class"]), f"{key}-{unit['class']}-{unit['unit']}"
        with left.container(horizontal=True, vertical_alignment="center", wrap=False):
            title = f"**{unit['gain']:+.2f}** {plain(unit['name'])}, for {plain(unit['class'])}"
            if st.checkbox(title, key=f"restore-{own_key}", width="stretch"):
                restore.append((owner, unit["unit"]))
            if st.button("Open", key=f"open-{own_key}", type="tertiary"):
                select_unit(unit["unit"])
                st.rerun()
    with right:
        show_answers(
            run.classes, loaded_run(run).what_if(found.input, restore), f"what-if-chart-{key}"
        )


@cached(64, "Explaining…")
def _explained(run: StoredRun, one: Dataset) -> Explanation:
    return Explanation.of(loaded_run(run), one, with_edits=False)
