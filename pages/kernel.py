"""Kernel lab: when does compositional structure generalise?"""

import streamlit as st

from pages.common import guard, setup
from pages.kernel_sections import deep, own_features, own_task, theory

TOPICS = {
    "Addition": theory.addition,
    "Context": theory.context,
    "Transitivity": theory.transitivity,
    "Depth": theory.depth,
    "Your task": own_task.draw,
    "Your representation": own_features.draw,
    "Deep networks": deep.draw,
}

setup(
    "Kernel lab",
    "An *item* is made of components, and a *conjunction* is any group of them. A model has seen "
    "some items: what will it say about the rest? For a linear readout on fixed features, the "
    "answer is a sum of one term per conjunction that it has seen.",
)
tabs = st.tabs(list(TOPICS), key="topic", on_change="rerun", bind="query-params")
for tab, draw in zip(tabs, TOPICS.values(), strict=True):
    if tab.open:
        with tab, guard():
            draw()
st.caption(
    "The theory and the tasks are from Lippl and Stachenfeld, *When does compositional structure "
    "yield compositional generalization? A kernel theory* (ICLR 2025). Every number here is ours."
)
