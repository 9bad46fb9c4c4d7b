"""The findings, and the next step."""

import streamlit as st

from pages.common import plain, read_only, view
from pages.diagnose_sections import actions, aware
from saved_engine.comparison.lineage import before_and_after
from saved_engine.diagnosis.causes import Step, cause
from saved_engine.diagnosis.findings import Finding, findings
from saved_engine.diagnosis.stored import Diagnosis
from saved_engine.runs.stored_run import StoredRun


def draw(run: StoredRun, diagnosis: Diagnosis | None) -> None:
    first, *others = findings(run, diagnosis)
    step = cause(run, diagnosis).step
    with st.container(border=True):
        st.subheader(f"1\\. {plain(first.title)}", anchor=False)
        st.markdown(plain(first.text))
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            _next_step(run, step)
            if diagnosis is None and step.action != "measure":
                actions.measure_button(run, "measure", primary=False)
            _evidence_button(1, first)
    with st.container(gap="small"):
        for rank, finding in enumerate(others, 2):
            with st.container(horizontal=True, vertical_alignment="top", wrap=False):
                title, text = plain(finding.title), plain(finding.text)
                st.markdown(f"**{rank}\\. {title}.** {text}", width="stretch")
                _evidence_button(rank, finding)


def _evidence_button(rank: int, finding: Finding) -> None:
    st.button(
        "Evidence",
        key=f"evidence-{rank}",
        type="tertiary",
        icon=":material/arrow_downward:",
        on_click=actions.open_section,
        args=(finding.section,),
    )


def _next_step(run: StoredRun, step: Step) -> None:
    match step.action:
        case "measure":
            actions.measure_button(run, "measure")
        case "follow":
            actions.follow_button(run, step.argument, primary=True)
        case "compare":
            actions.compare_link(step.label, run.id, step.argument)
        case "aware" if read_only() or before_and_after(run, view.runs()):
            label = "See what aware training does"
            st.button(label, type="primary", on_click=actions.open_section, args=("aware",))
        case "aware":
            st.button(step.label, type="primary", on_click=_train, args=(run,))
        case "reuse":
            view.link(run, "components", step.label)
        case "data":
            st.page_link("pages/setup.py", label=step.label, icon=":material/arrow_forward:")
        case "refine":
            view.link(run, "tradeoff", step.label)


def _train(run: StoredRun) -> None:
    aware.start(run)
    actions.open_section("aware")
