"""Log-pool lab: do a language model's components compose?"""

import streamlit as st

from pages.common import guard, job_panel, setup
from pages.common.url_controls import remember
from pages.logpool_sections import about, request, results

SECTIONS = {
    "Components": results.atomic,
    "Random partitions": results.random_partitions,
    "Reference partition": results.reference,
    "Other texts": results.transfer,
    "Token by token": results.tokens,
    "Paper and method": lambda _: about.draw(),
}

setup(
    "Do a language model's components compose?",
    "A transformer's logits are a sum over its heads and MLPs. Split them into groups, and each "
    "group is a small predictor. Its **gap** is what it gains when the whole model picks the next "
    "token in its place. A partition's **score** is its lowest gap; from 0 up it is **feasible**.",
)
if st.session_state.pop("study-finished", False):  # before the tabs are drawn
    st.session_state["section"] = "Reference partition"
top = st.container()
shown = None
with guard():
    shown = results.choose()
*tabs, own = st.tabs(
    [*SECTIONS, "Run your own"], key="section", on_change="rerun", bind="query-params"
)
for tab, section in zip(tabs, SECTIONS.values(), strict=True):
    if shown and tab.open:
        with tab:
            section(shown)
with own:  # drawn even when hidden, so that its settings stay in the URL
    request.draw()
with own if own.open else top:
    job = job_panel(request.SLOT)
if job:
    remember("study", job.result["study"])
    st.session_state["study-finished"] = True
    st.rerun()
