"""Which units each class keeps."""

from typing import Any

import numpy as np
import streamlit as st

from pages.common import chart, setup, view
from pages.common.display import bring_into_view, in_view
from pages.common.evidence import awaited
from pages.common.unit_card import select_unit, unit_card
from pages.common.url_controls import KEPT, picker
from pages.masks_sections import card
from saved_engine.analysis import samples, units
from saved_engine.figures import masks as figures
from saved_engine.figures.network import network

NEIGHBOURS = 19


def open_part(clicked: Any) -> None:
    """A unit, or a block by its name."""
    if isinstance(clicked, str):
        st.session_state.update(layer=clicked, kind="All")
        bring_into_view("layers")
    else:
        select_unit(clicked)


setup("What each class keeps")
run = view.current()
view.header(run)
if not run.structured:
    st.info("This method zeroes single weights and cuts nothing. A unit shows the share it keeps.")

with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    name = picker("Class", run.classes, "class", samples.worst_class(run))
    rival = picker("Compare it with", run.classes, "against", None)
index, other = run.classes.index(name), None if rival in (None, name) else run.classes.index(rival)
hint = "Click a square to open it, or a layer's name to see it for other classes."
chart(network(run, index, other), hint, key="network", on_click=open_part)
unit_card(run)
with awaited():
    card.draw(run, index)

groups = run.layout.groups
layers = {"All": list(range(len(groups)))} | units.blocks(run.layout)
for name in run.layout.layers:
    layers[name] = [at for at, group in enumerate(groups) if group.layer == name]
with in_view("layers"):
    st.subheader("Class by class", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        layer = picker("Layer", list(layers), "layer")
        kinds = dict.fromkeys(groups[at].kind for at in layers[layer])
        kind = picker("Kind of unit", ["All", *kinds], "kind")
        by_use = st.toggle("Sort by who keeps them", True, key="sorted", **KEPT)
        has_many = len(run.classes) > NEIGHBOURS + 1
        few = has_many and st.toggle("Only its nearest classes", True, key="nearest", **KEPT)
    chosen = [at for at in layers[layer] if kind in ("All", groups[at].kind)]
    near = units.nearest_classes(run.overlaps, index, NEIGHBOURS)
    figure = figures.unit_heatmap(run, chosen, near if few else np.arange(len(run.classes)), by_use)
    hint = "Click a unit to open it. Past a thousand units, neighbours are averaged."
    chart(figure, hint, key="heatmap", on_click=select_unit)
if run.record.curve:
    chart(figures.learning_curves(run.record.curve, run.plan.gamma), titled=True)
