"""The first screen: three questions, and then what locates the disagreement."""

import streamlit as st

from pages.common import chart, plain, view
from pages.diagnose_sections import actions, aware
from saved_engine.aware.options import AwareOptions
from saved_engine.bounds import EXACT
from saved_engine.diagnosis import figures
from saved_engine.diagnosis.findings import findings
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.limits import limits
from saved_engine.diagnosis.remedies import Remedy, outcomes, price, remedies

COLOURS = {"better": "green", "worse": "red", "no clear change": "gray"}


def draw(diagnosis: Diagnosis) -> None:
    left, right = st.columns(2, border=True)
    with left:
        _what_limits(diagnosis)
    with right:
        _what_passes(diagnosis)
    with st.container(border=True, key="remedies"):
        _what_to_do(diagnosis)
    for rank, finding in enumerate(findings(diagnosis)[1:]):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f"**{plain(finding.title)}.** {plain(finding.text)}", width="stretch")
            st.button(
                "Evidence",
                key=f"evidence-{rank}",
                type="tertiary",
                icon=":material/arrow_downward:",
                on_click=actions.open_section,
                args=(finding.section,),
            )


def _what_limits(diagnosis: Diagnosis) -> None:
    why = limits(diagnosis)
    st.subheader("What limits it?", anchor=False)
    st.markdown(f"**{why.title}.** {plain(why.text)}")
    if why.parts:
        chart(figures.way_to_a_pass(diagnosis), key="limits")


def _what_passes(diagnosis: Diagnosis) -> None:
    st.subheader("What would pass?", anchor=False)
    promises = {"Smallest size": diagnosis.smallest_size, "Smallest ε": diagnosis.smallest_epsilon}
    with st.container(gap=None):
        for title, run in promises.items():
            if run:
                contract = run.contract
                thresholds = f"ε {contract.epsilon:.0%}, size {1 - contract.eta:.0%}"
                thresholds += f", overlap {contract.gamma:.2f}, {run.plan.weights} weights"
                view.link(run, label=f"**{title}:** {thresholds}")
    if not diagnosis.searched:
        st.markdown("The trials search for the tightest contracts that this model meets.")
    else:
        chart(figures.passing_region(diagnosis), key="region")


def _what_to_do(diagnosis: Diagnosis) -> None:
    run = diagnosis.run
    st.subheader("What should I do?", anchor=False)
    for outcome in outcomes(run):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            badge = f":{COLOURS[outcome.change]}-badge[{outcome.change.capitalize()}]"
            st.markdown(f"{badge} **{plain(outcome.title)}.** {outcome.text}", width="stretch")
            view.compare_link("Compare", run, outcome.run.id)
    for rank, remedy in enumerate(remedies(diagnosis)):
        action, words = st.columns([3, 8], vertical_alignment="center")  # a phone stacks them
        with action:
            _button(diagnosis, remedy, primary=rank == 0)
        words.markdown(f"{plain(remedy.text)} :gray[{price(remedy.gain, remedy.seconds)}]")


def _button(diagnosis: Diagnosis, remedy: Remedy, *, primary: bool) -> None:
    run = diagnosis.run
    match remedy.action:
        case "measure":
            actions.measure_button(run, "measure", primary=primary)
        case "follow":
            actions.follow_button(run, remedy.argument, key="remedy", primary=primary)
        case "aware":
            aware.train_button(run, remedy.label, AwareOptions(), "remedy-aware", primary)
        case "compare":
            view.compare_link(remedy.label, run, remedy.argument)
        case "open" if remedy.run:
            view.link(remedy.run, label=remedy.label)
        case "none":
            st.markdown(f"**{remedy.label}**")
        case "bound":
            view.link(run.under(run.contract.changed(bound=EXACT)), label=remedy.label)
        case "data":
            view.link(run, label=remedy.label, confirm=1)
        case "reuse":
            view.link(run, "components", remedy.label)
        case "refine":
            view.link(run, "tradeoff", remedy.label)
