"""The inputs near the decision boundary, one at a time and all together."""

import numpy as np
import streamlit as st

from pages.boundary_sections import closeup, lists, why
from pages.common import chart, sample_list, session, setup, view
from pages.common.display import in_view
from pages.common.inputs import show_answers, show_input
from pages.common.unit_card import unit_card
from saved_engine.analysis import samples
from saved_engine.figures import boundary as figures

setup("Where the decision is close")
run = view.current()
view.header(run)
with in_view("inputs"):
    shown = lists.filters(run)
row = session.now().selection.sample
if row is None or not samples.find(run, row):
    if row is not None:
        st.warning(f"This link's sample {row} is no held-out input of this run. Here is another.")
    row = int(shown.rows[0] if len(shown) else run.evidence.rows[0])
generated = samples.is_generated(run, row)

left, right = st.columns([3, 2], gap="medium")
with right, st.container(border=True, key="sample-card"):
    origin = "A generated input, made from" if generated else "Held-out"
    st.markdown(f"**{origin} row {run.data.rows['row'].iloc[row]}**")
    show_input(run.data, row)
    if generated:
        st.caption("This is its source. All else is about the point that was moved from it.")
    show_answers(run.classes, samples.find(run, row), "selected")
    following = shown.rows[(np.argmax(shown.rows == row) + 1) % len(shown)] if len(shown) else row
    st.button("Next input", on_click=sample_list.select_sample, args=(following,))
with left:  # drawn after the card, which should not wait for it
    tabs = st.tabs(["Boundary", "Map", "Table"], key="list", on_change="rerun", bind="query-params")
    with next(tab for tab in tabs if tab.open):
        if tabs[0].open:
            closeup.stored_plane(run, row, generated)
        elif tabs[1].open:
            lists.input_map(run, shown, row)
        else:
            sample_list.table(run, shown, height=460)

why.draw(run, (row, generated))
unit_card(run)
lists.by_slice(run)
closeup.own_input(run)

left, right = st.columns(2, gap="large")
with left:
    chart(figures.margin_histogram(run), titled=True)
with right:
    chart(figures.disagreement_by_margin(run), titled=True)
training, stress, ball = run.searches.training, run.searches.stress, run.searches.ball
st.caption(
    f"PGD and bisection made {training.found:,} points from fit inputs for learning "
    f"({training.failed:,} searches failed), and {stress.found:,} from held-out inputs "
    f"for the stress set ({stress.failed:,} failed), within "
    f"{'L∞' if ball.norm == 'linf' else 'L2'} distance {ball.radius:.3g}."
)
