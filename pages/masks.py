"""Which units each class keeps."""

import streamlit as st

from pages.common import chart, setup, view
from pages.common.unit_card import select_unit, unit_card
from pages.masks_sections import ranking
from saved_engine.figures import masks as figures

setup("What each class keeps")
run = view.current()
view.header(run)
if not run.structured:
    st.info("This method zeroes single weights and cuts nothing. A unit shows the share it keeps.")

groups = run.layout.groups
with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    layer = st.selectbox(
        "Layer", ["All", *run.layout.layers], key="layer", bind="query-params", width=220
    )
    kinds = dict.fromkeys(group.kind for group in groups if layer in ("All", group.layer))
    kind = st.selectbox("Kind of unit", ["All", *kinds], key="kind", bind="query-params", width=260)
    by_use = st.toggle("Sort by who keeps them", value=True)
chosen = [
    at for at, g in enumerate(groups) if layer in ("All", g.layer) and kind in ("All", g.kind)
]
chart(
    figures.unit_heatmap(run, chosen, by_use=by_use, clickable=True),
    "Click a unit to open it. Past a thousand units, neighbours are averaged.",
    key="heatmap",
    on_click=select_unit,
)
ranking.draw(run)
unit_card(run)

left, right = st.columns(2, gap="large")
with left:
    chart(figures.kept_by_layer(run), titled=True)
with right:
    chart(figures.usage(run), titled=True)
if run.record.curve:
    chart(figures.learning_curves(run.record.curve, run.plan.gamma), titled=True)
