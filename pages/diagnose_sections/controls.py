"""Model, method or settings: the controls, the short trials and the full runs."""

import streamlit as st

from pages.common import chart, plain
from pages.diagnose_sections import actions
from saved_engine.diagnosis import figures
from saved_engine.diagnosis.controls import answers
from saved_engine.diagnosis.follow_ups import follow_ups
from saved_engine.diagnosis.stored import Diagnosis
from saved_engine.runs.stored_run import StoredRun


def draw(run: StoredRun, diagnosis: Diagnosis | None) -> None:
    lines = [
        f"- **{question}** {plain(text)}" for question, text in answers(run, diagnosis).items()
    ]
    st.markdown("\n".join(lines))
    left, right = st.columns(2, gap="large")
    with left:
        chart(
            figures.controls(run),
            "Full runs and controls on held-out inputs, with their bounds. A pass needs the whole "
            "whisker left of ε.",
        )
    with right:
        if diagnosis is None:
            actions.unmeasured(run)
        else:
            chart(
                figures.trials(diagnosis),
                "Short trials. Whiskers are 95% intervals of the difference from this run. Fit "
                "inputs flatter all masks, so compare these bars with each other and not with ε.",
            )
    st.markdown("**Confirm at full length.** Each of these is one more run on the held-out inputs.")
    with st.container(horizontal=True, vertical_alignment="center"):
        for name in follow_ups(run):
            actions.follow_button(run, name)
