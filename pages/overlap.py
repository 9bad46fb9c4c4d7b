"""What the components have in common."""

import streamlit as st

from pages.common import chart, plain, sample_list, session, setup, view
from pages.common.display import ticked_table
from pages.common.quick import unit_survey
from pages.common.unit_card import select_unit, unit_card, unit_picker
from pages.common.url_controls import picker
from saved_engine.analysis import samples, units
from saved_engine.figures import overlap as figures
from saved_engine.figures.network import network
from saved_engine.masks.overlap import worst_pair

LISTED_PAIRS = 50


def select_pair(clicked: str) -> None:
    session.select("pair", tuple(sorted(map(int, clicked.split(",")))))


def open_unit(clicked: int | str) -> None:
    if isinstance(clicked, int):
        select_unit(clicked)


setup("How much the components share")
run = view.current()
view.header(run)
pair = session.now().selection.pair or worst_pair(run.overlaps)
pair_name = "{},{}".format(*pair)

with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    layer = picker("Layer", ["All", *run.layout.layers], "layer")
    name = picker("Only near the class", run.classes, "class", None)
    sample_list.pair_picker(run, optional=False, default=pair)
    by_importance = st.toggle("Weigh units by importance", help="The contract weighs them by cost.")
chosen, around = None if layer == "All" else layer, run.classes.index(name) if name else None
others = units.layer_overlaps(run)[chosen] if chosen else None
if by_importance:
    others = unit_survey(run).overlaps(units.units_of(run, chosen))
overlaps = run.overlaps if others is None else others
matrix = figures.matrix(run, others, pair=pair, around=around)
chart(matrix, "Click a pair.", key="matrix", on_click=select_pair)

left, right = st.columns([4, 3], gap="large")
with left:
    st.subheader("The pairs that share most", anchor=False)
    top = units.top_pairs(run, overlaps, LISTED_PAIRS, around).round(3)
    look = {"height": 320, "column_order": ["overlap", "inputs", "flips", "first", "second"]}
    ticked_table(top, pair_name, select_pair, key="pairs", **look)
    st.caption("With the boundary inputs that each pair competes for. Tick one to select it.")
with right:
    chart(figures.by_layer(run, pair), titled=True)

first, second = (plain(run.classes[index]) for index in pair)
contested, flipped = (samples.chosen(run, pair=pair, flips=flips) for flips in (False, True))
st.subheader(f"{first} and {second}", anchor=False)
st.markdown(
    f"In {plain(chosen or 'the whole network')} they overlap by **{overlaps[pair]:.2f}**. "
    f"They compete for {len(contested):,} boundary inputs, "
    f"and the components flip **{len(flipped):,}** of those."
)
chart(network(run, *pair), key="network", on_click=open_unit)
both = units.kept_by_both(run, pair, chosen)
unit_picker(run, f"Open one of the {len(both):,} shared units", both, width=420)
unit_card(run)
sample_list.table(run, flipped if len(flipped) else contested, hidden=("differs", "runner-up"))
view.link(run, "boundary", "See them, or the ticked one, at the boundary", pair=pair_name)
