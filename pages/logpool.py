"""Log-pool lab: do a language model's components compose?"""

import streamlit as st

from pages.common import guard, setup
from pages.logpool_sections import about, choice, request, results

SECTIONS = {
    "Components": results.atomic,
    "Random partitions": results.random_partitions,
    "Reference partition": results.reference,
    "Other texts": results.generalisation,
    "Token by token": results.tokens,
    "Paper and method": about.draw,
}

setup(
    "Do a language model's components compose?",
    "A transformer's logits are a sum over its heads and MLPs. Split them into groups, and each "
    "group is a small predictor. Its **gap** is what it gains when the whole model picks the next "
    "token in its place. A partition is **feasible** when no group loses.",
)
request.open_finished()
top = st.container()
view = None
with guard():
    view = choice.draw()
    results.headline(view)
*tabs, own = st.tabs(
    [*SECTIONS, "Run your own"], key="section", on_change="rerun", bind="query-params"
)
beside_form = own.container()
for tab, section in zip(tabs, SECTIONS.values(), strict=True):
    if view and tab.open:
        with tab:
            section(view)
with own:  # drawn even when hidden, so that typed texts and uploads are not forgotten
    request.draw()
with beside_form if own.open else top:
    request.watch()
