"""What the components have in common."""

from typing import Any

import streamlit as st

from pages.common import chart, plain, sample_list, setup, view
from pages.common.state import state
from saved_engine.analysis import samples, units
from saved_engine.figures import overlap as figures
from saved_engine.masks.overlap import worst_pair


def select_pair(clicked: Any) -> None:
    first, second = sorted(
        (int(clicked["0"]), int(clicked["1"])) if isinstance(clicked, dict) else clicked
    )
    state().pair = (first, second)


setup("How much the components share")
run = view.current()
view.header(run)
pair = state().pair or worst_pair(run.overlaps)

with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    layer = st.selectbox(
        "Layer", ["All", *run.layout.layers], key="layer", bind="query-params", width=220
    )
    sample_list.pair_picker(run, optional=False, default=pair)
    clustered = st.toggle("Put similar classes together")
left, right = st.columns([3, 2], gap="large")
with left:
    chart(
        figures.matrix(run, None if layer == "All" else layer, clustered=clustered, pair=pair),
        "The share of two classes' units that both keep, by cost: orange is above chance, blue "
        "below, and ! is over the limit. Click a pair, or drag to zoom.",
        key="matrix",
        on_click=select_pair,
    )
with right:
    chart(
        figures.by_layer(run), "The limit applies to the whole network, so a layer may exceed it."
    )

first, second = (plain(run.classes[index]) for index in pair)
contested, flipped = (samples.chosen(run, pair=pair, flips=flips) for flips in (False, True))
st.subheader(f"{first} and {second}", anchor=False)
st.markdown(
    f"They overlap by **{run.overlaps[pair]:.2f}**. They compete for {len(contested):,} boundary "
    f"inputs, and the components flip **{len(flipped):,}** of those."
)
left, right = st.columns([2, 3], gap="large")
with left:
    chart(figures.pair_units(run, pair), "Grey units are in both components.")
    with st.expander("The shared units, by number"):
        st.dataframe(units.pair_units(run, pair)["units"])
with right:
    sample_list.table(run, flipped if len(flipped) else contested, hidden=("differs", "runner-up"))
    selected = {} if state().sample is None else {"sample": state().sample}
    view.link(run, "boundary", "See them on the map", pair=f"{pair[0]},{pair[1]}", **selected)
