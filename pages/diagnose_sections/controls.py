"""Model, method or settings: the controls, the short trials and the full runs."""

import streamlit as st

from pages.common import chart, plain
from pages.diagnose_sections import actions
from saved_engine.diagnosis import figures
from saved_engine.diagnosis.controls import answers
from saved_engine.diagnosis.follow_ups import follow_ups
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.results import StoredResults, Trial


def draw(diagnosis: Diagnosis) -> None:
    run = diagnosis.run
    lines = [f"- **{question}** {plain(text)}" for question, text in answers(diagnosis).items()]
    st.markdown("\n".join(lines))
    left, right = st.columns(2, gap="large")
    with left:
        chart(figures.controls(run))
    with right:
        if not diagnosis.trials:
            actions.unmeasured(run)
        else:
            _trials([*diagnosis.trials, *StoredResults(run).frozen_trials()])
            st.caption("Trials are scored on low-margin fit inputs, where all masks do better.")
    st.markdown("**Confirm at full length.** Each of these is one more run on the held-out inputs.")
    with st.container(horizontal=True, vertical_alignment="center"):
        for name in follow_ups(run):
            actions.follow_button(run, name)


def _trials(trials: list[Trial]) -> None:
    rows = [
        {
            "Trial": one.name,
            "Size": f"{one.size:.0%}",
            "Overlap": f"{one.overlap:.2f}",
            "Disagreement": f"{one.disagreement:.1%}",
        }
        for one in trials
    ]
    st.dataframe(rows, hide_index=True)
