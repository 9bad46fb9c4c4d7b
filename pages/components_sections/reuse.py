"""A new classifier from some of the components."""

import streamlit as st

from pages.common import chart
from pages.components_sections import export
from pages.components_sections.shared import choose_classes, class_figures
from saved_engine.components import figures
from saved_engine.components.reuse import Combination, agreement_in_words
from saved_engine.runs.run import StoredRun


def draw(run: StoredRun) -> None:
    st.markdown(
        "Keep only the classes you need. Of the components above their thresholds, the highest "
        "score wins; if there is none, the answer is **none of these**. Nothing is trained."
    )
    if not (chosen := choose_classes(run, "Classes to keep", "reuse")):
        return
    combination = Combination.of(run, chosen)
    (st.warning if combination.costs_more else st.success)(combination.cost_in_words)
    measured = combination.to_json()
    st.markdown(
        f"{agreement_in_words(measured)} The run's contract does not cover this classifier."
    )
    class_figures(measured)

    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("The combined components", anchor=False)
        caption = "Held-out inputs by label and answer. The diagonal is right."
        chart(figures.confusion(combination, combination.given), caption, key="combined")
    with right:
        st.subheader("The reference, on the same task", anchor=False)
        caption = "Any class that was not chosen counts as “none of these”."
        chart(figures.confusion(combination, combination.reference), caption, key="reference")
    st.subheader("What it costs", anchor=False)
    chart(figures.flops(run, combination.chosen), "Components run in turn, so their costs add up.")
    st.subheader("Export it as one file", anchor=False)
    export.files(run, chosen, combined=True)
