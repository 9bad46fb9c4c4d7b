"""The inputs near the decision boundary, one at a time and all together."""

import streamlit as st

from pages.boundary_sections import closeup, why
from pages.common import chart, sample_list, session, setup, view
from pages.common.inputs import show_answers, show_input
from pages.common.unit_card import unit_card
from saved_engine.analysis import samples, slices
from saved_engine.figures import boundary as figures

setup("Where the decision is close")
run = view.current()
view.header(run)
shown = sample_list.filters(run)
row = session.now().selection.sample
if row is None or samples.find(run, row) is None:
    row = int(shown.rows[0] if len(shown) else run.evidence.rows[0])

left, right = st.columns([3, 2], gap="medium")
with right, st.container(border=True, key="sample-card"):
    one, generated = samples.find(run, row) or (run.evidence[:1], False)
    origin = "A generated input, made from" if generated else "Held-out"
    st.markdown(f"**{origin} row {run.data.rows['row'].iloc[row]}**")
    show_input(run.data, row)
    if generated:
        st.caption(
            "This is its source. The scores are of a point moved from it towards the boundary."
        )
    show_answers(run.classes, one, "selected")

why.draw(run, run.data.subset([row]), f"row-{row}", remembered=True)
unit_card(run)
with left:  # drawn after the card, which should not wait for it
    on_map, in_table = st.tabs(["Map", "Table"], key="list", on_change="rerun", bind="query-params")
    with on_map if on_map.open else in_table:
        if on_map.open:
            sample_list.input_map(run, shown, row)
        else:
            sample_list.table(run, shown, height=460)
closeup.draw(run, run.data.subset([row]), f"row-{row}", "Cross the boundary from this input")
closeup.own_input(run)

left, right = st.columns(2, gap="large")
with left:
    chart(figures.margin_histogram(run), titled=True)
with right:
    chart(figures.disagreement_by_margin(run), titled=True)

st.subheader("Which inputs flip", anchor=False)
left, right = st.columns([3, 2], gap="large")
with left:
    way = st.selectbox("Disagreement by", slices.ways(run), width=300)
    chart(
        figures.slices(slices.disagreement_by(run, way), run.contract.epsilon),
        "The commonest values among the judged inputs, with exact intervals. Green is within ε.",
    )
with right:
    sample_list.counts(run)
