"""What the components have in common."""

from typing import Any

import streamlit as st

from pages.common import chart, plain, sample_list, session, setup, view
from pages.common.inputs import show_input
from pages.common.quick import unit_survey
from pages.common.unit_card import unit_card, unit_picker
from saved_engine.analysis import samples, units
from saved_engine.figures import overlap as figures
from saved_engine.masks.overlap import worst_pair


def select_pair(clicked: Any) -> None:
    first, second = sorted(
        (int(clicked["0"]), int(clicked["1"])) if isinstance(clicked, dict) else clicked
    )
    session.select("pair", (first, second))


setup("How much the components share")
run = view.current()
view.header(run)
pair = session.now().selection.pair or worst_pair(run.overlaps)

with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    layer = st.selectbox(
        "Layer", ["All", *run.layout.layers], key="layer", bind="query-params", width=220
    )
    sample_list.pair_picker(run, optional=False, default=pair)
    weight = st.segmented_control(
        "Weigh units by", ["Cost", "Importance"], default="Cost", required=True
    )
    clustered = st.toggle("Similar classes together")
    stretched = st.toggle("Stretch the colours", value=True)
chosen = None if layer == "All" else layer
by_cost = units.layer_overlaps(run)[chosen] if chosen else run.overlaps
weighted = (
    unit_survey(run).overlaps(units.units_of(run, chosen)) if weight == "Importance" else None
)
overlaps = by_cost if weighted is None else weighted
left, right = st.columns([3, 2], gap="large")
with left:
    chart(
        figures.matrix(
            run, chosen, clustered=clustered, pair=pair, stretched=stretched, weighted=weighted
        ),
        "Click a pair.",
        key="matrix",
        on_click=select_pair,
    )
with right:
    chart(figures.by_layer(run, pair))

left, right = st.columns(2, gap="large")
with left:
    chart(figures.tree(run, overlaps), "Classes that join early have the most in common.")
with right:
    chart(
        figures.against_competition(run, overlaps),
        "A dot is a pair. If they rise to the right, classes that are confused share more.",
        key="competition",
        on_click=select_pair,
    )

first, second = (plain(run.classes[index]) for index in pair)
contested, flipped = (samples.chosen(run, pair=pair, flips=flips) for flips in (False, True))
st.subheader(f"{first} and {second}", anchor=False)
st.markdown(
    f"In {plain(chosen or 'the whole network')} they overlap by **{overlaps[pair]:.2f}**. "
    f"They compete for {len(contested):,} boundary inputs, "
    f"and the components flip **{len(flipped):,}** of those."
)
left, right = st.columns([2, 3], gap="large")
with left:
    chart(figures.pair_units(run, pair), "Grey units are in both components.")
    both = units.kept_by_both(run, pair, chosen)
    unit_picker(run, f"Open one of the {len(both):,} shared units", list(map(int, both)))
with right:
    sample_list.table(run, flipped if len(flipped) else contested, hidden=("differs", "runner-up"))
    if (row := session.now().selection.sample) is not None and samples.find(run, row):
        with st.container(border=True):
            show_input(run.data, row)
    view.link(run, "boundary", "See them on the map", pair="{},{}".format(*pair))

unit_card(run)
