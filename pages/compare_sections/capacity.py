"""Is it the modality, or the spare capacity?"""

import streamlit as st

from pages.common import chart, plain, store, widgets
from saved_engine.analysis.capacity import FILE, SHIPPED_CAPACITY, CapacityStudy
from saved_engine.comparison import capacity_answers
from saved_engine.runs.plan import FROZEN


def draw() -> None:
    path, own = SHIPPED_CAPACITY, store().home / FILE
    if own.exists() and widgets.choice("Study", ["Yours", "Shipped"], "whose") == "Yours":
        path = own
    study = CapacityStudy.read(path)
    words, picture = st.columns([2, 3], gap="large")
    with words.container(border=True):
        st.markdown(
            ":gray[**The paper claims**]\n\nVision models fail because of entangled features."
        )
    with words.container(border=True):
        st.markdown(f":blue[**We measured**], on {len(study.results)} models")
        st.markdown("\n".join(f"- {line}" for line in capacity_answers.sentences(study)))
    levels = capacity_answers.levels(study) or {FROZEN: study}
    tabs = picture.tabs([f"{weights.capitalize()} weights" for weights in levels])
    for tab, level in zip(tabs, levels.values(), strict=True):
        with tab:
            chart(
                capacity_answers.disagreement_by_capacity(level),
                "A mark is a model; a star had decomposition-aware training. Across: how far "
                "margins move when the less useful half of the units goes.",
            )
    st.table(capacity_answers.results_table(study).rename(index=plain))
    st.code("saved study --capacity", language="bash")
